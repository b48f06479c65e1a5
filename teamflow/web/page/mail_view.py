"""What the page shows of a run's inboxes."""

from dataclasses import asdict
from typing import Any

from teamflow.store.files import StoreError
from teamflow.store.runs.reader import StoredRun
from teamflow.store.runs.requests import team_of
from teamflow.store.teams.message import Message
from teamflow.teammates import LEAD, USER
from teamflow.web.page.task_view import clipped

_MOST_MESSAGES = 200


def inboxes_of(run: StoredRun, damage: list[str]) -> list[dict[str, Any]]:
    """Each member's latest mail. What can't be read is added to `damage`."""
    team = team_of(run)
    backends = {}
    try:
        backends = {member.name: member.backend for member in team.members()}
    except StoreError as error:
        damage.append(str(error))

    inboxes = []
    for name in dict.fromkeys([*backends, USER, LEAD]):
        inbox: dict[str, Any] = {"name": name, "backend": backends.get(name), "messages": []}
        try:
            messages = team.inbox(name).history()[-_MOST_MESSAGES:]
            inbox["messages"] = [_message_fields(message) for message in messages]
            state = team.read_state(name)
            inbox["state"] = state.status if state else None
        except StoreError as error:
            damage.append(str(error))
        inboxes.append(inbox)
    return inboxes


def _message_fields(message: Message) -> dict[str, Any]:
    protocol = message.protocol
    if protocol:  # A question is in one, with its whole patch.
        texts = {name: value for name, value in protocol.items() if isinstance(value, str)}
        protocol |= {name: clipped(text, 20_000) for name, text in texts.items()}
    return asdict(message) | {"text": clipped(message.text, 20_000), "protocol": protocol}
