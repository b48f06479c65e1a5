"""`--detach`: the same command line is run again, in a process that outlives this one."""

import shlex
import sys

from teamflow.cli.exit_codes import ExitCode
from teamflow.cli.terminal.output import echo, echo_data, echo_json, note
from teamflow.processes import detached
from teamflow.reports.run_address import address_of
from teamflow.store.runs.layout import RunFolder
from teamflow.store.runs.reader import StoredRun


def start_in_background(*, as_json: bool) -> int:
    """Return once the run has begun. If it is refused, end as it would have in the foreground."""
    started = detached.start(sys.argv[1:], with_our_input=True)
    if started.stderr:
        note(started.stderr.rstrip("\n"))
    if started.folder is None:
        if started.stdout:
            echo_data(started.stdout)
        return started.exit_code if started.exit_code >= 0 else ExitCode.INCOMPLETE
    run = StoredRun(RunFolder(started.folder))
    attach = shlex.join(["teamflow", "attach", *address_of(run)])
    note(f"It goes on in the background. To watch it: {attach}")
    if as_json:
        echo_json({"run": run.header.id, "name": run.header.name, "dir": str(run.folder.path)})
    else:
        echo(run.header.id)
    return ExitCode.PASSED
