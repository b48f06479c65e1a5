"""A team's members, their states and their inboxes, laid out as Claude Code does."""

from __future__ import annotations

import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import unquote

from teamflow.errors import TeamflowError
from teamflow.results import Usage
from teamflow.store.decode import build
from teamflow.store.files import StoreError, make_folder, read_json, write_json, writing
from teamflow.store.masking import Masker
from teamflow.store.runs.layout import RunFolder, file_name
from teamflow.store.teams.inbox import Inbox
from teamflow.store.teams.locks import locked
from teamflow.store.teams.watcher import InboxWatcher
from teamflow.teammates import LEAD

if TYPE_CHECKING:
    from teamflow.store.runs.turns import TurnFile

MemberStatus = Literal["busy", "idle", "stopped"]

# The config and its members stay dicts, so that the fields which others wrote are kept.
_Json = dict[str, Any]


@dataclass(frozen=True)
class Member:
    """A teammate as the team's `config.json` lists it."""

    name: str
    backend: str
    cwd: str | Path
    model: str | None = None


@dataclass(frozen=True)
class MemberState:
    """What a teammate is doing, and what it has used. The field names are the stored keys."""

    status: MemberStatus
    conversation: str | None = None  # the backend's own id for it
    usage: Usage = Usage()  # noqa: RUF009


def check_member(name: str, team: Iterable[str]) -> None:
    """Refuse a name that isn't in the team, and say which are."""
    names = list(team)
    if not names:
        raise TeamflowError(f"No teammate is named '{name}'. The team has no members.")
    if name not in names:
        raise TeamflowError(f"No teammate is named '{name}'. The team: {', '.join(names)}.")


class TeamFolder:
    """The files of one team. Their `root` is a run's folder, a store or Claude Code's home."""

    def __init__(self, root: Path, name: str, masker: Masker | None = None) -> None:
        self.root = root
        self.name = name
        self.path = root / "teams" / name
        self.config = self.path / "config.json"
        self.tasks = root / "tasks" / name
        self.masker = masker or Masker()
        self._file_stems: dict[str, str] = {}  # by member; once given, a stem never changes

    @classmethod
    def all_in(cls, root: Path) -> list[TeamFolder]:
        configs = sorted(root.glob("teams/*/config.json"))
        return [cls(root, config.parent.name) for config in configs]

    @property
    def belongs_to_run(self) -> bool:
        return RunFolder(self.root).header.exists()

    def add_members(self, members: Iterable[Member]) -> None:
        """Add or update members, and create the team if need be. What others wrote is kept."""
        with self._editing_config():
            stored = self._read_config()
            config = stored or self._new_config()
            entries = {entry["name"]: entry for entry in config["members"]}
            stems_in_use = {_stem_in(entry).lower() for entry in entries.values()}
            for member in members:
                entry = entries.get(member.name)
                if entry is None:
                    entry = self._new_entry(member.name)
                    _claim_stem(entry, stems_in_use)
                entries[member.name] = _updated_entry(entry, member)
                self._file_stems[member.name] = _stem_in(entry)
            config = config | {"members": list(entries.values())}
            if config != stored:
                write_json(self.config, config)

    def members(self) -> list[Member]:
        """The teammates, without the lead."""
        return [_as_member(entry) for entry in self._entries() if entry["name"] != LEAD]

    def inbox(self, name: str, *, patient: bool = True) -> Inbox:
        return Inbox(self.path, self._file_stem(name), self.masker, patient=patient)

    def watcher(self) -> InboxWatcher:
        return InboxWatcher(self.path / "inboxes", self._member_of)

    def write_state(self, name: str, state: MemberState) -> None:
        path = self._state_file(name)
        make_folder(path.parent)
        write_json(path, asdict(state))

    def read_state(self, name: str) -> MemberState | None:
        """A member's state, or None if it has never started or a crash has torn the file."""
        try:
            record = read_json(self._state_file(name))
            usage = build(Usage, record["usage"])
            return build(MemberState, record | {"usage": usage})
        except (StoreError, AttributeError, KeyError, TypeError):
            return None

    def turns(self, name: str) -> TurnFile:
        """The conversation of a teammate of a `Team`. A run keeps its conversations elsewhere."""
        from teamflow.store.runs.turns import TurnFile

        return TurnFile(self.path / "turns" / f"{file_name(name)}.jsonl", self.masker)

    @contextmanager
    def lock_teammate(self, name: str) -> Iterator[None]:
        """Be the only process that takes turns as this teammate."""
        import filelock

        path = self.path / "locks" / f"member-{file_name(name)}"
        lock = filelock.FileLock(path, timeout=0, thread_local=False)
        with writing(path):
            try:
                lock.acquire()
            except filelock.Timeout:
                raise TeamflowError(f"'{name}' of team {self.name} is already running.") from None
        try:
            yield
        finally:
            lock.release()

    def delete(self) -> None:
        """Remove the team and its tasks, unless one of its members is running."""
        with ExitStack() as held_locks:
            with suppress(StoreError):  # A damaged team can be deleted too.
                for member in self.members():
                    held_locks.enter_context(self.lock_teammate(member.name))
            for folder in (self.tasks, self.path):
                if folder.exists():
                    with writing(folder):
                        shutil.rmtree(folder)

    def locked(self, path: Path) -> AbstractContextManager[None]:
        """Be the only writer of one of the team's files."""
        return locked(path, self.path / "locks")

    def _state_file(self, name: str) -> Path:
        return self.path / "state" / f"{self._file_stem(name)}.json"

    def _file_stem(self, name: str) -> str:
        """What a member's inbox and state files are called, without their suffix."""
        # A recipe and a `Team` both refuse `Ann` beside `ann`. Only the teammates of child
        # recipes, such as `Build.ann` and `build.ann`, can be that alike.
        if "." not in name:
            return file_name(name)
        if name not in self._file_stems:
            self._file_stems |= {entry["name"]: _stem_in(entry) for entry in self._entries()}
        return self._file_stems.get(name) or file_name(name)

    def _member_of(self, stem: str) -> str:
        """The member whose files have this stem."""
        may_be_shortened = stem.startswith("_")
        if may_be_shortened:
            for entry in self._entries():
                if _stem_in(entry) == stem:
                    return str(entry["name"])
        return _name_in(stem)

    def _entries(self) -> list[_Json]:
        config = self._read_config()
        if config is not None:
            return list(config["members"])
        if not self.belongs_to_run:
            return []
        # The config is lost. Until a resume writes it again, the state files are all there is.
        stems = [path.stem for path in sorted(self.path.glob("state/*.json"))]
        return [{"name": _name_in(stem), "backend": "?", "fileStem": stem} for stem in stems]

    def _editing_config(self) -> AbstractContextManager[None]:
        if not self.belongs_to_run:
            return self.locked(self.config)
        # Only the runner writes a run's config, and it must not wait for anybody.
        make_folder(self.path)
        return nullcontext()

    def _read_config(self) -> _Json | None:
        """The config, or None if it is missing or can be written afresh with nothing lost."""
        if not self.config.exists() or self.config.stat().st_size == 0:
            return None
        try:
            return _parse_config(self.config)
        except StoreError:
            if self.belongs_to_run:  # A run's config holds nothing that others wrote.
                return None
            raise

    def _new_config(self) -> _Json:
        lead = self._new_entry(LEAD) | {"agentType": LEAD, "tmuxPaneId": "leader"}
        return {
            "name": self.name,
            "createdAt": _now_in_milliseconds(),
            "leadAgentId": lead["agentId"],
            "members": [lead],
        }

    def _new_entry(self, name: str) -> _Json:
        return {
            "agentId": f"{name}@{self.name}",
            "name": name,
            "agentType": "general-purpose",
            "joinedAt": _now_in_milliseconds(),
            "tmuxPaneId": "in-process",
            "cwd": str(Path.cwd()),
            "subscriptions": [],
            "backendType": "in-process",
        }


def _parse_config(path: Path) -> _Json:
    config = read_json(path)
    match config:
        case {"members": [*entries]} if all(map(_has_name, entries)):
            return dict(config)
    raise StoreError(f"{path} is damaged: it needs `members`, each with a `name`.")


def _has_name(entry: Any) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("name"), str)


def _as_member(entry: _Json) -> Member:
    return Member(
        name=entry["name"],
        backend=entry.get("backend", "claude"),
        cwd=entry.get("cwd", "."),
        model=entry.get("model"),
    )


def _updated_entry(entry: _Json, member: Member) -> _Json:
    updated = entry | {"backend": member.backend, "cwd": str(member.cwd), "model": member.model}
    if member.model is None:
        del updated["model"]
    return updated


def _claim_stem(entry: _Json, stems_in_use: set[str]) -> None:
    """Give a new member files of its own, even on a disk that ignores the case of names."""
    stem = file_name(entry["name"])
    if stem.lower() in stems_in_use:
        entry["fileStem"] = f"{stem}+{len(stems_in_use)}"
    stems_in_use.add(_stem_in(entry).lower())


def _stem_in(entry: _Json) -> str:
    return str(entry.get("fileStem") or file_name(entry["name"]))


def _name_in(stem: str) -> str:
    """Undo `_claim_stem` and `file_name`, which escapes any `+` in the name itself."""
    escaped_name, _, _ = stem.partition("+")
    return unquote(escaped_name)


def _now_in_milliseconds() -> int:
    return time.time_ns() // 1_000_000
