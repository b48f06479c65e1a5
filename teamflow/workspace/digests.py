"""A hash of files' names and content, by which the cache knows that nothing has changed."""

import hashlib
import os
import re
import stat
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import trio

from teamflow.errors import TeamflowError
from teamflow.workspace.git import git, records, repository_root
from teamflow.workspace.patterns import matcher

# A name, and its mode and blob id if git vouches for them.
_Listing = dict[str, str | None]
_WILDCARD = re.compile(r"[*?[]")
_SETTLED_NS = 2_000_000_000  # the coarsest clock of a file system
NO_FILES = hashlib.sha256().hexdigest()


async def files_digest(cwd: Path, globs: Sequence[str] | None) -> str:
    """Hash the files that match (.gitignore syntax, from `cwd`), or with None the work tree."""
    if globs is None:
        cwd = await _root(cwd)
        files = await _visible(cwd)
    else:
        files = await _matching(cwd, globs)
    return await trio.to_thread.run_sync(_digest, cwd, files)


async def _root(cwd: Path) -> Path:
    try:
        return await repository_root(cwd)
    except TeamflowError:
        return cwd


async def _matching(cwd: Path, globs: Sequence[str]) -> _Listing:
    files: _Listing = {}
    listings: dict[Path, _Listing] = {}
    root = None
    for glob in filter(None, globs):
        if os.path.isfile(cwd / glob):  # noqa: PTH113 (Path.is_file raises for a long name)
            files[_relative(cwd / glob, cwd)] = None
            continue
        root = root or await _root(cwd)
        if os.path.isfile(root / glob):  # noqa: PTH113
            files[_relative(root / glob, cwd)] = None  # as the `diff` action names files
        if glob.startswith("!"):
            unwanted = matcher([glob[1:]])
            files = {name: known for name, known in files.items() if not unwanted(name)}
        else:
            files |= await _expand(cwd, glob, listings)
    return files


async def _expand(cwd: Path, glob: str, listings: dict[Path, _Listing]) -> _Listing:
    directory, pattern = _split(cwd, glob)
    if not os.path.isdir(directory):  # noqa: PTH112
        return {}
    if directory not in listings:
        listings[directory] = await _visible(directory)
    wanted = matcher([pattern])
    found = {name: known for name, known in listings[directory].items() if wanted(name)}
    if not found and _WILDCARD.search(pattern):
        # It must mean files that git ignores, such as a build's.
        found = dict.fromkeys(filter(wanted, await trio.to_thread.run_sync(_walk, directory)))
    prefix = os.path.relpath(directory, cwd)
    return {os.path.normpath(f"{prefix}/{name}"): known for name, known in found.items()}


def _split(cwd: Path, glob: str) -> tuple[Path, str]:
    """The deepest directory that the pattern spells out, and the pattern from there."""
    parts = glob.split("/")
    for depth in range(len(parts), 0, -1):
        prefix = "/".join(parts[:depth])
        for directory in (cwd / prefix.lstrip("/"), cwd / prefix):
            if os.path.isdir(directory):  # noqa: PTH112
                return directory, "/" + ("/".join(parts[depth:]) or "**")
    return cwd, glob


def _relative(path: Path, cwd: Path) -> str:
    """A file that is named outright counts by its content even if the name is a link."""
    return os.path.relpath(path.resolve(), cwd.resolve())


async def _visible(directory: Path) -> _Listing:
    """The files under a directory that git doesn't ignore. Outside git, all of them."""
    try:
        listed = await git(directory, "ls-files", "-zvscmo", "--exclude-standard")
    except TeamflowError:
        return dict.fromkeys(await trio.to_thread.run_sync(_walk, directory))
    files: _Listing = {}
    for record in records(listed):
        if record[0] == "?":
            files[record[2:].removesuffix("/")] = None
        else:  # H is a tracked file; if it has changed it comes again as C
            entry, _, name = record.partition("\t")
            files[name] = entry[2:-2] if entry.startswith(("H 100", "H 120")) else None
    for name in [name for name, known in files.items() if not known]:
        with suppress(OSError):
            if not (directory / name).is_symlink() and (directory / name / ".git").exists():
                inner = await _visible(directory / name)
                files |= {f"{name}/{each}": known for each, known in inner.items()}
    return files


def _walk(directory: Path) -> list[str]:
    names: list[str] = []
    for parent, folders, files in os.walk(directory):
        folders[:] = [name for name in folders if not _keeps_to_itself(Path(parent, name))]
        prefix = os.path.relpath(parent, directory)
        names += (os.path.normpath(f"{prefix}/{name}") for name in files)
    return names


def _keeps_to_itself(folder: Path) -> bool:
    """True of git's folder, and of a store or a tool's cache, which ignore themselves."""
    with suppress(OSError):
        return folder.name in (".git", ".teamflow") or b"*" in _lines(folder / ".gitignore")
    return False


def _lines(path: Path) -> Iterable[bytes]:
    lines = path.read_bytes().splitlines()
    return () if any(line.startswith(b"!") for line in lines) else lines


def _digest(cwd: Path, files: _Listing) -> str:
    digest = hashlib.sha256()
    for name in sorted(files):
        if known := files[name] or _entry(cwd / name):
            digest.update(os.fsencode(f"{known} {name}\0"))
    return digest.hexdigest()


def _entry(path: Path) -> str | None:
    """The mode and id that git would give it, so that a commit doesn't change the digest."""
    try:
        status = path.lstat()
        if stat.S_ISLNK(status.st_mode):
            target = os.fsencode(path.readlink())
            return "120000 " + hashlib.sha1(b"blob %d\0%s" % (len(target), target)).hexdigest()
        if not stat.S_ISREG(status.st_mode):
            return None
        # A file written just now could be written again without its times changing.
        settled = time.time_ns() - status.st_ctime_ns > _SETTLED_NS
        blob_id = _blob_id if settled else _blob_id.__wrapped__
        mode = "100755" if status.st_mode & stat.S_IXUSR else "100644"
        return f"{mode} {blob_id(path, status.st_size, status.st_ino, status.st_ctime_ns)}"
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        return f"unreadable {error.errno}"


@lru_cache(maxsize=50_000)
def _blob_id(path: Path, size: int, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha1(b"blob %d\0" % size)).hexdigest()
