"""The `teamflow` command: its table of commands, and the one place where errors become exits."""

import gc
import os
import sys
from contextlib import suppress
from importlib import import_module

import click

from teamflow import __version__
from teamflow.cli.exit_codes import ExitCode
from teamflow.cli.terminal.output import note
from teamflow.errors import TeamflowError, describe_error, suggest

# Each command, in the order of `--help`, with its module in `commands/`. There it is the function
# `NAME_command`.
_MODULES = {
    "run": "run",
    "resume": "run",
    "attach": "attach",
    "review": "review",
    "fix": "fix",
    "validate": "recipes",
    "test": "recipes",
    "eval": "eval",
    "init": "recipes",
    "show": "sharing",
    "update": "sharing",
    "schema": "recipes",
    "graph": "graph",
    "doctor": "doctor",
    "runs": "runs",
    "status": "runs",
    "logs": "runs",
    "patch": "files",
    "checkout": "files",
    "clean": "runs",
    "report": "report",
    "publish": "publish",
    "dismiss": "dismiss",
    "ui": "ui",
    "approve": "control",
    "reject": "control",
    "answer": "control",
    "send": "control",
    "inbox": "control",
    "add": "control",
    "open": "open",
    "cancel": "control",
    "retry": "control",
    "stop": "control",
    "mcp": "mcp",
    "import": "import_team",
}


class _LazyGroup(click.Group):
    """Imports a command's module only when the command is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            # click has its own answers for a shell's completion and for an unknown option.
            if ctx.resilient_parsing or cmd_name.startswith("-"):
                return None
            ctx.fail(f"No such command '{cmd_name}'. {_hint_for_unknown(cmd_name)}")
        module = import_module(f"teamflow.cli.commands.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command


def _hint_for_unknown(command: str) -> str:
    if command.endswith((".yaml", ".yml")):
        return f"Try: teamflow run {command}"
    return suggest(command, _MODULES)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="teamflow %(version)s")
def teamflow() -> None:
    """Run a team of coding agents from a YAML recipe."""


def main() -> None:
    # Imports and big recipes make many objects and little garbage, so it is collected rarely.
    gc.set_threshold(200_000, 50, 100)
    code = _run_command()
    gc.freeze()  # which spares Python a last collection as it exits
    sys.exit(int(code))


def _run_command() -> int:
    """Run the command on the command line, and turn whatever it raises into an exit code."""
    try:
        code: int | None = teamflow.main(prog_name="teamflow", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        return ExitCode.BAD_USAGE
    except TeamflowError as error:
        note(str(error))
        return ExitCode.BAD_USAGE
    except (click.Abort, KeyboardInterrupt):
        return ExitCode.INTERRUPTED
    except OSError as error:  # the machine's trouble, not a bug
        note(_masked(f"teamflow can't go on: {describe_error(error)}"))
        return ExitCode.INCOMPLETE
    except Exception as error:
        _report_bug(error)
        return ExitCode.INCOMPLETE
    return code or ExitCode.PASSED


def _masked(text: str) -> str:
    from teamflow.store.masking import Masker  # `--help` and `validate` start without it

    return Masker(os.environ).text(text)


def _report_bug(error: Exception) -> None:
    """Print one line, and put the traceback in a file."""
    import tempfile
    import traceback

    note(_masked(f"teamflow has a bug: {error!r}"))
    details = _masked("".join(traceback.format_exception(error)))
    with (
        suppress(OSError),
        tempfile.NamedTemporaryFile("w", prefix="teamflow-", suffix=".log", delete=False) as log,
    ):
        log.write(details)
        note(f"The details are in {log.name}; please report them.")
