"""The stored form of a task's result: a line of `results.jsonl`."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from dataclasses import MISSING, Field, asdict, fields
from pathlib import Path
from typing import Any

from teamflow.results import Memo, Status, TaskKind, TaskResult, Usage
from teamflow.store.decode import build, checked_fields
from teamflow.store.files import StoreError, encode, make_folder, read_json, write_atomically
from teamflow.store.masking import Masker
from teamflow.store.runs.layout import RunFolder
from teamflow.store.runs.shared_texts import SharedTexts
from teamflow.store.secret_markers import Record, fill_markers, markers_of, replaced
from teamflow.task_ids import without_rounds

_LONGEST_LINE = 256 * 1024
_MAY_BE_LARGE = ("output", "patch", "details")
# These hold only teamflow's own words and the recipe's names, so nothing in them is sealed.
_NEVER_SEALED = frozenset(
    {"id", "kind", "status", "parent", "needs", "uses", "teammate", "backend", "usage"}
    | {"fingerprint", "stamp"}
)


def _default_of(field: Field[Any]) -> Any:
    if field.default_factory is MISSING:
        return field.default
    return field.default_factory()


_DEFAULTS = {field.name: _default_of(field) for field in fields(TaskResult)}


class _StoredMemo:
    """The types that the keys of a stored `memo` must have."""

    mail: list[str]
    heard: list[str | None]
    base: str | None
    revision: int


class StoredResult(TaskResult):
    """A result whose patch stays on disk until it is asked for.

    A long loop has a patch for each round, and they would not all fit in memory.
    """

    __slots__ = ("read_patch",)
    read_patch: Callable[[], Any]

    @property
    def patch(self) -> Any:
        return self.read_patch()

    @patch.setter
    def patch(self, patch: Any) -> None:
        self.read_patch = lambda: patch


def to_record(result: TaskResult, masker: Masker) -> Record:
    """The result's fields, sealed, without those that have their default values."""
    record = {}
    for name, default in _DEFAULTS.items():
        value = getattr(result, name)
        if value is not default and value != default:
            record[name] = value
    if "usage" in record:
        record["usage"] = asdict(result.usage)
    if "memo" in record:
        record["memo"] = result.memo.to_json()
    return masker.seal(record, [name for name in record if name not in _NEVER_SEALED])


def to_line(record: Record, folder: RunFolder, texts: SharedTexts) -> bytes:
    """The record as a line. Its large values are first stored in files of their own."""
    record = with_patch_shared(record, texts)
    line = encode(record)
    if len(line) <= _LONGEST_LINE:
        return line
    files = {}
    for name in _MAY_BE_LARGE:
        data = encode(record.get(name))
        if len(data) > _LONGEST_LINE // 4:
            files[name] = _store_large_value(data, folder)
    small_values = {name: value for name, value in record.items() if name not in files}
    return encode(small_values | {"files": files})


def with_patch_shared(record: Record, texts: SharedTexts) -> Record:
    """The record with the long texts of its patch moved to `texts`."""
    if "patch" not in record:
        return record
    series = without_rounds(record["id"])  # the rounds of a loop have similar patches
    rest, places = texts.take_out(record["patch"], series)
    if not places:
        return record
    return record | {"patch": rest, "shared": places}


def _store_large_value(data: bytes, folder: RunFolder) -> str:
    """Return the name of the file that now holds it."""
    path = folder.large_values / f"{hashlib.sha256(data).hexdigest()[:32]}.json"
    if not _file_holds(path, data):
        make_folder(folder.large_values)
        write_atomically(path, data, sync=True)
    return path.name


def _file_holds(path: Path, data: bytes) -> bool:
    try:
        return path.read_bytes() == data
    except OSError:
        return False


def from_record(
    record: Record, folder: RunFolder, texts: SharedTexts, secrets: dict[str, str]
) -> TaskResult:
    """The result that a record stores. `secrets` says what takes the place of each marker."""
    try:
        return _decode(_with_large_values(record, folder), texts, secrets)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise StoreError(f"the record of {record.get('id')!r} is damaged: {error!r}") from error


def _with_large_values(record: Record, folder: RunFolder) -> Record:
    whole = dict(record)
    for name, file in record.get("files", {}).items():
        # With no slash, a folder from an untrusted job can't name a file outside itself.
        whole[name] = read_json(folder.large_values / file.replace("/", ""))
    return whole


def _decode(record: Record, texts: SharedTexts, secrets: dict[str, str]) -> TaskResult:
    values = dict(replaced(record, secrets))
    values["kind"] = TaskKind(values["kind"])
    values["status"] = Status(values.get("status", Status.PENDING))
    if "usage" in values:
        values["usage"] = build(Usage, values["usage"])
    if "memo" in values:
        checked_fields(_StoredMemo, values["memo"])
        values["memo"] = Memo.from_json(values["memo"])
    places = record.get("shared")
    if not places:
        return build(TaskResult, values)
    rest = record.get("patch")
    texts.check(rest, places)
    result = StoredResult(**checked_fields(TaskResult, values))
    result.read_patch = lambda: fill_markers(texts.put_back(rest, places), secrets)
    return result


def as_shown(record: Record) -> dict[str, str]:
    """What people are shown for each of a record's markers."""
    markers = markers_of(record)
    if not markers:
        return {}
    masker = Masker(os.environ)
    return {marker: masker.shown_as(marker) for marker in markers}


def execution_of(record: Record) -> int:
    """The number of the execution that stored a result, or 0 if that is damaged."""
    number = record.get("sitting", 1)
    if not isinstance(number, int):
        return 0
    return number
