"""The secrets in files that `workspace.copy` names, which are masked as a variable's would be."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from teamflow.recipe.workspace import Workspace
from teamflow.runner.checkout import checkout_root
from teamflow.store.masking import Masker
from teamflow.store.runs.layout import RunFolder
from teamflow.store.runs.saved_values import SavedValues
from teamflow.store.runs.shared_texts import SharedTexts
from teamflow.store.runs.writer import RunWriter

_STORED_NAME = "worktrees/copied"
_LARGEST_FILE = 256_000


async def learn_before_run(masker: Masker, cwd: Path, workspace: Workspace) -> None:
    """A task outside any worktree may print them too. This also refuses a bad pattern early."""
    if not workspace.copy or checkout_root(cwd) is None:
        return
    from teamflow.workspace import Repository, copied_files

    checkout = await Repository.find(cwd)
    names = await copied_files.find(checkout, cwd.resolve(), workspace.copy)
    _learn(masker, [checkout.root / name for name in names])


def learn_and_remember(writer: RunWriter, files: list[Path]) -> None:
    """The run keeps only the files' names, from which `recall` gets the secrets again."""
    _learn(writer.masker, files)
    known = writer.load(_STORED_NAME) or []
    if new := [str(file) for file in files if str(file) not in known]:
        writer.save(_STORED_NAME, known + new)


def recall(masker: Masker, folder: RunFolder) -> None:
    """Learn the secrets of the files that a stored run has copied."""
    _learn(masker, copied_by(folder, masker))


def copied_by(folder: RunFolder, masker: Masker) -> list[Path]:
    saved = SavedValues(folder, masker, SharedTexts(folder.large_values))
    return [Path(name) for name in saved.load(_STORED_NAME) or []]


def variables_in(file: Path) -> list[tuple[str, str]]:
    """The `NAME=value` lines of a small file. Any other file has none."""
    from dotenv.parser import parse_stream

    with suppress(OSError):  # Copying it will say what is wrong.
        if file.is_file() and file.stat().st_size <= _LARGEST_FILE:
            with file.open(encoding="utf-8-sig", errors="replace") as lines:
                return [(it.key, it.value) for it in parse_stream(lines) if it.key and it.value]
    return []


def _learn(masker: Masker, files: Iterable[Path]) -> None:
    for file in files:
        for name, value in variables_in(file):
            masker.learn({name: value})
