"""A run's `run.json`: how the run was started, and how it ended."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from teamflow.results import Outcome, RunStatus
from teamflow.store.decode import build
from teamflow.store.files import StoreError, read_json, write_json
from teamflow.store.masking import Masker
from teamflow.store.runs.layout import FORMAT, RunFolder
from teamflow.store.runs.location import STORE_NAME
from teamflow.store.runs.records import as_shown
from teamflow.store.secret_markers import Record, replaced
from teamflow.text import one_line, pluralise

_SEALED_IN_OUTCOME = ("output", "reasons", "more_reasons", "gaps", "findings")
_LONGEST_TITLE = 60


@dataclass(frozen=True)
class StoredOptions:
    """The choices that a resume inherits from the execution before it."""

    given: list[str] = field(default_factory=list)  # the inputs that the user set
    backend: str | None = None
    strict: bool = False
    mock: str | None = None  # the mock file's path
    # The markers of lost secrets whose tasks the user has chosen to redo.
    given_up: list[str] = field(default_factory=list)
    address: str | None = None  # of the recipe, if it was run as git+URL@REF#PATH
    pins: dict[str, str] = field(default_factory=dict)  # the commit of each git+URL@REF
    settings: dict[str, Record] = field(default_factory=dict)  # each `--set`, as a sealed record

    def to_record(self) -> Record:
        record = asdict(self)
        for name in ("given_up", "address", "pins", "settings"):
            if not record[name]:
                del record[name]
        return record


@dataclass
class RunHeader:
    """The content of `run.json`. The fields' names are its keys, so they can't be renamed."""

    id: str
    name: str
    recipe: str  # its absolute path
    cwd: str
    started: float
    folder: str = ""  # where this run was kept when it last ran
    description: str | None = None
    inputs: dict[str, Any] = field(default_factory=dict)
    masked_inputs: list[str] = field(default_factory=list)  # those that held a secret
    # Each of those as a sealed record. Format 1 has none, so a resume must be given them again.
    sealed_inputs: dict[str, dict[str, Any]] = field(default_factory=dict)
    options: StoredOptions = field(default_factory=StoredOptions)
    tasks: dict[str, list[str]] = field(default_factory=dict)  # the top-level ones, with needs
    head: str | None = None  # git's, when the runner last started or stopped
    branch: str | None = None  # the one that was checked out when the run began
    sitting: int = 1  # the execution's number: 1 for `run`, and one more for each `resume`
    mocked: bool = False
    ended: float | None = None
    outcome: Outcome | None = None

    @classmethod
    def read(cls, folder: RunFolder) -> RunHeader:
        record = read_json(folder.header)
        try:
            _check_format(record["format"], folder)
            record["options"] = build(StoredOptions, record.get("options", {}))
            if record.get("outcome"):
                record["outcome"] = _decode_outcome(record["outcome"])
            return build(cls, record)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise StoreError(f"{folder.header} is damaged: {error!r}.") from error

    def write(self, folder: RunFolder, *, sync: bool, masker: Masker | None = None) -> None:
        record = {"format": FORMAT, **vars(self), "options": self.options.to_record()}
        if self.outcome:
            record["outcome"] = vars(self.outcome)
        if masker:
            record |= _seal_inputs(self.inputs, masker)
        if masker and self.outcome:
            record["outcome"] = masker.seal(record["outcome"], _SEALED_IN_OUTCOME)
        write_json(folder.header, record, sync=sync)

    @property
    def title(self) -> str:
        """What tells this run from others of its recipe: the inputs that it was given.

        If the recipe's first input is a sentence, such as a task, its first line says enough.
        """
        given = {name: value for name, value in self.inputs.items() if name in self.options.given}
        first = given.get(next(iter(self.inputs), ""))
        if isinstance(first, str) and len(first.split(maxsplit=1)) > 1:
            return one_line(first.lstrip("# \t\r\n").partition("\n")[0], _LONGEST_TITLE)
        pairs = (f"{name}={_in_brief(value)}" for name, value in given.items())
        return one_line(" ".join(pairs), _LONGEST_TITLE)

    def places(self, folder: RunFolder) -> tuple[Path, Path]:
        """The directory in which to resume the run, and the path of its recipe.

        A run whose folder has been moved goes on at the same place in the moved project, or else in
        the working directory.
        """
        cwd = Path(self.cwd)
        recipe = Path(self.recipe)
        was_moved = Path(self.folder).resolve() != folder.path.resolve()
        if cwd.is_dir() and not was_moved:
            return cwd, recipe
        old_root = _folder_around_store(Path(self.folder))
        new_root = _folder_around_store(folder.path)
        if old_root and new_root and Path.cwd().is_relative_to(new_root):
            moved = _moved(cwd, old_root, new_root)
            if moved.is_relative_to(new_root) and moved.is_dir():
                return moved, _moved(recipe, old_root, new_root)
        return Path.cwd(), _moved(recipe, cwd, Path.cwd())


def _folder_around_store(run_folder: Path) -> Path | None:
    store = run_folder.parent.parent
    return store.parent if store.name == STORE_NAME else None


def _moved(path: Path, old_root: Path, new_root: Path) -> Path:
    if path.is_relative_to(old_root):
        return new_root / path.relative_to(old_root)
    return path


def _in_brief(value: Any) -> str:
    if isinstance(value, list | dict):
        return f"({pluralise(len(value), 'item')})"
    return value if isinstance(value, str) else json.dumps(value)


def _check_format(version: int, folder: RunFolder) -> None:
    if version > FORMAT:
        raise StoreError(
            f"{folder.path} is in format {version}, and this teamflow reads up to "
            f"{FORMAT}: upgrade teamflow."
        )


def _decode_outcome(record: Record) -> Outcome:
    status = RunStatus(record["status"])
    shown = replaced(record, as_shown(record))
    return build(Outcome, shown | {"status": status})


def _seal_inputs(inputs: dict[str, Any], masker: Masker) -> Record:
    """The header's keys for inputs: all of them masked, and those with a secret sealed as well."""
    sealed = {}
    for name, value in inputs.items():
        record = masker.seal({"value": value}, ["value"])
        if "markers" in record:
            sealed[name] = record
    return {
        "inputs": {name: masker.data(value) for name, value in inputs.items()},
        "masked_inputs": list(sealed),
        "sealed_inputs": sealed,
    }
