"""What an Agent Client Protocol agent's messages mean. It does no I/O."""

from dataclasses import dataclass, field

from teamflow.backends.acp import faults
from teamflow.backends.acp.permissions import CHANGING_KINDS, command_of, paths_of, permits
from teamflow.backends.common.json_fields import Json, get
from teamflow.backends.common.jsonrpc import RpcError
from teamflow.backends.contract import Activity, Brief, Emit, Spent
from teamflow.errors import AgentError, Fault
from teamflow.results import Usage

_LONGEST_DESCRIPTION = 1000


@dataclass
class AcpTurn:
    """What is known so far of the turn under way."""

    pieces: list[str] = field(default_factory=list)  # of the newest message
    message_id: str = ""
    calls: dict[str, Json] = field(default_factory=dict)  # the tool calls under way, by id
    announced: set[str] = field(default_factory=set)  # the calls that have been emitted
    asked: set[str] = field(default_factory=set)  # the calls that it asked permission for
    context_sizes: list[int] = field(default_factory=list)  # one for each model call
    cost: float | None = None
    error: AgentError | None = None  # a reason to stop the turn
    cancelled: bool = False

    @property
    def tool_call_count(self) -> int:
        return len(self.announced | self.asked)


class AcpEvents:
    """Reads an agent's messages into the current `AcpTurn`, and answers its requests."""

    def __init__(self, name: str, brief: Brief, emit: Emit) -> None:
        self.name = name
        self.brief = brief
        self.emit = emit
        self.session_id: str | None = None
        self.model: str | None = None
        # It is None between turns, when an agent only replays history and lists its commands.
        self.turn: AcpTurn | None = None
        # A resumed conversation's running total is unknown until the agent gives it.
        self._conversation_cost = None if brief.resume else 0.0

    def receive(self, method: str, params: Json) -> Json | None:
        """The connection's `Listener`."""
        if method == "session/request_permission":
            return {"outcome": self._decide_permission(params)}
        if method == "session/update" and params["sessionId"] == self.session_id:
            self._add_cost(get(params, dict, "update", "cost"))
            if self.turn:
                self.on_update(self.turn, params["update"])
        return None

    def on_update(self, turn: AcpTurn, update: Json) -> None:
        match update["sessionUpdate"]:
            case "agent_message_chunk":
                self._add_chunk(turn, update)
            case "tool_call":
                self._end_message(turn)  # What it says before a call is not its answer.
                self._track_call(turn, update)
            case "tool_call_update":
                self._track_call(turn, update)
            case "usage_update":
                turn.context_sizes.append(get(update, int, "used"))

    def answer(self, turn: AcpTurn, result: Json) -> str:
        """The last message of a turn that has ended. A turn that fell short is an `AgentError`."""
        text = self._end_message(turn)
        stop_reason = get(result, str, "stopReason")
        if stop_reason != "end_turn":
            raise faults.of_stop_reason(self.name, stop_reason, has_text=bool(text))
        if not text.strip():
            raise AgentError(f"{self.name} gave an empty answer.", Fault.PASSING)
        return text

    def spent(self, turn: AcpTurn, result: Json) -> Spent | None:
        """The usage of a turn that has ended, if the agent told of any."""
        counts = get(result, dict, "usage")
        fresh = get(counts, int, "inputTokens")
        cached = get(counts, int, "cachedReadTokens")
        written = get(counts, int, "cachedWriteTokens")
        output = get(counts, int, "outputTokens") + get(counts, int, "thoughtTokens")
        usage = Usage(fresh + cached + written, output, turn.cost or None)
        if usage == Usage():
            return None
        return Spent(usage, self.model, cached)

    def failure(self, error: RpcError) -> AgentError:
        """The error with its fault. A subclass may know more about its own agent's errors."""
        return faults.of_rpc_error(error)

    def _add_cost(self, cost: Json) -> None:
        if cost.get("currency") != "USD":
            return
        before = self._conversation_cost
        now = get(cost, float, "amount")
        self._conversation_cost = now
        if self.turn and before is not None:
            self.turn.cost = (self.turn.cost or 0) + max(now - before, 0)

    def _add_chunk(self, turn: AcpTurn, update: Json) -> None:
        text = get(update, str, "content", "text")
        if not text:
            return
        message_id = get(update, str, "messageId")
        if message_id != turn.message_id:
            self._end_message(turn)
            turn.message_id = message_id
        turn.pieces.append(text)
        self.emit(Activity("delta", text))

    def _end_message(self, turn: AcpTurn) -> str:
        text = "".join(turn.pieces)
        turn.pieces.clear()
        if text:
            self.emit(Activity("message", text))
        return text

    def _track_call(self, turn: AcpTurn, update: Json) -> None:
        call_id = str(update["toolCallId"])
        call = _updated(turn.calls.get(call_id, {}), update)
        turn.calls[call_id] = call
        status = get(call, str, "status")
        if status in ("in_progress", "completed") and call_id not in turn.announced:
            turn.announced.add(call_id)
            # The protocol gives a call's kind, and no name but a title, which may quote anything.
            self.emit(Activity("tool", _describe(call), tool=get(call, str, "kind")))
        if status == "completed" and call_id not in turn.asked:
            self._check_unasked(turn, call)
        if status in ("completed", "failed"):
            del turn.calls[call_id]

    def _check_unasked(self, turn: AcpTurn, call: Json) -> None:
        """Catch an agent that went beyond its `access` without asking. ACP can't prevent that."""
        kind = get(call, str, "kind")
        is_permitted = permits(self.brief, call)
        if kind == "execute" and not is_permitted:
            self.emit(Activity("notice", f"{self.name} did not ask before: {_describe(call)}"))
        elif kind in CHANGING_KINDS and self.brief.access == "read" and not is_permitted:
            turn.error = AgentError(
                f"{self.name} changed a file without asking ({_describe(call)}), so `access: read` "
                "can't hold. Set it to ask before it edits."
            )

    def _decide_permission(self, params: Json) -> Json:
        if not self.turn or self.turn.cancelled:
            return {"outcome": "cancelled"}
        call_id = get(params, str, "toolCall", "toolCallId")
        call = _updated(self.turn.calls.get(call_id, {}), params["toolCall"])
        self.turn.asked.add(call_id)
        # Never `allow_always` or `reject_always`: an agent may write those to the user's settings.
        if permits(self.brief, call):
            return _select(params["options"], "allow_once")
        self.emit(Activity("denied", _describe(call), edit=call.get("kind") in CHANGING_KINDS))
        return _select(params["options"], "reject_once")


def _select(options: list[Json], kind: str) -> Json:
    for option in options:
        if option["kind"] == kind:
            return {"outcome": "selected", "optionId": option["optionId"]}
    return {"outcome": "cancelled"}


def _updated(call: Json, update: Json) -> Json:
    """A tool call with an update's fields. Its `content` is left out, as it may be large."""
    return call | {key: value for key, value in update.items() if value and key != "content"}


def _describe(call: Json) -> str:
    """A tool call in one line."""
    kind = get(call, str, "kind")
    if kind in ("read", *CHANGING_KINDS) and call.get("locations"):
        text = f"{kind} {', '.join(paths_of(call))}"
    else:
        text = command_of(call) or "a tool"
    return " ".join(text[:_LONGEST_DESCRIPTION].split())
