"""Reading and writing files in such a way that a crash at any moment leaves them readable."""

import fcntl
import json
import mmap
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from teamflow.errors import TeamflowError, describe_error
from teamflow.store import spare_links

_T = TypeVar("_T")
_TRIES = 5  # to create a file whose folder keeps being deleted


class StoreError(TeamflowError):
    """The store can't be read or written."""


def _store_error(verb: str, path: Path, error: OSError) -> StoreError:
    cause = describe_error(OSError(error.errno, error.strerror or str(error)))
    return StoreError(f"Can't {verb} {path}: {cause}")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn an `OSError` in the block into a `StoreError` that names `path`."""
    try:
        yield
    except OSError as error:
        raise _store_error("write", path, error) from error


def write_atomically(path: Path, data: bytes, *, sync: bool = False, spare: bool = True) -> None:
    """Replace a file, so that readers see either the old content or the new.

    With `sync`, so does a machine that has lost power. With `spare`, it survives a `git clean`.
    """
    if sync:
        spare_links.mend(path)
    with writing(path):
        _retry_if_cleaned(path, lambda: _replace(path, data, sync=sync, spare=spare))


def _replace(path: Path, data: bytes, *, sync: bool, spare: bool) -> None:
    draft = f"{path}.tmp.{os.getpid()}.{threading.get_ident()}"
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
    try:
        _write_all(descriptor, data)
        if sync:
            _sync(descriptor)
        os.replace(draft, path)  # noqa: PTH105
    except OSError:
        Path(draft).unlink(missing_ok=True)
        raise
    finally:
        os.close(descriptor)
    if spare:
        spare_links.link(path)
    if sync:
        sync_folder(path.parent)


def _retry_if_cleaned(path: Path, create: Callable[[], _T]) -> _T:
    """Call `create`, making `path`'s folder again if a task's `git clean` has taken it away."""
    for _ in range(_TRIES - 1):
        try:
            return create()
        except FileNotFoundError:
            if not spare_links.is_guarded(path):
                raise
        time.sleep(0.02)
        with suppress(FileNotFoundError):
            path.parent.mkdir(parents=True, exist_ok=True)
        spare_links.hide(path)
    return create()


def remove(path: Path) -> None:
    with writing(path):
        path.unlink(missing_ok=True)
    spare_links.forget_file(path)


def write_json(path: Path, value: Any, *, sync: bool = False) -> None:
    write_atomically(path, encode(value, indent=2), sync=sync)


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise _store_error("read", path, error) from error
    except (ValueError, RecursionError) as error:
        raise StoreError(f"{path} is damaged: {error}.") from error


def encode(value: Any, indent: int | None = None) -> bytes:
    """The value as JSON in UTF-8, with a newline at the end."""
    # A lone surrogate, as in a patch to a file that isn't UTF-8, comes out as JSON's own escape.
    text = _encoder(indent).encode(value)
    return text.encode(errors="backslashreplace") + b"\n"


@cache
def _encoder(indent: int | None) -> json.JSONEncoder:
    return json.JSONEncoder(ensure_ascii=False, indent=indent)


def make_folder(path: Path) -> None:
    with writing(path):
        _retry_if_cleaned(path, lambda: path.mkdir(parents=True, exist_ok=True))
    spare_links.hide(path)


def sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        _sync(descriptor)
    finally:
        os.close(descriptor)


def _sync(descriptor: int) -> None:
    # On macOS, `fsync` leaves the data in the drive's own cache, and F_FULLFSYNC doesn't.
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        with suppress(OSError):  # not every file system has it
            fcntl.fcntl(descriptor, full_sync)
            return
    os.fsync(descriptor)


def _write_all(descriptor: int, data: bytes) -> None:
    while data:
        written = os.write(descriptor, data)
        data = data[written:]


def _cut_after_last_newline(path: Path) -> None:
    with writing(path), path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
        file.truncate(content.rfind(b"\n") + 1)


class Appender:
    """A file that one writer only ever adds to."""

    def __init__(self, path: Path) -> None:
        self.path = path
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        with writing(path):
            self._descriptor = _retry_if_cleaned(path, lambda: os.open(path, flags, 0o666))
        spare_links.link(path)

    @classmethod
    def of_lines(cls, path: Path) -> "Appender":
        """Open a file of lines, cutting off a last one that a crash left unfinished."""
        spare_links.mend(path)
        if path.exists() and path.stat().st_size:
            _cut_after_last_newline(path)
        return cls(path)

    def append(self, data: bytes) -> None:
        try:
            _write_all(self._descriptor, data)
        except OSError as error:
            raise _store_error("write", self.path, error) from error

    def sync(self) -> None:
        with writing(self.path):
            _sync(self._descriptor)

    def close(self) -> None:
        os.close(self._descriptor)


class LineReader:
    """Reads a file of JSON objects, one a line, as it grows. A bad line is noted in `damage`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage: list[str] = []
        self._offset = 0
        self._line_number = 0

    def read_new(self) -> list[dict[str, Any]]:
        """The lines that have been finished since the last call."""
        try:
            with self.path.open("rb") as file:
                file.seek(self._offset)
                *lines, unfinished = file.read().split(b"\n")
                self._offset = file.tell() - len(unfinished)
        except FileNotFoundError:
            return []
        except OSError as error:
            raise _store_error("read", self.path, error) from error
        records = map(self._parse, lines)
        return [record for record in records if record is not None]

    def _parse(self, line: bytes) -> dict[str, Any] | None:
        self._line_number += 1
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict):
            return record
        if line.strip():
            self.damage.append(f"{self.path.name}, line {self._line_number}, is damaged")
        return None
