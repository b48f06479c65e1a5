"""What `codex app-server`'s messages mean. No I/O."""

import re
from dataclasses import dataclass

from teamflow.backends.contract import Activity, Emit, Spent
from teamflow.backends.failures import fault_of_status
from teamflow.backends.fields import Json, get, parse_object
from teamflow.errors import AgentError, Fault
from teamflow.results import Usage

_FAULTS = {
    "contextWindowExceeded": Fault.TOO_LARGE,
    "unauthorized": Fault.SIGN_IN,
    "usageLimitExceeded": Fault.QUOTA,
    "apiKeySpendLimitExceeded": Fault.QUOTA,
    "projectSpendLimitExceeded": Fault.QUOTA,
    "organizationSpendLimitExceeded": Fault.QUOTA,
    "rateLimitExceeded": Fault.PASSING,
    "flexUnavailable": Fault.PASSING,
    "serverOverloaded": Fault.PASSING,
    "policyCapacityUnavailable": Fault.PASSING,
    "internalServerError": Fault.PASSING,
    "httpConnectionFailed": Fault.PASSING,
    "responseStreamConnectionFailed": Fault.PASSING,
    "responseStreamDisconnected": Fault.PASSING,
    "responseTooManyFailedAttempts": Fault.PASSING,
}
_COUNTS = ("inputTokens", "outputTokens", "cachedInputTokens")
_DECLINE = {"decision": "decline"}
_FAILED = re.compile(r'"exit_code":[1-9]|exited with code [1-9]')
_SANDBOX_REFUSAL = re.compile("Read-only file system|Operation not permitted|bwrap: .{1,100}")


@dataclass
class Turn:
    id: str | None = None  # once it has started
    ended: bool = False
    answer: str = ""
    error: AgentError | None = None  # before it has ended: a reason to stop it
    model_calls: int = 0


class Events:
    def __init__(self, emit: Emit, max_turns: int | None = None) -> None:
        self.thread: str | None = None
        self.model: str | None = None
        self.turn = Turn(ended=True)
        self._emit, self._max_turns = emit, max_turns
        self._totals: dict[str, list[int]] = {}

    def __call__(self, method: str, params: Json) -> Json | None:
        match method:
            case "item/commandExecution/requestApproval":
                self._emit(Activity("denied", str(params.get("command") or "a command")))
                return _DECLINE
            case "item/fileChange/requestApproval":
                return _DECLINE  # the item that ends as declined names the files
            case "mcpServer/elicitation/request":
                self._emit(Activity("denied", str(params["message"])))
                return {"action": "decline"}
            case "thread/tokenUsage/updated":
                self._count(params["threadId"], params["tokenUsage"])
            case "warning" | "configWarning":
                self._emit(Activity("log", f"{params.get('message') or params.get('summary')}\n"))
            case _ if params.get("threadId") == self.thread and not self.turn.ended:
                self._progress(method, params)
        return None

    def _progress(self, method: str, params: Json) -> None:
        match method:
            case "turn/started":
                self.turn.id = self.turn.id or params["turn"]["id"]
            case "item/agentMessage/delta":
                self._emit(Activity("delta", str(params["delta"])))
            case "item/started" if action := _action(params["item"]):
                self.turn.answer = ""  # whatever it said before more work wasn't its last word
                self._emit(Activity("tool", action))
            case "item/completed":
                self._finish(params["item"])
            case "rawResponseItem/completed":
                self._notice_refusal(params["item"].get("output") or "")
            case "model/rerouted":
                self.model = str(params["toModel"])
            case "error" if params.get("willRetry"):
                self._emit(Activity("log", f"{_message(params['error'])}\n"))
            case "turn/completed" if self.turn.id in (None, params["turn"]["id"]):
                self._end(params["turn"])

    def _finish(self, item: Json) -> None:
        if item["type"] == "agentMessage":
            self._emit(Activity("message", str(item["text"])))
            if item.get("phase") in ("final_answer", None) and item.get("delivery") != "async":
                self.turn.answer = str(item["text"])
        elif (item["type"], item.get("status")) == ("fileChange", "declined"):
            self._emit(Activity("denied", _action(item)))

    def _notice_refusal(self, output: str | list[Json]) -> None:
        """A command that the sandbox stops has no item, and no field says why it failed."""
        text = output if isinstance(output, str) else "".join(get(p, str, "text") for p in output)
        if _FAILED.search(text) and (refusal := _SANDBOX_REFUSAL.search(text)):
            line = re.split(r'\n|\\n|"output":"', text[: refusal.end()][-300:])[-1]
            self._emit(Activity("denied", line))

    def _end(self, turn: Json) -> None:
        self.turn.ended = True
        answer, self.turn.answer = self.turn.answer, ""
        if turn["status"] == "completed":
            self.turn.answer = answer
        elif self.turn.error is None:
            self.turn.error = failure(turn.get("error") or {"message": "Codex was interrupted."})

    def _count(self, thread: str, usage: Json) -> None:
        total, last = ([int(usage[part][key]) for key in _COUNTS] for part in ("total", "last"))
        before, self._totals[thread] = self._totals.get(thread), total
        # A resumed thread repeats its old total, which includes what was paid for long ago.
        if total == before or (thread == self.thread and not self.turn.id) or not self.thread:
            return
        self._emit(Spent(Usage(last[0], last[1]), self.model, last[2]))
        self.turn.model_calls += thread == self.thread
        if self._max_turns and self.turn.model_calls > self._max_turns:
            self.turn.error = AgentError(f"Codex went past max_turns ({self._max_turns}).")


def _action(item: Json) -> str:
    match item["type"]:
        case "commandExecution":
            text = item["command"]
        case "fileChange":
            text = "edit " + ", ".join(change["path"] for change in item["changes"])
        case "mcpToolCall":
            text = f"{item['server']}.{item['tool']}"
        case "webSearch" | "imageView" | "collabAgentToolCall":
            text = f"{item['type']} {item.get('query') or item.get('path') or ''}"
        case _:
            text = ""
    return " ".join(text[:1000].split())


def failure(error: Json) -> AgentError:
    message, info = _message(error), error.get("codexErrorInfo")
    name, details = next(iter(info.items())) if isinstance(info, dict) else (info, {})
    fault = _FAULTS.get(str(name), Fault.FATAL)
    if status := (details or {}).get("httpStatusCode"):
        fault = fault_of_status(status)
    elif "max_output_tokens" in message:
        message, fault = f"Codex's answer was cut short. {message}", Fault.BAD_ANSWER
    elif name == "other" and message.startswith("stream disconnected"):
        fault = Fault.PASSING
    return AgentError(message, fault)


def _message(error: Json) -> str:
    message = str(error["message"])
    # For a 400 it is the response's whole body.
    message = get(parse_object(message), str, "error", "message") or message
    return f"{message} ({details})" if (details := error.get("additionalDetails")) else message
