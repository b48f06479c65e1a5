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
    saved = SavedValues(folder, masker, SharedTexts(folder.large_values))
    _learn(masker, map(Path, saved.load(_STORED_NAME) or []))


def _learn(masker: Masker, files: Iterable[Path]) -> None:
    for file in files:
        with suppress(OSError):  # Copying it will say what is wrong.
            if file.is_file() and file.stat().st_size <= _LARGEST_FILE:
                _learn_variables(masker, file)


def _learn_variables(masker: Masker, file: Path) -> None:
    from dotenv.parser import parse_stream

    with file.open(encoding="utf-8-sig", errors="replace") as lines:
        for binding in parse_stream(lines):
            if binding.key:
                masker.learn({binding.key: binding.value})
