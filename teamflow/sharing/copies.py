"""This machine's copies of shared recipes: one folder for each commit, which never changes."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from teamflow.fingerprints import digest
from teamflow.paths import user_folder
from teamflow.sharing.address import RemoteRef
from teamflow.store.files import writing

_WRITABLE = 0o222


def copies_folder() -> Path:
    return (user_folder("XDG_CACHE_HOME", "~/.cache") / "recipes").resolve()


def copy_path(source: RemoteRef, commit: str) -> Path:
    """Messages name files in it, so its name tells which repository it is."""
    words = re.findall(r"\w+", source.url.removesuffix(".git"), re.ASCII)
    name = "-".join(words[-2:])[-60:]
    return copies_folder() / f"{name}-{digest(source.url)[:12]}" / commit


def copy_of(source: RemoteRef, commit: str) -> Path:
    """The folder with this commit's files, which are fetched unless they are here already.

    It appears whole, by a rename, so runs that fetch at once or are killed can't damage it.
    """
    path = copy_path(source, commit)
    if path.is_dir():
        return path
    from teamflow.sharing import remote  # A run that has its copy needs no git.

    with writing(path.parent):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # It may be a private one.
        with TemporaryDirectory(prefix=".fetching-", dir=path.parent) as scratch:
            files = remote.download(source, commit, Path(scratch))
            _make_read_only(files)
            try:
                files.rename(path)
            except OSError:
                if not path.is_dir():  # Or else another run was quicker.
                    raise
    return path


def _make_read_only(folder: Path) -> None:
    """A message leads an editor here, and an edit would reach every project. Folders stay as they
    are, so that the cache can be deleted."""
    for path in folder.rglob("*"):
        if not path.is_symlink() and path.is_file():
            path.chmod(path.stat().st_mode & ~_WRITABLE)
