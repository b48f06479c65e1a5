"""What `codex app-server`'s messages mean. It does no I/O."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from teamflow.backends.codex import faults
from teamflow.backends.common.http_faults import LONGEST_WAIT_IN_TURN
from teamflow.backends.common.json_fields import Json, get
from teamflow.backends.contract import Activity, Emit, Spent
from teamflow.errors import AgentError, Fault
from teamflow.results import Usage

_DECLINE = {"decision": "decline"}
_FAILED_COMMAND = re.compile(r'"exit_code":[1-9]|exited with code [1-9]')
_SANDBOX_REFUSAL = re.compile("Read-only file system|Operation not permitted|bwrap: .{1,100}")
_PATCH_REFUSAL = re.compile(r"^(Script error:\s*)?patch rejected: .{1,200}", re.MULTILINE)
_START_OF_LINE = re.compile(r'\n|\\n|"output":"')  # in plain output, or in output inside JSON
_LONGEST_LOG_LINE = 2000
_LONGEST_DESCRIPTION = 1000


@dataclass
class CodexTurn:
    """What is known so far of the turn under way."""

    id: str | None = None  # once it has started
    ended: bool = False
    answer: str = ""
    error: AgentError | None = None  # before it has ended: a reason to stop it
    model_calls: int = 0
    retrying: AgentError | None = None  # the failure of a call that Codex is about to try again
    retry_after: float | None = None  # the wait that the API last asked for in that call
    # By item, the paths that a change of files names. Its request for approval has none.
    changing: dict[str, list[str]] = field(default_factory=dict)


class CodexEvents:
    """Reads Codex's messages into the current `CodexTurn`, and answers its requests."""

    def __init__(
        self,
        emit: Emit,
        max_turns: int | None = None,
        may_change: Callable[[list[str]], bool] = lambda paths: False,
    ) -> None:
        self.thread_id: str | None = None
        self.model: str | None = None
        self.turn = CodexTurn(ended=True)
        self._emit = emit
        self._max_turns = max_turns
        self._may_change = may_change
        self._totals: dict[str, Spent] = {}  # by thread, since each sub-agent has its own
        self._rate_limits: Json = {}
        self._partial_log_line = ""

    def read_log(self, text: str) -> None:
        """Take a piece of Codex's stderr, the only place where it says how long it will wait.

        The line may arrive before or after the message that announces the retry.
        """
        text = self._partial_log_line[-_LONGEST_LOG_LINE:] + text
        *lines, self._partial_log_line = text.split("\n")
        for line in lines:
            seconds = faults.logged_wait(line)
            if seconds is not None:
                # Codex's own pauses are fractions of a second, and round to no wait.
                self.turn.retry_after = round(seconds) or None
                self._stop_if_wait_is_long()

    def receive(self, method: str, params: Json) -> Json | None:
        """The connection's `Listener`. It grants nothing but changes that `may_change` allows."""
        match method:
            case "item/commandExecution/requestApproval":
                self._emit(Activity("denied", str(params.get("command") or "a command")))
                return _DECLINE
            case "item/fileChange/requestApproval":
                if self._may_change(self.turn.changing.get(get(params, str, "itemId"), [])):
                    return {"decision": "accept"}
                return _DECLINE  # It is reported when its item ends, which names the files.
            case "mcpServer/elicitation/request":
                self._emit(Activity("denied", str(params["message"])))
                return {"action": "decline"}
            case "thread/tokenUsage/updated":
                self._on_usage(params["threadId"], params["tokenUsage"])
            case "account/rateLimits/updated":
                self._rate_limits = get(params, dict, "rateLimits")
            case "warning" | "configWarning":
                self._emit(Activity("log", f"{params.get('message') or params.get('summary')}\n"))
            case _ if params.get("threadId") == self.thread_id and not self.turn.ended:
                self._on_progress(method, params)
        return None

    def _on_progress(self, method: str, params: Json) -> None:
        match method:
            case "turn/started":
                self.turn.id = self.turn.id or params["turn"]["id"]
            case "item/agentMessage/delta":
                self._emit(Activity("delta", str(params["delta"])))
            case "item/started":
                self._on_item_started(params["item"])
            case "item/completed":
                self._on_item_completed(params["item"])
            case "rawResponseItem/completed":
                self._on_tool_output(params["item"].get("output") or "")
            case "model/rerouted":
                self.model = str(params["toModel"])
            case "error" if params.get("willRetry"):
                self._on_retry(faults.of_error(params["error"]))
            case "turn/completed" if self.turn.id in (None, params["turn"]["id"]):
                self._on_turn_completed(params["turn"])

    def _on_retry(self, error: AgentError) -> None:
        self._emit(Activity("log", f"{error}\n"))
        self.turn.answer = ""
        self.turn.retrying = error
        if (
            error.fault is not Fault.PASSING
        ):  # Codex would pay again for an answer that is too long.
            self.turn.error = self.turn.error or error
        self._stop_if_wait_is_long()

    def _stop_if_wait_is_long(self) -> None:
        turn = self.turn
        if turn.ended or turn.error or not turn.retrying:
            return
        if turn.retry_after and turn.retry_after > LONGEST_WAIT_IN_TURN:
            turn.error = turn.retrying
            turn.error.retry_after = turn.retry_after

    def _on_item_started(self, item: Json) -> None:
        if item["type"] == "fileChange":
            self.turn.changing[get(item, str, "id")] = _paths_changed(item)
        if call := _describe(item):
            self.turn.answer = ""  # What it says before a call is not its answer.
            self._emit(Activity("tool", call, tool=_tool_of(item)))

    def _on_item_completed(self, item: Json) -> None:
        if item["type"] == "agentMessage":
            text = str(item["text"])
            self._emit(Activity("message", text))
            if item.get("phase") in ("final_answer", None) and item.get("delivery") != "async":
                self.turn.answer = text
        elif item["type"] == "fileChange" and item.get("status") == "declined":
            self._emit(Activity("denied", _describe(item), edit=True))

    def _on_tool_output(self, output: str | list[Json]) -> None:
        """Report a refusal by the sandbox. It has no item, so only the output's words tell."""
        if not isinstance(output, str):
            output = "".join(get(part, str, "text") for part in output)
        if line := _sandbox_refusal(output):
            self._emit(Activity("denied", line))
        elif refusal := _PATCH_REFUSAL.search(output[:500]):
            self._emit(Activity("denied", refusal[0], edit=True))

    def _on_turn_completed(self, report: Json) -> None:
        self.turn.ended = True
        if report.get("status") == "completed":
            return
        self.turn.answer = ""
        if self.turn.error:
            return
        error = faults.of_error(report.get("error") or {"message": "Codex was interrupted."})
        if error.fault is Fault.QUOTA:
            error.retry_after = faults.seconds_until_reset(self._rate_limits, str(error))
        elif error.outage:
            error.retry_after = self.turn.retry_after
        self.turn.error = error

    def _on_usage(self, thread_id: str, usage: Json) -> None:
        """Report the last model call, if the thread's total shows that there has been a new one."""
        total = _spent(usage["total"], model=None)
        last_call = _spent(usage["last"], self.model)
        is_repeated = total == self._totals.get(thread_id)
        self._totals[thread_id] = total
        is_our_thread = thread_id == self.thread_id
        # Before its turn starts, a resumed thread tells its old total, which was paid for long ago.
        is_old = not self.thread_id or (is_our_thread and not self.turn.id)
        if is_repeated or is_old:
            return
        self._emit(last_call)
        self.turn.retrying = None
        self.turn.retry_after = None
        if is_our_thread:
            self.turn.model_calls += 1
        if self._max_turns and self.turn.model_calls > self._max_turns:
            self.turn.error = AgentError(f"Codex went past max_turns ({self._max_turns}).")


def _spent(counts: Json, model: str | None) -> Spent:
    usage = Usage(int(counts["inputTokens"]), int(counts["outputTokens"]))
    return Spent(usage, model, int(counts["cachedInputTokens"]))


def _sandbox_refusal(output: str) -> str | None:
    """The line of a failed command's output that shows that the sandbox stopped it."""
    if not _FAILED_COMMAND.search(output):
        return None
    refusal = _SANDBOX_REFUSAL.search(output)
    if not refusal:
        return None
    leading_up = output[: refusal.end()][-300:]
    return _START_OF_LINE.split(leading_up)[-1]


def _paths_changed(item: Json) -> list[str]:
    paths = []
    for change in get(item, list, "changes"):
        paths.append(get(change, str, "path"))
        if moved_to := get(change, str, "kind", "move_path"):
            paths.append(moved_to)
    return paths


def _tool_of(item: Json) -> str:
    if item["type"] == "mcpToolCall":
        return _describe(item)
    return str(item["type"])


def _describe(item: Json) -> str:
    """A tool call in one line. It is empty for an item that is no tool call."""
    match item["type"]:
        case "commandExecution":
            text = item["command"]
        case "fileChange":
            text = "edit " + ", ".join(change["path"] for change in item["changes"])
        case "mcpToolCall":
            text = f"{item['server']}.{item['tool']}"
        case "webSearch" | "imageView" | "collabAgentToolCall":
            subject = item.get("query") or item.get("path") or ""
            text = f"{item['type']} {subject}"
        case _:
            return ""
    return " ".join(text[:_LONGEST_DESCRIPTION].split())
