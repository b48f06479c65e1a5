"""What the scripted model is asked, and what it can do about it, in no vendor's words."""

from dataclasses import dataclass, field

# What every reply claims to have used. The first includes the second.
INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 100, 40, 20


@dataclass
class Request:
    vendor: str  # claude, codex, gemini, openai or opencode
    model: str
    prompt: str  # the newest user text
    system: str
    step: int  # the model's replies since that prompt
    tool_results: list[str]  # since that prompt, oldest first
    tools: list[str]
    schema: dict | None  # asked of the API itself
    headers: dict[str, str] = field(repr=False)  # names in lower case
    body: dict = field(repr=False)
    aside: bool = False  # the CLI's own housekeeping, which the script never sees

    @property
    def text(self):
        """Every string that was sent."""
        return "\n".join(_strings(self.body))


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)


@dataclass
class Say:
    text: str
    delay: float = 0
    truncated: bool = False  # it ran into the limit on output tokens
    cut: bool = False  # the connection drops before the reply ends


@dataclass
class Write:
    path: str
    content: str


@dataclass
class Read:
    path: str


@dataclass
class Shell:
    command: str


class Call:
    """Call an MCP server's tool."""

    def __init__(self, server, tool, /, **arguments):
        self.server, self.tool, self.arguments = server, tool, arguments


class Tool:
    """Call one of a vendor's own tools, by that vendor's name for it."""

    def __init__(self, name, /, **arguments):
        self.name, self.arguments = name, arguments


@dataclass
class Refuse:
    status: int
    message: str = "refused"
    headers: dict[str, str] = field(default_factory=dict)
    quota: bool = False


class Hang:
    """Never answer."""


def steps(*script):
    """A script that takes these steps in order after each prompt. The last one repeats."""
    return lambda request: script[min(request.step, len(script) - 1)]
