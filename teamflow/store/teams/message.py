"""A message, and the entry that stores it in an inbox file."""

from __future__ import annotations

import hashlib
import json
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from teamflow.store.files import encode

# A message as Claude Code stores it. It stays a dict, so that fields we don't know are kept.
Entry = dict[str, Any]

_PROTOCOL_TYPES = (
    "task_assignment",
    "idle_notification",
    "shutdown_request",
    "shutdown_approved",
    "plan_approval_request",
    "plan_approval_response",
    "add_task",
    "cancel_task",
    "retry_task",
    "interrupt_turn",
)


@dataclass(frozen=True, slots=True)
class Message:
    """One piece of mail in an inbox."""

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
        if payload.get("type") not in _PROTOCOL_TYPES:
            return None
        return payload


def new_entry(sender: str, text: str) -> Entry:
    return {
        "from": sender,
        "text": text,
        "timestamp": timestamp_now(),
        "msgV": 1,
        "msg_id": str(uuid.uuid4()),
        "type": "message",
        "read": False,
    }


def is_entry(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return isinstance(value.get("from"), str) and isinstance(value.get("text"), str)


def entry_id(entry: Entry) -> str:
    """The entry's id, or a hash of its content if the program that wrote it gave none."""
    if entry.get("msg_id"):
        return str(entry["msg_id"])
    content = encode([entry["from"], entry["text"], entry.get("timestamp")])
    return hashlib.sha256(content).hexdigest()[:32]


def as_message(entry: Entry) -> Message:
    return Message(
        id=entry_id(entry),
        sender=entry["from"],
        text=entry["text"],
        timestamp=str(entry.get("timestamp", "")),
        urgent=bool(entry.get("urgent")),
        read=bool(entry.get("read")),
    )


def timestamp_now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
