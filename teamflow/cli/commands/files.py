"""Commands that give a task's work to the user: `patch` and `checkout`."""

import shlex
from pathlib import Path

import click

from teamflow.cli.options import open_run, run_option, store_option
from teamflow.cli.terminal.output import echo_data, note
from teamflow.errors import TeamflowError
from teamflow.paths import expand_home


@click.command("patch")
@click.argument("task", required=False)
@run_option
@store_option
def patch_command(task: str | None, run: str | None, store: str | None) -> None:
    """Print a task's patch for `git apply`. Default: the patch that the run ends with."""
    from teamflow.cli.terminal.logs import print_patch

    print_patch(open_run(store, run), task)


@click.command("checkout")
@click.argument("task")
@click.argument("folder", metavar="[DIR]", required=False)
@run_option
@store_option
def checkout_command(task: str, folder: str | None, run: str | None, store: str | None) -> None:
    """Put a task's files in a new folder, and print its path. Default: a temporary one."""
    import trio

    from teamflow.runner.worktrees.stored_files import StoredFiles
    from teamflow.workspace import Repository
    from teamflow.workspace.checkouts import check_out

    stored = open_run(store, run)
    all_files = StoredFiles(stored)
    files = all_files.named(task)
    base = all_files.base_of(files)
    cwd, _ = stored.header.places(stored.folder)
    repository = trio.run(Repository.find, cwd)
    path = _new_folder(folder) if folder else _temporary_folder(repository.root.name)
    trio.run(check_out, repository, base, files.patch, path)
    echo_data(f"{path}\n")
    note(
        f"These are the files of {files.task}, and `git diff` there shows its patch. "
        f"To remove them: git worktree remove --force {shlex.quote(str(path))}"
    )


def _new_folder(name: str) -> Path:
    path = expand_home(name).resolve()
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise TeamflowError(f"{path} exists already. Name a new folder, or an empty one.")
    return path


def _temporary_folder(name: str) -> Path:
    """It is named as the checkout is, for tools that take a project's name from its folder."""
    from tempfile import mkdtemp

    return Path(mkdtemp(prefix="teamflow-checkout-"), name)
