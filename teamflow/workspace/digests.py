"""Hashes files' names and content, so that the cache can tell that nothing has changed.

A file that git knows to be unchanged is never read: its id in the index stands for it.
"""

import hashlib
import os
import re
import stat
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import trio

from teamflow.errors import TeamflowError
from teamflow.workspace.git import git, records, repository_root
from teamflow.workspace.patterns import matcher

# Each file's name, with its mode and blob id if git vouches for them, or None if it must be read.
_Listing = dict[str, str | None]
_WILDCARD = re.compile(r"[*?[]")
_CLOCK_TICK_NS = 2_000_000_000  # of the coarsest file system
_LINK_MODE = "120000"
NO_FILES = hashlib.sha256().hexdigest()


@dataclass(frozen=True)
class Hashed:
    """The hash of some files, and the patterns that added none to them."""

    digest: str
    unmatched: list[str]


async def files_digest(cwd: Path, globs: Sequence[str] | None) -> str:
    """Hash the files that match (.gitignore syntax, from `cwd`), or with None the work tree."""
    hashed = await hash_files(cwd, globs)
    return hashed.digest


async def hash_files(
    cwd: Path, globs: Sequence[str] | None, leave_out: Iterable[Path] = ()
) -> Hashed:
    """As `files_digest`. The files in `leave_out` are no part of the work tree."""
    unmatched: list[str] = []
    if globs is None:
        cwd = await _work_tree_root(cwd)
        files = await _list_work_tree(cwd, leave_out)
    else:
        files, unmatched = await _list_matching(cwd, globs)
    digest = await trio.to_thread.run_sync(_hash_listing, cwd, files)
    return Hashed(digest, unmatched)


async def _list_work_tree(root: Path, leave_out: Iterable[Path]) -> _Listing:
    own = await _list_files(root)
    linked = await _files_behind_links(root, root, own, lambda name: True)
    files = linked | own
    for path in leave_out:
        files.pop(_real_name(path, root), None)
    return files


async def _work_tree_root(cwd: Path) -> Path:
    """The root of the repository around `cwd`. Outside git, `cwd` itself."""
    try:
        return await repository_root(cwd)
    except TeamflowError:
        return cwd


async def _list_matching(cwd: Path, globs: Sequence[str]) -> tuple[_Listing, list[str]]:
    """The files, and the patterns that match none."""
    files: _Listing = {}
    unmatched = []
    listings: dict[Path, _Listing] = {}
    root = None
    for glob in globs:
        if not glob:
            continue
        if _is_file(cwd / glob):
            files[_real_name(cwd / glob, cwd)] = None
            continue
        root = root or await _work_tree_root(cwd)
        is_from_root = _is_file(root / glob)
        if is_from_root:
            files[_real_name(root / glob, cwd)] = None  # as the `diff` action names files
        if glob.startswith("!"):
            unwanted = matcher([glob[1:]])
            files = {name: entry for name, entry in files.items() if not unwanted(name)}
        elif found := await _expand_pattern(cwd, glob, listings):
            files |= found
        elif not is_from_root:
            unmatched.append(glob)
    return files, unmatched


async def _expand_pattern(cwd: Path, glob: str, listings: dict[Path, _Listing]) -> _Listing:
    """The files that one pattern matches. `listings` keeps folders for the next pattern."""
    directory, pattern = _split_pattern(cwd, glob)
    if not _is_folder(directory):
        return {}
    if directory not in listings:
        listings[directory] = await _list_files(directory)
    wanted = matcher([pattern])
    found = {name: entry for name, entry in listings[directory].items() if wanted(name)}
    if not found and _WILDCARD.search(pattern):
        # It must mean files that git ignores, such as a build's.
        all_names = await trio.to_thread.run_sync(_walk, directory)
        found = {name: None for name in all_names if wanted(name)}
    prefix = os.path.relpath(directory, cwd)
    files = {os.path.normpath(f"{prefix}/{name}"): entry for name, entry in found.items()}
    linked = await _files_behind_links(cwd, directory, listings[directory] | found, wanted)
    return linked | files


async def _files_behind_links(
    cwd: Path, directory: Path, listing: _Listing, wanted: Callable[[str], bool]
) -> _Listing:
    """The wanted files that a directory's links lead to.

    Each goes by its real name, so a link to a file that counts anyway adds nothing to the hash.
    """
    files: _Listing = {}
    entered = set()
    real_cwd = cwd.resolve()
    links = await trio.to_thread.run_sync(_links_among, directory, listing)
    while links:
        link = links.pop()
        target = Path(os.path.realpath(directory / link))
        if not _is_folder(target):
            if wanted(link):
                files[os.path.relpath(target, real_cwd)] = None
        elif target not in entered:
            entered.add(target)
            inner = await _list_files(target)
            chosen = {name: entry for name, entry in inner.items() if wanted(f"{link}/{name}")}
            if not target.is_relative_to(real_cwd):
                chosen = await trio.to_thread.run_sync(_by_size_and_time, target, chosen)
            for name, entry in chosen.items():
                files[os.path.relpath(target / name, real_cwd)] = entry
            further = await trio.to_thread.run_sync(_links_among, target, inner)
            links += [f"{link}/{name}" for name in further]
    return files


def _links_among(directory: Path, listing: _Listing) -> list[str]:
    links = [name for name, entry in listing.items() if entry and entry.startswith(_LINK_MODE)]
    links += [name for name in _not_vouched_for(listing) if os.path.islink(directory / name)]  # noqa: PTH114
    return sorted(links)


# A pattern may be longer than any file's name can be. pathlib raises for that, and os.path doesn't.
def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112


def _not_vouched_for(listing: _Listing) -> list[str]:
    return [name for name, entry in listing.items() if not entry]


def _by_size_and_time(directory: Path, listing: _Listing) -> _Listing:
    """Let each file's size and time stand for its content.

    A folder that is linked in from elsewhere may be a data set, far too large to read.
    """
    files = dict(listing)
    for name in _not_vouched_for(listing):
        with suppress(OSError):
            status = (directory / name).lstat()
            files[name] = f"{status.st_size} bytes at {status.st_ctime_ns}"
    return files


def _split_pattern(cwd: Path, glob: str) -> tuple[Path, str]:
    """The deepest directory that the pattern spells out, and the pattern from there."""
    parts = glob.split("/")
    for depth in range(len(parts), 0, -1):
        prefix = "/".join(parts[:depth])
        for directory in (cwd / prefix.lstrip("/"), cwd / prefix):
            if _is_folder(directory):
                rest = "/".join(parts[depth:]) or "**"
                return directory, f"/{rest}"
    return cwd, glob


def _real_name(path: Path, cwd: Path) -> str:
    """A file that is named outright counts by its content even if the name is a link."""
    return os.path.relpath(path.resolve(), cwd.resolve())


async def _list_files(directory: Path) -> _Listing:
    """The files under a directory that git doesn't ignore. Outside git, all of them."""
    which = ("--cached", "--modified", "--others", "--exclude-standard")
    try:
        listed = await git(directory, "ls-files", "-z", "-v", "--stage", *which)
    except TeamflowError:
        return dict.fromkeys(await trio.to_thread.run_sync(_walk, directory))
    files = _parse_listing(listed)
    for name in _not_vouched_for(files):
        with suppress(OSError):
            if _is_repository(directory / name):
                inner = await _list_files(directory / name)
                files |= {f"{name}/{inner_name}": entry for inner_name, entry in inner.items()}
    return files


def _parse_listing(listed: bytes) -> _Listing:
    files: _Listing = {}
    for record in records(listed):
        tag, _, rest = record.partition(" ")
        if tag == "?":  # untracked
            files[rest.removesuffix("/")] = None
            continue
        about, _, name = rest.partition("\t")
        mode, blob_id, _ = about.split()
        # H is a tracked file. If it has changed it comes again, as C.
        is_vouched_for = tag == "H" and mode.startswith(("100", _LINK_MODE))
        files[name] = f"{mode} {blob_id}" if is_vouched_for else None
    return files


def _is_repository(path: Path) -> bool:
    return not path.is_symlink() and (path / ".git").exists()


def _walk(directory: Path) -> list[str]:
    """The names of the files under a directory, found without git."""
    names: list[str] = []
    for parent, folders, files in os.walk(directory):
        folders[:] = [name for name in folders if not _keeps_to_itself(Path(parent, name))]
        prefix = os.path.relpath(parent, directory)
        linked_folders = [name for name in folders if Path(parent, name).is_symlink()]
        names += (os.path.normpath(f"{prefix}/{name}") for name in files + linked_folders)
    return names


def _keeps_to_itself(folder: Path) -> bool:
    """True of git's folder, and of a store or a tool's cache, which ignore themselves."""
    if folder.name in (".git", ".teamflow"):
        return True
    try:
        lines = (folder / ".gitignore").read_bytes().splitlines()
    except OSError:
        return False
    has_exceptions = any(line.startswith(b"!") for line in lines)
    return b"*" in lines and not has_exceptions


def _hash_listing(cwd: Path, files: _Listing) -> str:
    lines = []
    for name in sorted(files):
        if entry := files[name] or _mode_and_id(cwd / name):
            lines.append(f"{entry} {name}\0")
    return hashlib.sha256(os.fsencode("".join(lines))).hexdigest()


def _mode_and_id(path: Path) -> str | None:
    """The mode and id that git would give a file, so that a commit doesn't change the digest."""
    try:
        status = path.lstat()
        if stat.S_ISLNK(status.st_mode):
            target = os.fsencode(path.readlink())
            link_id = hashlib.sha1(_blob_header(len(target)) + target).hexdigest()
            return f"{_LINK_MODE} {link_id}"
        if not stat.S_ISREG(status.st_mode):
            return None
        mode = "100755" if status.st_mode & stat.S_IXUSR else "100644"
        return f"{mode} {_blob_id(path, status)}"
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        return f"unreadable {error.errno}"


def _blob_id(path: Path, status: os.stat_result) -> str:
    if time.time_ns() - status.st_ctime_ns <= _CLOCK_TICK_NS:
        # A file that was written just now could be written again without its times changing.
        return _hash_file(path, status.st_size)
    return _hash_file_once(path, status.st_size, status.st_ino, status.st_ctime_ns)


@lru_cache(maxsize=50_000)
def _hash_file_once(path: Path, size: int, inode: int, changed_at: int) -> str:
    """`inode` and `changed_at` are only there to tell the file's versions apart in the cache."""
    return _hash_file(path, size)


def _hash_file(path: Path, size: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha1(_blob_header(size))).hexdigest()


def _blob_header(size: int) -> bytes:
    return b"blob %d\0" % size
