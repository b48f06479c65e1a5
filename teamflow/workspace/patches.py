"""Makes patches, and applies them to the user's files, all or nothing.

A patch is stored as JSON text, so it must be valid Unicode whatever the files hold.
"""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import trio

from teamflow.errors import TeamflowError
from teamflow.workspace.git import GitError, Repository, records
from teamflow.workspace.merging import rebased
from teamflow.workspace.renames import find_renames, refuse_moved
from teamflow.workspace.snapshots import scratch_index

_FILE_START = re.compile(rb"\n(?=diff --git )")
_REMOVES_A_FILE = re.compile(rb"^(deleted file mode|rename from) ", re.MULTILINE)
_ADDS_OR_REMOVES = re.compile(rb"^((new|deleted) file mode|(rename|copy) to) ", re.MULTILINE)


def sections(patch: bytes) -> Iterator[bytes]:
    """Each file's part of a patch that git wrote."""
    start = 0
    for match in _FILE_START.finditer(patch):
        yield patch[start : match.end()]
        start = match.end()
    if patch:
        yield patch[start:]


async def make_patch(repository: Repository, old: str, new: str) -> str:
    """A lossless patch that is plain Unicode: a file that isn't UTF-8 goes in git's binary form."""
    whole = as_text(await repository.diff(old, new, "--binary", "-M"))
    if whole is not None:
        return whole
    # Take part file's section from the usual diff if it is text, and else from an all-binary one.
    usual = await repository.diff(old, new, "--binary")
    all_binary = await repository.diff(old, new, "--binary", attributes="* -diff")
    parts = []
    for section, as_binary in zip(sections(usual), sections(all_binary), strict=True):
        parts.append(as_text(section) or as_binary.decode(errors="surrogateescape"))
    return "".join(parts)


def as_text(patch: bytes) -> str | None:
    """None if it is binary, or isn't UTF-8."""
    if b"\0" in patch:
        return None
    try:
        return patch.decode()
    except UnicodeDecodeError:
        return None


async def patched_tree(repository: Repository, base: str, patch: str) -> str:
    """What `base` becomes under `patch`. No file is touched."""
    if not patch.strip():
        return base
    with scratch_index() as env:
        await repository.git("read-tree", base, env=env)
        try:
            await repository.git("apply", "--cached", stdin=as_bytes(patch), env=env)
        except GitError as error:
            raise explain_refusal(error) from None
        return await repository.line("write-tree", env=env)


async def apply_patch(cwd: Path, patch: str) -> None:
    """Apply it to the work tree, all or nothing. One that is already there is left as it is."""
    if not patch.strip():
        return
    checkout = await Repository.find(cwd)
    with checkout.for_now() as repository:
        await merge_patch(repository, patch)


async def merge_patch(repository: Repository, patch: str, bases: Sequence[str] = ()) -> list[str]:
    """Merge it into the work tree, all or nothing, and name its files. The index is not touched.

    `repository` must be `apart`, with the objects of the patch's base if it has them.
    `bases` are the trees that it may have been made on. An edit follows a file renamed since.
    """
    data = as_bytes(patch)
    try:
        names = await _files_touched(repository, data)
        renames = await _follow_renames(repository, data, names, bases)
        try:
            data = await rebased(repository, data, names, renames)
        except GitError:
            data = await _what_remains(repository, data, names, renames)
        names = sorted(renames.get(name, name) for name in names)
        if data:
            await _apply_whole(repository, data, names)
    except GitError as error:
        raise explain_refusal(error) from None
    except OSError as error:
        raise TeamflowError(f"The patch can't be applied: {error}") from None
    return names


async def _apply_whole(repository: Repository, patch: bytes, names: list[str]) -> None:
    # git checks every hunk first, but a failure to write would leave its work half done.
    paths = {repository.root / name for name in names}
    with trio.CancelScope(shield=True), _undone_on_failure(paths):
        await repository.git("apply", stdin=patch)


async def _follow_renames(
    repository: Repository, patch: bytes, names: list[str], bases: Sequence[str]
) -> dict[str, str]:
    """The new names of the files that a patch edits. It conflicts with any other kind of move."""
    found = await find_renames(repository, names, bases)
    renames = {old: new for old, new in found.items() if new not in names}
    if not renames:
        return {}
    adds_and_removals = b"".join(part for part in sections(patch) if _ADDS_OR_REMOVES.search(part))
    if adds_and_removals:
        added_or_removed = await _files_touched(repository, adds_and_removals)
        refuse_moved(repository, added_or_removed, renames)
    return renames


async def _what_remains(
    repository: Repository, patch: bytes, names: list[str], renames: dict[str, str]
) -> bytes:
    """What is still to do of a patch that git would not merge as a whole.

    Some of its files may have been deleted or renamed already: by the user, or by a run that was
    cut off just after applying it.
    """
    if await _is_applied(repository, patch):
        return b""
    remaining = b""
    for section in sections(patch):
        if _REMOVES_A_FILE.search(section) and await _is_applied(repository, section):
            continue
        remaining += section
    if remaining and remaining != patch:
        with suppress(GitError):
            return await rebased(repository, remaining, names, renames)
    return remaining


async def _is_applied(repository: Repository, patch: bytes) -> bool:
    return await repository.succeeds("apply", "--reverse", "--check", stdin=patch)


def as_bytes(patch: str) -> bytes:
    # Shell output and templates lose final newlines; a binary patch needs two, and spare ones
    # do no harm.
    try:
        return patch.encode(errors="surrogateescape") + b"\n\n"
    except UnicodeEncodeError as error:
        raise TeamflowError(f"The patch isn't valid text: {error}") from None


async def _files_touched(repository: Repository, patch: bytes) -> list[str]:
    """The files that a patch names. It is also read in reverse, for a renamed file's old name."""
    lines = records(await repository.git("apply", "--numstat", "-z", stdin=patch))
    lines += records(await repository.git("apply", "--numstat", "-z", "-R", stdin=patch))
    root = repository.root
    names = [line.split("\t", 2)[-1] for line in lines]  # Two counts of lines come first.
    paths = {Path(os.path.normpath(root / name)) for name in names}
    # git refuses the others, so they are neither read nor restored.
    inside = [path for path in paths if path.parent.resolve().is_relative_to(root)]
    return sorted(os.path.relpath(path, root) for path in inside)


@contextmanager
def _undone_on_failure(paths: set[Path]) -> Iterator[None]:
    """Put these files back as they were if the block fails."""
    with TemporaryDirectory(prefix="teamflow-") as scratch:
        before = {path: _version_of(path) for path in paths}
        backups = {}
        for number, path in enumerate(paths):
            if before[path]:
                backups[path] = Path(scratch, str(number))
                shutil.copy2(path, backups[path], follow_symlinks=False)
        try:
            yield
        except TeamflowError:
            changed = [path for path in paths if _version_of(path) != before[path]]
            _restore(changed, backups)
            raise


def _restore(changed: list[Path], backups: dict[Path, Path]) -> None:
    # All are removed first, since a new file may stand where an old one's folder was.
    for path in changed:
        with suppress(OSError):
            path.unlink()
            os.removedirs(path.parent)
    for path in changed:
        if path in backups:
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(backups[path], path, follow_symlinks=False)


def _version_of(path: Path) -> tuple[int, ...] | None:
    """Numbers that change when a file does, or None if there is no such file."""
    if not (path.is_symlink() or path.is_file()):
        return None
    status = path.lstat()
    return status.st_ino, status.st_size, status.st_ctime_ns


def explain_refusal(error: GitError) -> TeamflowError:
    if "No valid patches" in error.stderr:
        return TeamflowError("The text given as a patch is not a unified diff.")
    causes = [
        line.removeprefix("error: ").removeprefix("fatal: ")
        for line in error.stderr.strip().split("\n")
        if not line.startswith(("error: patch failed", "warning:"))
    ]
    return TeamflowError(
        f"The patch no longer applies, so nothing was changed: {'; '.join(causes[:10])}."
    )
