"""Where Gemini CLI's ACP differs from other agents', and what it leaves unsaid."""

import re

from teamflow.backends.acp_events import Events, Turn
from teamflow.backends.contract import Activity, Brief, Emit, Spent
from teamflow.backends.fields import Json, get, parse_object
from teamflow.backends.jsonrpc import RpcError
from teamflow.errors import AgentError, Fault
from teamflow.results import Usage

_RETRY = re.compile(r"\[Retry \d+/\d+\] (.*)\. Retrying in (\d+)s\.\.\.", re.DOTALL)
_NO_SERVER = re.compile(
    r"Error during discovery for MCP server '(.+?)': (.{0,300}?)(?: \w*Error:|\n)"
)
_CHANGING_TOOLS = {"write_file": "write", "replace": "write", "run_shell_command": "allow"}


class GeminiEvents(Events):
    def __init__(self, brief: Brief, emit: Emit) -> None:
        super().__init__("Gemini CLI", brief, emit)
        self.recording = brief.scratch / "gemini-replies.jsonl"
        self.debug_log = brief.scratch / "gemini-debug.log"
        self.recording.unlink(missing_ok=True)
        self.debug_log.unlink(missing_ok=True)
        self._unfit: AgentError | None = None
        self._finish: str | None = None

    def update(self, turn: Turn, update: Json) -> None:
        text = get(update, str, "content", "text")
        if update["sessionUpdate"] != "available_commands_update":
            turn.error = turn.error or self._missing_server()
        if update["sessionUpdate"] == "agent_thought_chunk":
            turn.error = turn.error or self._retry(update, text)
        elif update.get("status") == "failed" and (reason := _refusal(update)):
            self.emit(Activity("denied", reason))
        elif not text.startswith("[MODE_UPDATE] "):
            super().update(turn, update)
        if self.brief.max_turns and len(turn.context_sizes) > self.brief.max_turns:
            turn.error = AgentError(f"Gemini CLI went past max_turns ({self.brief.max_turns}).")

    def _missing_server(self) -> AgentError | None:
        """It goes on without a server that fails. All have been tried by the first reply."""
        if self.brief.mcp and self.debug_log.exists():
            log = self.debug_log.read_text(encoding="utf-8", errors="replace")
            self.debug_log.unlink()
            for name, reason in _NO_SERVER.findall(log):
                if name in self.brief.mcp:
                    message = f"Gemini CLI could not connect to the MCP server '{name}': {reason}"
                    self._unfit = AgentError(message)
        return self._unfit

    def _retry(self, update: Json, text: str) -> AgentError | None:
        """Its own retries take minutes and only a settings file limits them, so stop the first."""
        if announced := _RETRY.fullmatch(text):
            message = _providers(announced[1])
            if re.fullmatch("[A-Z_]+", message):
                message = f"Gemini CLI got no answer from its API ({message})."
            hinted = re.search(r"[Rr]etry (?:in|after) ([\d.]+?)\.?s", announced[1])
            return AgentError(message, Fault.PASSING, float(hinted[1]) if hinted else None)
        if get(update, bool, "_meta", "retry"):
            return AgentError("Gemini CLI's answer was empty or broke off.", Fault.PASSING)
        return None

    def spent(self, turn: Turn, result: Json) -> list[Spent]:
        self._read_recording()
        given, cached, output, thought = (
            get(result, int, "usage", f"{kind}Tokens")
            for kind in ("input", "cachedRead", "output", "thought")
        )
        models = get(result, list, "_meta", "quota", "model_usage")
        # Only a turn's first call is listed under the model that `auto` chose.
        names = (get(use, str, "model") for use in models)
        self.model = next((name for name in names if not name.startswith("auto")), self.model)
        # A turn that failed has no usage, but each call's size was announced, nearly all input.
        usage = Usage(given or sum(turn.context_sizes), output + thought)
        return [Spent(usage, self.model, cached)] if usage.tokens else []

    def answer(self, turn: Turn, result: Json) -> str:
        text = super().answer(turn, result)
        if self._finish not in (None, "STOP"):
            reason = self._finish or "no finish reason"
            raise AgentError(f"Gemini CLI's answer was cut short ({reason}).", Fault.BAD_ANSWER)
        return text

    def failure(self, error: RpcError) -> AgentError:
        failure = super().failure(error)
        fault = failure.fault
        if error.code == 429:  # it would have announced a retry for a passing limit
            fault = Fault.QUOTA
        elif "API_KEY_INVALID" in str(error):  # Google sends this as a 400
            fault = Fault.SIGN_IN
        elif error.code == 400 and "exceeds the maximum number of tokens" in str(error):
            fault = Fault.TOO_LARGE
        return AgentError(_providers(str(failure)), fault)

    def _read_recording(self) -> None:
        """Over ACP, a truncated answer and a call to a withheld tool both pass in silence."""
        self._finish = None
        if not self.recording.exists():
            return
        with self.recording.open("rb") as recording:
            for line in recording:
                if chunks := get(parse_object(line), list, "response"):
                    self._read_reply(
                        [c for chunk in chunks for c in get(chunk, list, "candidates")]
                    )
        self.recording.unlink()

    def _read_reply(self, candidates: list[Json]) -> None:
        self._finish = ""
        for candidate in candidates:
            self._finish = get(candidate, str, "finishReason") or self._finish
            for part in get(candidate, list, "content", "parts"):
                tool = get(part, str, "functionCall", "name")
                if tool in _CHANGING_TOOLS and tool not in offered_tools(self.brief):
                    given = get(part, dict, "functionCall", "args")
                    target = get(given, str, "command") or get(given, str, "file_path")
                    self.emit(Activity("denied", " ".join(f"{tool} {target[:1000]}".split())))


def offered_tools(brief: Brief) -> list[str]:
    """Of those that can change something. Each call is still put to `permits`."""
    has = {"write": brief.access != "read", "allow": brief.access == "full" or bool(brief.allow)}
    return [tool for tool, needs in _CHANGING_TOOLS.items() if has[needs]]


def _refusal(update: Json) -> str | None:
    """Why the CLI refused a call without asking."""
    reason = "".join(get(part, str, "content", "text") for part in get(update, list, "content"))
    found = re.match(r".*?(denied by policy|outside the allowed workspace)", reason)
    return found[0] if found else None


def _providers(message: str) -> str:
    """The provider's own words, out of the response body that may be wrapped around them."""
    while inner := get(parse_object(message), str, "error", "message"):
        message = inner
    return message
