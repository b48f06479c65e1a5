"""How a command that is offered to the user names a run."""

import shlex

from teamflow.store.runs.layout import Store
from teamflow.store.runs.reader import StoredRun


def address_of(run: StoredRun) -> list[str]:
    """The arguments that find this run from the working directory."""
    path = run.folder.path
    if path.parent == Store.locate().path / "runs":
        return [path.name]
    if path.parent.name == "runs":
        return [path.name, "--store", str(path.parent.parent)]
    return [str(path)]


def resume_command(run: StoredRun) -> str:
    return shlex.join(["teamflow", "resume", *address_of(run)])
