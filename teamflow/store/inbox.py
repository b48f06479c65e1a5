"""A member's mail: what is unread in a file of Claude Code's format, the rest in an archive."""

from __future__ import annotations

import hashlib
import json
import uuid
from collections.abc import Iterable
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from teamflow.store.files import (
    Appender,
    LineReader,
    StoreError,
    encode,
    make_folder,
    write_atomically,
)
from teamflow.store.layout import file_name
from teamflow.store.locks import locked
from teamflow.store.masking import Masker

_Entry = dict[str, Any]
_PROTOCOL = (
    "task_assignment",
    "idle_notification",
    "shutdown_request",
    "shutdown_approved",
    "plan_approval_request",
    "plan_approval_response",
    "add_task",
)


@dataclass(frozen=True, slots=True)
class Message:
    id: str
    sender: str
    text: str
    timestamp: str  # ISO 8601, in UTC
    urgent: bool = False
    read: bool = False

    @property
    def protocol(self) -> dict[str, Any] | None:
        """Its fields, if it is a protocol message. Any other JSON is ordinary mail."""
        if not self.text.startswith("{"):
            return None
        try:
            payload: dict[str, Any] = json.loads(self.text)
        except (ValueError, RecursionError):
            return None
        return payload if payload.get("type") in _PROTOCOL else None


class Inbox:
    def __init__(self, team: Path, member: str, masker: Masker) -> None:
        self.path = team / "inboxes" / f"{file_name(member)}.json"
        self._archive = team / "archive" / f"{file_name(member)}.jsonl"
        self._notes = team / "notes" / self._archive.name
        self._locks, self._masker = team / "locks", masker

    def send(self, sender: str, text: str, *, urgent: bool = False) -> Message:
        """Once this returns, the message is safe from a crash or a power cut."""
        entry = _new_entry(sender, self._masker.text(text)) | ({"urgent": True} if urgent else {})
        with self._locked():
            content, entries = self._load()
            # Encoding a long backlog again would cost more than all the rest.
            start = content.rstrip()[:-1].rstrip() + b",\n" if entries else b"[\n"
            write_atomically(self.path, start + encode(entry) + b"]\n", sync=True)
        return _message(entry)

    def request(self, sender: str, payload: dict[str, Any]) -> Message:
        """Send a protocol message that the member must act on."""
        return self.send(sender, self._protocol_text(sender, payload))

    def note(self, sender: str, payload: dict[str, Any]) -> None:
        """Record a protocol message that needs no delivery. It is quick: no lock, no sync."""
        entry = _new_entry(sender, self._protocol_text(sender, payload)) | {"read": True}
        make_folder(self._notes.parent)
        with closing(Appender(self._notes)) as notes:
            notes.append(encode(entry))

    def unread(self) -> list[Message]:
        """Urgent ones first, then oldest first."""
        waiting = [_message(entry) for entry in self._load()[1] if not entry.get("read")]
        return sorted(waiting, key=lambda message: not message.urgent)

    def mark_read(self, ids: Iterable[str]) -> None:
        if not (chosen := set(ids)):
            return
        with self._locked():
            entries = [
                entry | {"read": True} if _id(entry) in chosen else entry
                for entry in self._load()[1]
            ]
            if read := [entry for entry in entries if entry.get("read")]:
                # This write decides. If a crash cuts the move short, the next one finishes it.
                self._store(entries)
                self._add_to_archive(read)
                self._store([entry for entry in entries if not entry.get("read")])

    def history(self) -> list[Message]:
        """Every message, read or not, oldest first."""
        # In this order, one that is being moved is met twice rather than never.
        waiting = self._load()[1]
        archive = LineReader(self._archive)
        archived = archive.read_new()
        if archive.damage or not all(map(_is_message, archived)):
            raise _damaged(self._archive, "a line of it is not a message")
        notes = filter(_is_message, LineReader(self._notes).read_new())
        messages = {_id(entry): _message(entry) for entry in (*notes, *archived)}
        for entry in waiting:
            messages.setdefault(_id(entry), _message(entry))
        return sorted(messages.values(), key=lambda message: message.timestamp)

    def _locked(self) -> AbstractContextManager[None]:
        return locked(self.path, self._locks)

    def _protocol_text(self, sender: str, payload: dict[str, Any]) -> str:
        payload = self._masker.data(payload) | {"from": sender, "timestamp": _now()}
        return json.dumps(payload, ensure_ascii=False)

    def _load(self) -> tuple[bytes, list[_Entry]]:
        try:
            # Claude Code creates the file before it writes to it.
            content = self.path.read_bytes() or b"[]"
            entries = json.loads(content.decode("utf-8-sig"))
        except FileNotFoundError:
            return b"[]", []
        except OSError as error:
            raise StoreError(f"Can't read {self.path}: {error.strerror}.") from error
        except (ValueError, RecursionError) as error:
            raise _damaged(self.path, str(error)) from error
        if not isinstance(entries, list) or not all(map(_is_message, entries)):
            raise _damaged(self.path, "it is not a list of messages, each with `from` and `text`")
        return content, entries

    def _store(self, entries: list[_Entry]) -> None:
        lines = b",\n".join(encode(entry).rstrip() for entry in entries)
        write_atomically(self.path, b"[\n" + lines + b"\n]\n" if lines else b"[]\n", sync=True)

    def _add_to_archive(self, entries: list[_Entry]) -> None:
        make_folder(self._archive.parent)
        with closing(Appender.of_lines(self._archive)) as archive:
            archive.append(b"".join(map(encode, entries)))
            archive.sync()


def _damaged(path: Path, cause: str) -> StoreError:
    return StoreError(
        f"{path} is damaged: {cause}. It is left as it is: repair it or move it away."
    )


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _new_entry(sender: str, text: str) -> _Entry:
    return {
        "from": sender,
        "text": text,
        "timestamp": _now(),
        "msgV": 1,
        "msg_id": str(uuid.uuid4()),
        "type": "message",
        "read": False,
    }


def _is_message(entry: Any) -> bool:
    return (
        isinstance(entry, dict)
        and isinstance(entry.get("from"), str)
        and isinstance(entry.get("text"), str)
    )


def _id(entry: _Entry) -> str:
    """Other programs may leave the id out."""
    if given := entry.get("msg_id"):
        return str(given)
    content = encode([entry["from"], entry["text"], entry.get("timestamp")])
    return hashlib.sha256(content).hexdigest()[:32]


def _message(entry: _Entry) -> Message:
    return Message(
        _id(entry),
        entry["from"],
        entry["text"],
        str(entry.get("timestamp", "")),
        bool(entry.get("urgent")),
        bool(entry.get("read")),
    )
