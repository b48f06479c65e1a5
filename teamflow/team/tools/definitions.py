"""The team tools as a model sees them, and the checks that a call of one must pass."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from teamflow.errors import TeamflowError, suggest
from teamflow.team.tools.handlers import TeamTools
from teamflow.text import one_line


@dataclass(frozen=True)
class Tool:
    """A team tool. The method of `TeamTools` that has its name carries it out."""

    can: str  # what a teammate's `can` must hold
    description: str
    parameters: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    defaults: Mapping[str, Any] = field(default_factory=dict)  # of the optional parameters

    @property
    def schema(self) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": self.parameters,
            "required": [name for name in self.parameters if name not in self.defaults],
            "additionalProperties": False,
        }


def _string(description: str) -> dict[str, str]:
    return {"type": "string", "description": description}


_MESSAGE = _string("The whole message. Its reader sees nothing else of your conversation.")
TOOLS = {
    "send_message": Tool(
        "message",
        "Send a message to one teammate, who is woken to read it or, if busy, reads it next. "
        "This returns at once, with no reply. If you need one, ask for it and end your turn: you "
        "are woken when mail comes. Every message costs its reader a turn, so send none only to "
        "thank, acknowledge or say that you are done.",
        {
            "to": _string('A teammate\'s name, or "user" for the person in charge.'),
            "text": _MESSAGE,
        },
    ),
    "broadcast": Tool(
        "message",
        "Send the same message to every other teammate. It costs each of them a turn, so keep it "
        "for what changes everybody's work, and otherwise use send_message.",
        {"text": _MESSAGE},
    ),
    "list_tasks": Tool(
        "message",
        "List the team's tasks with their status and owner, to see who is doing what. Don't call "
        "it to wait for a change: end your turn instead, and you are woken when there is news.",
    ),
    "add_task": Tool(
        "delegate",
        "Give a teammate a task. This returns at once with the task's id, and the task starts "
        "when all that it needs has completed and the teammate is free. Add every task that you "
        "can foresee, then end your turn: you are woken with each one's answer or failure. "
        "Don't wait, poll or do the same work yourself meanwhile.",
        {
            "teammate": _string("Who does it."),
            "prompt": _string(
                "The whole task: the goal, the files concerned, any constraints, and what to "
                "answer with. The teammate sees nothing of your conversation."
            ),
            "name": _string("A short new name of letters, digits, - and _, for use in `needs`."),
            "needs": {
                "type": "array",
                "items": {"type": "string"},
                "description": "Ids of existing tasks that must complete first. Never your own.",
            },
            "worktree": {
                "type": "boolean",
                "description": "Work in a private copy of the repository. The changes come back "
                "as a patch, and reach the shared files only if you call apply_task_patch.",
            },
        },
        {"name": None, "needs": [], "worktree": False},
    ),
    "apply_task_patch": Tool(
        "delegate",
        "Apply the patch of a task that you added with `worktree`, to the files that you work in. "
        "It becomes a task of its own: end your turn, and you are woken with how it went. "
        "A patch that nobody applies is left out.",
        {"task": _string("The id of the task whose patch it is.")},
    ),
    "ask_user": Tool(
        "ask",
        "Ask the person you work for a question that only they can answer. This returns at once, "
        "with no answer: end your turn, and your work goes on when they have answered, with your "
        "files as you left them. That may take hours, so first find out what you can yourself, "
        "and ask all that you need to know in one go.",
        {
            "question": _string(
                "The whole question, with any options and the one that you would choose. The "
                "person sees nothing else of your conversation."
            )
        },
    ),
}


def tools_for(can: frozenset[str]) -> dict[str, Tool]:
    return {name: tool for name, tool in TOOLS.items() if tool.can in can}


@dataclass(frozen=True)
class ToolCaller:
    """A conversation that may call team tools, and which of them it may call."""

    tools: TeamTools
    can: frozenset[str]

    def call(self, name: str, arguments: Mapping[str, Any]) -> str:
        """Return the tool's reply, or raise a `TeamflowError` that tells the model why not."""
        tool = self._allowed_tool(name)
        given = _without_blank_options(arguments, tool)
        mistakes = _mistakes_in(given, tool)
        if mistakes:
            raise TeamflowError(f"Bad arguments for {name}: {'; '.join(mistakes)}.")
        handler = getattr(self.tools, name)
        reply: str = handler(**{**tool.defaults, **given})
        return reply

    def _allowed_tool(self, name: str) -> Tool:
        allowed = tools_for(self.can)
        if name not in TOOLS:
            raise TeamflowError(f"There is no tool '{one_line(name)}'. {suggest(name, allowed)}")
        if name not in allowed:
            raise TeamflowError(
                f"You may not use {name}: it needs `can: {TOOLS[name].can}`. "
                f"Your team tools: {', '.join(allowed) or 'none'}."
            )
        return allowed[name]


def _without_blank_options(arguments: Mapping[str, Any], tool: Tool) -> dict[str, Any]:
    """Models fill in an optional argument that they don't need with null or an empty string."""
    given = dict(arguments)
    for name in tool.defaults:
        if given.get(name) in (None, ""):
            given.pop(name, None)
    return given


def _mistakes_in(arguments: dict[str, Any], tool: Tool) -> list[str]:
    from jsonschema import Draft202012Validator

    mistakes = []
    for error in Draft202012Validator(tool.schema).iter_errors(arguments):
        where = "".join(f"{part}: " for part in error.path)
        mistakes.append(one_line(where + error.message))
    for name, value in arguments.items():
        if isinstance(value, str) and not value.strip():
            mistakes.append(f"{name} is empty")
    return mistakes
