"""Why a round of a loop was not good enough, in words for a person."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from teamflow.recipe.model import Group
from teamflow.recipe.templates.template import Expression
from teamflow.recipe.values import as_text
from teamflow.results import Status, TaskResult
from teamflow.scheduler.nodes import TaskNode
from teamflow.text import last_lines, shortened

_MOST_QUOTED = 3
_LAST_LINES = 12
_LONGEST_ANSWER = 2000


def objection_to(round_node: TaskNode, condition: Expression, variables: Mapping[str, Any]) -> str:
    """The loop's own `reason`, or else what the tasks that `condition` goes by had to say.

    If those were skipped, as a reviewer is while the tests fail, the cause lies with another task.
    """
    repeat = round_node.task.repeat
    if repeat and repeat.reason and (reason := repeat.reason.text(variables).strip()):
        return reason
    judges = dict(_judges(round_node, condition))
    quotes = _complaints(judges) or _answers(judges) or _complaints([round_node])
    return "\n".join(quotes[:_MOST_QUOTED])


def _judges(round_node: TaskNode, condition: Expression) -> Iterator[tuple[TaskNode, bool]]:
    """Each task of the round that the condition mentions, and whether it is for its output."""
    inner = {}
    if round_node.inner_scope and isinstance(round_node.task.work, Group):
        inner = round_node.inner_scope.nodes
    for mention in condition.mentions:
        match mention.chain:
            case ("tasks", str(name), *rest) if name in inner:
                yield inner[name], rest[:1] == ["output"]
            case ("output", str(name), *_) if name in inner:
                yield inner[name], True
            case ("output", *_):
                yield round_node, True


def _complaints(nodes: Iterable[TaskNode]) -> list[str]:
    """The verdicts, failures and exit codes of these tasks and of all that is inside them."""
    complaints = []
    for node in nodes:
        for each in node.family():
            result = each.result
            if result.verdict:
                complaints.append(f"{each.id}: {result.verdict}")
            elif each.children:
                continue
            elif each.status is Status.FAILED:
                complaints.append(f"{each.id} failed: {result.error}")
            elif result.exit_code:
                complaints.append(f"{each.id} {_describe_exit(result)}")
    return complaints


def _describe_exit(result: TaskResult) -> str:
    """Test runners differ in which stream has the failures, so this quotes the end of both."""
    streams = [as_text(result.output or ""), result.stderr or ""]
    tails = [last_lines(text, _LAST_LINES) for text in streams if text.strip()]
    if not tails:
        return f"exited with code {result.exit_code}, and printed nothing."
    return "\n".join([f"exited with code {result.exit_code}:", *tails])


def _answers(judges: Mapping[TaskNode, bool]) -> list[str]:
    return [
        f"{node.id} gave: {shortened(as_text(node.result.output), _LONGEST_ANSWER)}"
        for node, is_for_output in judges.items()
        if is_for_output and node.status is Status.COMPLETED
    ]
