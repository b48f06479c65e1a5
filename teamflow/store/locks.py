"""One writer at a time for a team's file, whether it is teamflow or Claude Code."""

import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from teamflow.store.files import StoreError, make_folder, writing

_PATIENCE = 60
_CLAUDE_STALE_AFTER = 10  # its own rule
_OUR_MODE = 0o500  # which no umask gives to a folder that Claude Code makes


@contextmanager
def locked(path: Path, locks: Path) -> Iterator[None]:
    """Hold a kernel lock in `locks`, and then the folder `PATH.lock` that Claude Code goes by."""
    import filelock

    make_folder(path.parent)
    ours = locks / f"{path.parent.name}-{path.name}.flock"  # empty, so not named *.json
    theirs = Path(f"{path}.lock")
    with writing(path):
        try:
            with filelock.FileLock(ours, timeout=_PATIENCE, poll_interval=0.001):
                _take(theirs)
                try:
                    yield
                finally:
                    with suppress(FileNotFoundError):
                        theirs.rmdir()
        except TimeoutError:
            raise StoreError(f"Another process has kept {path} locked for {_PATIENCE}s.") from None


def _take(lock: Path) -> None:
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        with suppress(FileExistsError):
            lock.mkdir(_OUR_MODE)
            return
        with suppress(FileNotFoundError):
            held = lock.stat()
            # We hold the kernel lock, so a teamflow process that left this behind is dead.
            ours = stat.S_IMODE(held.st_mode) & 0o777 == _OUR_MODE
            if ours or time.time() - held.st_mtime > _CLAUDE_STALE_AFTER:
                lock.rmdir()
            else:
                time.sleep(0.005)
    raise TimeoutError
