"""The stored form of a run's header and of its results."""

from __future__ import annotations

import hashlib
from dataclasses import MISSING, asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from teamflow.results import Outcome, RunStatus, Status, TaskResult, Usage
from teamflow.store.checking import build, checked
from teamflow.store.files import (
    StoreError,
    encode,
    make_folder,
    read_json,
    write_atomically,
    write_json,
)
from teamflow.store.layout import FORMAT, RunFolder
from teamflow.store.masking import Masker

_LONGEST_LINE = 256 * 1024
_MAY_BE_LARGE = ("output", "patch", "details")
_WORK = frozenset(_MAY_BE_LARGE)
_PROSE = frozenset({"description", "error", "stderr", "question", "verdict", "gaps"})
_DEFAULTS = {
    item.name: item.default_factory() if item.default_factory is not MISSING else item.default
    for item in fields(TaskResult)
}


class _Memo:
    """What a resume reads of a result's `memo`."""

    mail: list[str]
    heard: list[str | None]
    base: str | None
    revision: int


class _Options:
    given: list[str]
    backend: str | None
    strict: bool
    mock: str | None


@dataclass
class Header:
    """`run.json`."""

    id: str
    name: str
    recipe: str  # its absolute path
    cwd: str
    started: float
    folder: str = ""  # where this run was kept when it last ran
    description: str | None = None
    inputs: dict[str, Any] = field(default_factory=dict)
    masked_inputs: list[str] = field(default_factory=list)  # a resume must be given them again
    options: dict[str, Any] = field(default_factory=dict)  # those that a resume inherits
    tasks: dict[str, list[str]] = field(default_factory=dict)  # the top-level ones, with needs
    head: str | None = None  # git's, when the runner last started or stopped
    sitting: int = 1  # 1 for `run`, and one more for each `resume`
    mocked: bool = False
    ended: float | None = None
    outcome: Outcome | None = None

    def places(self, folder: RunFolder) -> tuple[Path, Path]:
        """Where to resume, and the recipe. A run that has been moved goes on where it is now."""
        cwd, recipe = Path(self.cwd), Path(self.recipe)
        if cwd.is_dir() and Path(self.folder).resolve() == folder.path.resolve():
            return cwd, recipe
        here = Path.cwd()
        return here, here / recipe.relative_to(cwd) if recipe.is_relative_to(cwd) else recipe

    def write(self, folder: RunFolder, *, sync: bool) -> None:
        record = {"format": FORMAT, **vars(self), "outcome": self.outcome and vars(self.outcome)}
        write_json(folder.header, record, sync=sync)

    @classmethod
    def read(cls, folder: RunFolder) -> Header:
        record = read_json(folder.header)
        try:
            if (version := record.pop("format")) > FORMAT:
                raise StoreError(
                    f"{folder.path} is in format {version}, and this teamflow reads up to "
                    f"{FORMAT}: upgrade teamflow."
                )
            if outcome := record.get("outcome"):
                status = RunStatus(outcome["status"])
                record["outcome"] = build(Outcome, outcome | {"status": status})
            checked(_Options, record.get("options", {}))
            return build(cls, record)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise StoreError(f"{folder.header} is damaged: {error!r}.") from error


def to_record(result: TaskResult, masker: Masker) -> dict[str, Any]:
    """Its fields that say something, masked."""
    record = {
        name: value
        for name, default in _DEFAULTS.items()
        if (value := getattr(result, name)) != default
    }
    for name in _PROSE & record.keys():
        record[name] = masker.data(record[name])
    for name in _WORK & record.keys():
        if (masked := masker.data(record[name])) != record[name]:
            record |= {name: masked, "masked": True}
    if "usage" in record:
        record["usage"] = asdict(result.usage)
    return record


def to_line(record: dict[str, Any], folder: RunFolder) -> bytes:
    """A line of `results.jsonl`, once its large values are safe in files of their own."""
    if len(line := encode(record)) <= _LONGEST_LINE:
        return line
    make_folder(folder.large_values)
    files = {}
    for name in _MAY_BE_LARGE:
        if len(data := encode(record.get(name))) > _LONGEST_LINE // 4:
            files[name] = f"{hashlib.sha256(data).hexdigest()[:32]}.json"
            if not (path := folder.large_values / files[name]).exists():
                write_atomically(path, data, sync=True)
    return encode({name: record[name] for name in record if name not in files} | {"files": files})


def from_record(record: dict[str, Any], folder: RunFolder) -> TaskResult:
    try:
        values = dict(record)
        for name, file in record.get("files", {}).items():
            values[name] = read_json(folder.large_values / file.replace("/", ""))
        values["status"] = Status(values.get("status", Status.PENDING))
        values["usage"] = build(Usage, values.get("usage", {}))
        checked(_Memo, values.get("memo", {}))
        return build(TaskResult, values)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise StoreError(f"the record of {record.get('id')!r} is damaged: {error!r}") from error
