"""Files that a crash at any moment leaves readable."""

import json
import mmap
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from teamflow.errors import TeamflowError, in_words


class StoreError(TeamflowError):
    """The store can't be read or written."""


def _trouble(verb: str, path: Path, error: OSError) -> StoreError:
    cause = in_words(OSError(error.errno, error.strerror or str(error)))
    return StoreError(f"Can't {verb} {path}: {cause}")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _trouble("write", path, error) from error


def write_atomically(path: Path, data: bytes, *, sync: bool = False) -> None:
    """Readers see the old content or the new. With `sync`, so does a machine that lost power."""
    draft = f"{path}.tmp.{os.getpid()}.{threading.get_ident()}"
    with writing(path):
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
        try:
            _write_all(descriptor, data)
            if sync:
                os.fsync(descriptor)
            os.replace(draft, path)  # noqa: PTH105
        except OSError:
            Path(draft).unlink(missing_ok=True)
            raise
        finally:
            os.close(descriptor)
        if sync:
            sync_folder(path.parent)


def write_json(path: Path, value: Any, *, sync: bool = False) -> None:
    write_atomically(path, encode(value, indent=2), sync=sync)


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise _trouble("read", path, error) from error
    except (ValueError, RecursionError) as error:
        raise StoreError(f"{path} is damaged: {error}.") from error


def encode(value: Any, indent: int | None = None) -> bytes:
    # A lone surrogate, as in a patch to a file that isn't UTF-8, comes out as JSON's own escape.
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    return text.encode(errors="backslashreplace") + b"\n"


def make_folder(path: Path) -> None:
    with writing(path):
        path.mkdir(parents=True, exist_ok=True)


def sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


class Appender:
    """A file that one writer only ever adds to."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with writing(path):
            self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)

    @classmethod
    def of_lines(cls, path: Path) -> "Appender":
        """Open a file of lines, cutting off a last one that a crash left unfinished."""
        if path.exists() and path.stat().st_size:
            with writing(path), path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
                file.truncate(content.rfind(b"\n") + 1)
        return cls(path)

    def append(self, data: bytes) -> None:
        with writing(self.path):
            _write_all(self._descriptor, data)

    def sync(self) -> None:
        with writing(self.path):
            os.fsync(self._descriptor)

    def close(self) -> None:
        os.close(self._descriptor)


class LineReader:
    """Reads a file of JSON objects, one a line, as it grows."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage: list[str] = []
        self._offset = 0
        self._number = 0

    def read_new(self) -> list[dict[str, Any]]:
        try:
            with self.path.open("rb") as file:
                file.seek(self._offset)
                *lines, unfinished = file.read().split(b"\n")
                self._offset = file.tell() - len(unfinished)
        except FileNotFoundError:
            return []
        except OSError as error:
            raise _trouble("read", self.path, error) from error
        return [record for line in lines if (record := self._parse(line)) is not None]

    def _parse(self, line: bytes) -> dict[str, Any] | None:
        self._number += 1
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict):
            return record
        if line.strip():
            self.damage.append(f"{self.path.name}, line {self._number}, is damaged")
        return None
