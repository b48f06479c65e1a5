"""Claude Code's stream-json protocol: lines in, events out. It does no I/O."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from uuid import uuid4

from teamflow.backends.claude import faults
from teamflow.backends.claude.launch import PROGRAM, RETRY_WATCHDOG
from teamflow.backends.claude.usage import ClaudeUsage
from teamflow.backends.common.json_fields import Json, first_text, get, parse_object
from teamflow.backends.contract import Activity, Spent
from teamflow.errors import AgentError, Fault

# A tool call is described by the first of these arguments that it has.
_TOOL_SUBJECTS = ("command", "file_path", "notebook_path", "pattern", "url", "query", "description")
_EDITING_TOOLS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
_LONGEST_SUBJECT = 200
_LONGEST_REASON = 500  # a refusal goes on to quote the whole prompt
_RETRIED_FOR_EVER = (429, 529)  # while the watchdog is on


@dataclass(frozen=True)
class SendLine:
    """A line that the session must send to Claude Code."""

    line: bytes


@dataclass(frozen=True)
class TurnEnded:
    """The turn that was asked for is over."""

    outcome: str | AgentError


@dataclass(frozen=True)
class Misconfigured:
    """The agent isn't set up as it was asked to be, so it must not go on."""

    error: AgentError


ClaudeEvent = Activity | Spent | SendLine | TurnEnded | Misconfigured


@dataclass
class ClaudeTurn:
    """What is known so far of the turn under way."""

    uuid: str = ""
    api_error: Json = field(default_factory=dict)
    gave_up_with: AgentError | None = None  # why the CLI was told to stop retrying
    message_id: str = ""  # of the newest message that was streamed
    streamed: str = ""  # that message's text, as the model wrote it
    text: str = ""  # and as the CLI passed it on
    cut_off: str = ""  # of the messages before it that ran into the output limit
    calls: dict[str, str] = field(default_factory=dict)  # each tool call in words, by its id
    denied: set[str] = field(default_factory=set)  # the ids of the calls reported as refused

    @property
    def was_rewritten(self) -> bool:
        """Whether a hook has replaced the newest message, as a MessageDisplay hook can."""
        streamed = self.streamed.strip()
        return streamed != "" and streamed != self.text.strip()


def _encode(message: Json) -> bytes:
    return json.dumps(message).encode() + b"\n"


class ClaudeEvents:
    """Interprets the lines of one Claude Code process, and words the lines that go to it.

    With `bounds_retries`, the process was started with its retry watchdog on. Only then does it
    tell of a wait of over a minute, but it would also retry for ever and never give the provider's
    message. So the watchdog is turned off for the rest of any call that is refused.
    """

    def __init__(
        self,
        resume: str | None,
        servers: Collection[str],
        *,
        grants_all: bool,
        bounds_retries: bool = False,
    ) -> None:
        self.session_id = resume
        self._servers = servers
        self._grants_all = grants_all
        self._bounds_retries = bounds_retries
        self._watchdog_paused = False
        self._model: str | None = None
        self._usage = ClaudeUsage(resumed=bool(resume))
        self._turn = ClaudeTurn()

    @property
    def api_failed(self) -> bool:
        return bool(self._turn.api_error or self._turn.gave_up_with)

    def begin_turn(self, prompt: str, uuid: str) -> bytes:
        """Forget the last turn, and return the line that sends this prompt."""
        self._turn = ClaudeTurn(uuid)
        message = {"role": "user", "content": prompt}
        # Without `client_composed`, @path pastes in that file and a leading / runs a command.
        return _encode({"type": "user", "uuid": uuid, "client_composed": True, "message": message})

    def interrupt(self) -> bytes:
        return self._control_request({"subtype": "interrupt"})

    def unreported_usage(self) -> Iterator[Spent]:
        """The usage of the model call that was under way when the process ended."""
        return self._usage.end_call()

    def receive(self, line: bytes) -> Iterator[ClaudeEvent]:
        text = line.decode(errors="replace")
        event = parse_object(text)
        if event is None:
            if line.strip():
                yield Activity("log", f"{text}\n")
            return
        from_subagent = bool(event.get("parent_tool_use_id"))
        match get(event, str, "type"):
            case "system":
                yield from self._on_system(event)
            case "stream_event" if not from_subagent:
                yield from self._on_stream_event(get(event, dict, "event"))
            case "assistant":
                yield from self._on_assistant(event, from_subagent)
            case "user":
                yield from self._on_tool_results(event)
            case "control_request":
                yield self._on_control_request(event)
            case "result":
                yield from self._on_result(event)

    def _control_request(self, request: Json) -> bytes:
        return _encode({"type": "control_request", "request_id": str(uuid4()), "request": request})

    def _on_system(self, event: Json) -> Iterator[ClaudeEvent]:
        match get(event, str, "subtype"):
            case "init":
                yield from self._on_init(event)
            case "permission_denied":
                yield from self._on_denial(event)
            case "api_retry":
                yield from self._on_retry(event)
            case "model_fallback" | "informational":
                if content := get(event, str, "content"):
                    yield Activity("notice", content)

    def _on_init(self, event: Json) -> Iterator[ClaudeEvent]:
        self._model = get(event, str, "model") or None
        session_id = get(event, str, "session_id")
        if session_id and session_id != self.session_id:
            self.session_id = session_id
            yield Activity("log", f"Claude Code's conversation is {session_id}.\n")
        # A wrapper may have hidden the version from the check before the run.
        readiness = PROGRAM.check_version(get(event, str, "claude_code_version"))
        if readiness.state != "ready":
            yield Misconfigured(AgentError(readiness.detail, Fault.MISSING))
        for server in get(event, list, "mcp_servers"):
            name = get(server, str, "name")
            status = get(server, str, "status")
            if name in self._servers and status in ("failed", "needs-auth"):
                problem = f"Claude Code could not connect to the MCP server '{name}' ({status})."
                yield Misconfigured(AgentError(problem))

    def _on_retry(self, event: Json) -> Iterator[ClaudeEvent]:
        if self._bounds_retries and (error := faults.of_retry(event)):
            self._turn.gave_up_with = error
            yield SendLine(self.interrupt())
            return
        yield Activity("log", f"Claude Code is trying again after: {get(event, str, 'error')}\n")
        if self._bounds_retries and get(event, int, "error_status") in _RETRIED_FOR_EVER:
            yield from self._set_watchdog(paused=True)

    def _set_watchdog(self, *, paused: bool) -> Iterator[ClaudeEvent]:
        if paused == self._watchdog_paused:
            return
        self._watchdog_paused = paused
        settings = {"env": {RETRY_WATCHDOG: "0" if paused else "1"}}
        request = {"subtype": "apply_flag_settings", "settings": settings}
        yield SendLine(self._control_request(request))

    def _on_stream_event(self, event: Json) -> Iterator[ClaudeEvent]:
        turn = self._turn
        stop_reason = get(event, str, "delta", "stop_reason")
        self._usage.update_call(get(event, dict, "usage"))
        if text := get(event, str, "delta", "text"):
            turn.streamed += text
            yield Activity("delta", text)
        elif event.get("type") == "message_start":
            turn.message_id = get(event, str, "message", "id")
            turn.streamed = ""
            turn.text = ""
            yield from self._usage.begin_call(get(event, dict, "message"))
            yield from self._set_watchdog(paused=False)
        elif stop_reason == "max_tokens":
            # Claude Code asks the model to go on, and then gives only the last piece as the result.
            turn.cut_off += turn.streamed
        elif stop_reason == "tool_use":
            turn.cut_off = ""
            yield from self._usage.end_call()

    def _on_assistant(self, event: Json, from_subagent: bool) -> Iterator[ClaudeEvent]:
        turn = self._turn
        if event.get("error"):  # Claude Code tells of an API's error as if the model had said it.
            if not from_subagent:
                turn.api_error = event
            return
        message = get(event, dict, "message")
        was_streamed = get(message, str, "id") == turn.message_id
        if not from_subagent and not was_streamed:
            turn.streamed = ""
        yield from self._usage.begin_call(message)
        for block in get(message, list, "content"):
            text = get(block, str, "text")
            if get(block, str, "type") == "tool_use":
                call = _describe(get(block, str, "name"), get(block, dict, "input"))
                turn.calls[get(block, str, "id")] = call
                yield Activity("tool", call, tool=_tool_of(call))
                if not was_streamed:
                    yield from self._usage.end_call()
            elif text and not from_subagent:
                turn.text += text
                yield Activity("message", text)

    def _on_tool_results(self, event: Json) -> Iterator[ClaudeEvent]:
        """Report calls to tools that `access` withholds, which Claude Code lists as no denial."""
        for block in get(event, list, "message", "content"):
            is_withheld = get(block, bool, "is_error") and "No such tool" in str(
                block.get("content")
            )
            call = self._turn.calls.get(get(block, str, "tool_use_id"), "")
            if is_withheld and _tool_of(call) in (*_EDITING_TOOLS, "Bash"):
                yield from self._on_denial(block)

    def _on_denial(self, denial: object) -> Iterator[ClaudeEvent]:
        """Report a refused call once, though Claude Code tells of it again in the result."""
        call_id = get(denial, str, "tool_use_id")
        if call_id and call_id in self._turn.denied:
            return
        self._turn.denied.add(call_id)
        call = self._turn.calls.get(call_id)
        if call is None:
            call = _describe(get(denial, str, "tool_name"), get(denial, dict, "tool_input"))
        yield Activity("denied", call, edit=_tool_of(call) in _EDITING_TOOLS)

    def _on_control_request(self, event: Json) -> SendLine:
        request = get(event, dict, "request")
        response: Json
        if request.get("subtype") == "can_use_tool":
            response = {"subtype": "success", "response": self._permission(request)}
        else:
            response = {"subtype": "error", "error": "Not supported."}
        response["request_id"] = event.get("request_id")
        return SendLine(_encode({"type": "control_response", "response": response}))

    def _permission(self, request: Json) -> Json:
        if self._grants_all:
            return {"behavior": "allow", "updatedInput": get(request, dict, "input")}
        return {"behavior": "deny", "message": "This teammate's access doesn't allow it."}

    def _on_result(self, result: Json) -> Iterator[ClaudeEvent]:
        yield from self._usage.end_turn(result, self._model)
        yield from self._set_watchdog(paused=False)
        for denial in get(result, list, "permission_denials"):
            yield from self._on_denial(denial)
        if self._ends_our_turn(result):
            yield TurnEnded(self._outcome(result))

    def _ends_our_turn(self, result: Json) -> bool:
        """Background work that has finished starts turns of its own, which have results too."""
        if prompts := get(result, list, "user_message_uuids"):
            return self._turn.uuid in prompts
        # An error at start-up names no prompt. Only background work has an origin.
        return not result.get("origin")

    def _outcome(self, result: Json) -> str | AgentError:
        turn = self._turn
        text = get(result, str, "result")
        if result.get("is_error") or result.get("subtype", "success") != "success":
            return turn.gave_up_with or faults.of_result(result, turn.api_error)
        # A hook of the project's or of an administrator's ends a turn as a success.
        if result.get("num_turns") == 0:
            reason = text[:_LONGEST_REASON]
            return AgentError(f"Claude Code never asked the model. {reason}".strip())
        if "hook_stopped" in get(result, str, "terminal_reason"):
            return AgentError("A hook stopped Claude Code before the model had answered.")
        if result.get("structured_output") is not None:
            return json.dumps(result["structured_output"], ensure_ascii=False)
        if result.get("stop_reason") in ("max_tokens", "model_context_window_exceeded"):
            return AgentError("Claude Code's answer was cut off at a limit.", Fault.BAD_ANSWER)
        if result.get("stop_reason") == "end_turn" and turn.was_rewritten:
            text = turn.streamed
        if not text.strip():
            return AgentError("Claude Code's answer was empty.", Fault.PASSING)
        return turn.cut_off + text


def _describe(tool: str, arguments: Json) -> str:
    """A tool call in one line, which starts with the tool's name."""
    subject = first_text(arguments, _TOOL_SUBJECTS)
    if arguments and not subject:
        subject = json.dumps(arguments, ensure_ascii=False)
    return " ".join(f"{tool} {subject[:_LONGEST_SUBJECT]}".split())


def _tool_of(description: str) -> str:
    return description.partition(" ")[0]
