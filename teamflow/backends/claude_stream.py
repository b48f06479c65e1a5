"""Claude Code's stream-json protocol: lines in, events out. It knows nothing of pipes."""

import json
import re
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from teamflow.backends.contract import Activity, Spent
from teamflow.backends.failures import fault_of_status
from teamflow.backends.fields import Json, get, parse_object
from teamflow.errors import AgentError, Fault
from teamflow.results import Usage

_OLDEST = (2, 1, 248)  # the first to know `client_composed`
_NOTICES = ("api_retry", "model_fallback", "informational")
_TOOL_SUBJECTS = ("command", "file_path", "notebook_path", "pattern", "url", "query", "description")
_LINE = 200

# Claude Code names a failure in several fields. The first of them that is listed here decides.
_FAULTS = {
    "usage_limit_reached": Fault.QUOTA,
    "billing_error": Fault.QUOTA,
    "prompt_too_long": Fault.TOO_LARGE,
    "request_too_large": Fault.TOO_LARGE,
    "authentication_failed": Fault.SIGN_IN,
    "max_output_tokens": Fault.BAD_ANSWER,
    "error_max_structured_output_retries": Fault.BAD_ANSWER,
    "rate_limit": Fault.PASSING,
    "overloaded": Fault.PASSING,
    "server_error": Fault.PASSING,
    "invalid_request": Fault.FATAL,
    "error_max_turns": Fault.FATAL,
    "error_max_budget_usd": Fault.FATAL,
}


@dataclass(frozen=True)
class Reply:
    """A line to send back."""

    line: bytes


@dataclass(frozen=True)
class Ended:
    """The turn that was asked for is over."""

    outcome: str | AgentError


@dataclass(frozen=True)
class Unfit:
    """The agent isn't set up as it was asked to be, so it must not go on."""

    error: AgentError


Event = Activity | Spent | Reply | Ended | Unfit


@dataclass
class _Turn:
    uuid: str = ""
    api_error: Json = field(default_factory=dict)
    text: str = ""  # of the message being written
    cut_off: str = ""  # of the messages before it that ran into the output limit
    calls: dict[str, str] = field(default_factory=dict)
    denied: set[str] = field(default_factory=set)


def _line(message: Json) -> bytes:
    return json.dumps(message).encode() + b"\n"


class Stream:
    def __init__(self, resume: str | None, servers: Collection[str], *, grants_all: bool) -> None:
        self.session_id = resume
        self._servers, self._grants_all = servers, grants_all
        self._model: str | None = None
        self._total_cost: float | None = None if resume else 0.0
        self._turn = _Turn()

    @property
    def api_failed(self) -> bool:
        return bool(self._turn.api_error)

    def ask(self, prompt: str, uuid: str) -> bytes:
        self._turn = _Turn(uuid)
        message = {"role": "user", "content": prompt}
        # Without `client_composed`, @path pastes in that file and a leading / runs a command.
        return _line({"type": "user", "uuid": uuid, "client_composed": True, "message": message})

    def interrupt(self) -> bytes:
        request = {"subtype": "interrupt"}
        return _line({"type": "control_request", "request_id": self._turn.uuid, "request": request})

    def receive(self, line: bytes) -> Iterator[Event]:
        event = parse_object(line.decode(errors="replace"))
        if event is None:
            if line.strip():
                yield Activity("log", line.decode(errors="replace") + "\n")
            return
        own = not event.get("parent_tool_use_id")  # not a subagent's
        match get(event, str, "type"):
            case "system":
                yield from self._system(event)
            case "stream_event" if own:
                yield from self._partial(get(event, dict, "event"))
            case "assistant":
                yield from self._assistant(event, own)
            case "control_request":
                yield self._control(event)
            case "result":
                yield from self._result(event)

    def _system(self, event: Json) -> Iterator[Event]:
        subtype = get(event, str, "subtype")
        if subtype == "init":
            self.session_id = get(event, str, "session_id") or self.session_id
            self._model = get(event, str, "model") or None
            if problem := self._unfit(event):
                yield Unfit(AgentError(problem))
        elif subtype == "permission_denied":
            yield from self._denial(event)
        elif subtype in _NOTICES:
            retry = f"Claude Code is trying again after: {get(event, str, 'error')}"
            yield Activity("notice", get(event, str, "content") or retry)

    def _unfit(self, init: Json) -> str | None:
        version = get(init, str, "claude_code_version")
        if version and tuple(map(int, re.findall(r"\d{1,9}", version))) < _OLDEST:
            return (
                f"Claude Code {version} rewrites prompts that hold @ or start with /. "
                f"Update it to {'.'.join(map(str, _OLDEST))} or later with `claude update`."
            )
        for server in get(init, list, "mcp_servers"):
            name, status = get(server, str, "name"), get(server, str, "status")
            if name in self._servers and status in ("failed", "needs-auth"):
                return f"Claude Code could not connect to the MCP server '{name}' ({status})."
        return None

    def _partial(self, event: Json) -> Iterator[Event]:
        turn, stop_reason = self._turn, get(event, str, "delta", "stop_reason")
        if text := get(event, str, "delta", "text"):
            yield Activity("delta", text)
        elif event.get("type") == "message_start":
            turn.text = ""
        elif stop_reason == "max_tokens":
            # It asks the model to go on, and then reports only the last piece as the result.
            turn.cut_off += turn.text
        elif stop_reason == "tool_use":
            turn.cut_off = ""

    def _assistant(self, event: Json, own: bool) -> Iterator[Event]:
        if event.get("error"):  # the CLI's own words, dressed as the model's
            self._turn.api_error = event if own else self._turn.api_error
            return
        for block in get(event, list, "message", "content"):
            if get(block, str, "type") == "tool_use":
                call = _describe(get(block, str, "name"), get(block, dict, "input"))
                self._turn.calls[get(block, str, "id")] = call
                yield Activity("tool", call)
            elif own and (text := get(block, str, "text")):
                self._turn.text += text
                yield Activity("message", text)

    def _denial(self, denial: object) -> Iterator[Event]:
        call_id = get(denial, str, "tool_use_id")
        if not call_id or call_id not in self._turn.denied:
            self._turn.denied.add(call_id)
            described = _describe(get(denial, str, "tool_name"), get(denial, dict, "tool_input"))
            yield Activity("denied", self._turn.calls.get(call_id, described))

    def _control(self, event: Json) -> Reply:
        response: Json = {"subtype": "error", "error": "Not supported."}
        if get(event, str, "request", "subtype") == "can_use_tool":
            granted = {"behavior": "allow", "updatedInput": get(event, dict, "request", "input")}
            refused = {"behavior": "deny", "message": "This teammate's access doesn't allow it."}
            response = {"subtype": "success", "response": granted if self._grants_all else refused}
        response["request_id"] = event.get("request_id")
        return Reply(_line({"type": "control_response", "response": response}))

    def _result(self, event: Json) -> Iterator[Event]:
        yield from self._spending(event)
        for denial in get(event, list, "permission_denials"):
            yield from self._denial(denial)
        # Finished background work starts turns of its own. An error at start-up names no prompt.
        prompts = get(event, list, "user_message_uuids")
        if self._turn.uuid in prompts if prompts else not event.get("origin"):
            yield Ended(self._outcome(event))

    def _spending(self, result: Json) -> Iterator[Spent]:
        total = get(result, float, "total_cost_usd")  # of the whole conversation
        before, self._total_cost = self._total_cost, total
        if "model_usage_since_last_result" in result:
            for model, used in get(result, dict, "model_usage_since_last_result").items():
                guessed = get(used, str, "costBasis") == "unknown"
                yield _spent(used, _BY_MODEL, model, 0 if guessed else get(used, float, "costUSD"))
        elif used := get(result, dict, "usage"):
            cost = 0 if before is None else max(total - before, 0)
            yield _spent(used, _BY_TURN, self._model, cost)

    def _outcome(self, result: Json) -> str | AgentError:
        text = get(result, str, "result")
        if result.get("is_error") or result.get("subtype", "success") != "success":
            return self._failure(result)
        if result.get("structured_output") is not None:
            return json.dumps(result["structured_output"], ensure_ascii=False)
        if result.get("stop_reason") in ("max_tokens", "model_context_window_exceeded"):
            return AgentError("Claude Code's answer was cut off at a limit.", Fault.BAD_ANSWER)
        if not text.strip():
            return AgentError("Claude Code's answer was empty.", Fault.PASSING)
        return self._turn.cut_off + text

    def _failure(self, result: Json) -> AgentError:
        api_error = self._turn.api_error
        message = (
            get(result, str, "result")
            or "; ".join(map(str, get(result, list, "errors")))
            or f"Claude Code failed ({get(result, str, 'subtype')})."
        )
        said = get(api_error, str, "api_error_params", "server_message")
        if said not in message:
            message += f" ({said})"
        if message.startswith("No conversation found"):  # no field says so
            return AgentError(message, Fault.LOST)
        names = (
            *(get(result, str, key) for key in ("terminal_reason", "api_error_type", "subtype")),
            *(get(api_error, str, key) for key in ("api_error", "error")),
        )
        status = get(result, int, "api_error_status")
        fault = next((_FAULTS[name] for name in names if name in _FAULTS), None)
        resets = get(api_error, float, "api_error_params", "rate_limit_info", "resetsAt")
        return AgentError(
            message,
            fault or (fault_of_status(status) if status else Fault.PASSING),
            max(resets - time.time(), 0) if resets else None,
        )


# Fresh input, input written to the cache, input read from it, and output.
_BY_MODEL = ("inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens", "outputTokens")
_BY_TURN = (
    *("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"),
    "output_tokens",
)


def _spent(used: object, keys: tuple[str, ...], model: str | None, cost: float) -> Spent:
    fresh, written, cached, output = (get(used, int, key) for key in keys)
    return Spent(Usage(fresh + written + cached, output, round(cost, 10) or None), model, cached)


def _describe(tool: str, arguments: Json) -> str:
    subject = next(filter(None, (get(arguments, str, key) for key in _TOOL_SUBJECTS)), "")
    if arguments and not subject:
        subject = json.dumps(arguments, ensure_ascii=False)
    return " ".join(f"{tool} {subject[:_LINE]}".split())
