"""Writes a pull request's title, and teamflow's part of its description.

That part lies between two hidden lines. All else in a description is people's, and is kept.
"""

import re

from teamflow.publishing.branches.made import MadeBranch
from teamflow.reports.escaping import block, code, phrase, plain, prose
from teamflow.reports.summary import Summary, describe_cost
from teamflow.results import RunStatus, Status, TaskResult
from teamflow.task_ids import declared_name, without_rounds
from teamflow.text import last_lines, one_line, printable, shortened, without_colours

_START, _END = "<!-- teamflow:branch -->", "<!-- teamflow:end -->"
# Both are whole lines, and nothing that a model wrote is allowed to look like either.
_OUR_PART = re.compile(rf"^{_START}\r?$.*?^{_END}(?=\r?$)", re.MULTILINE | re.DOTALL)
_HIDDEN_LINE = re.compile(r"<!--(?= teamflow:)")
# GitLab looks for these in code too. The word is broken from what follows, which stays readable.
_CLOSES_AN_ISSUE = re.compile(
    r"\b(?:clos|fix|resolv|implement)(?:e|es|ed|s|ing)?"
    r"(?=:?\s+(?:issues?\s+)?\S{0,200}(?:#|GH-|/issues/|/work_items/|\[issue:)\d)",
    re.IGNORECASE,
)
_REFERENCE_IN_A_TITLE = re.compile(r"@(?=\S)|[#!](?=\d)")
_NAME_OF_A_TEST = re.compile(r"(?:^|[-_]|py|unit)tests?(?:$|[-_])", re.IGNORECASE)
_ZERO_WIDTH_SPACE = "\u200b"
_LONGEST_TITLE = 100
_LONGEST_MESSAGE = 8000
_MOST_LISTED = 10


def write_title(message: str) -> str:
    """From a commit's message. A forge finds mentions in a title too."""
    subject = printable(one_line(message.strip().partition("\n")[0], _LONGEST_TITLE))
    return _REFERENCE_IN_A_TITLE.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", _disarmed(subject))


def write_part(
    message: str, branch: MadeBranch, summary: Summary, *, links: list[str], has_moved: bool
) -> str:
    """`links` are whole lines of ours, such as "Closes #12". The rest can only be shown."""
    body = message.strip().partition("\n")[2].strip()
    warnings = _warnings(summary)
    if has_moved:
        warnings.append(f"The branch has changed since the run made {branch.commit[:8]}.")
    parts = [
        prose(shortened(body, _LONGEST_MESSAGE)),
        *(f"> {warning}" for warning in warnings),
        *_test_results(branch.commands),
        _credit(summary),
    ]
    shown = _disarmed("\n\n".join(filter(None, parts)))
    return "\n\n".join([_START, *links, shown, _END])


def with_our_part(description: str, part: str) -> str:
    """A description that is there already, with this part in place of any earlier one."""
    found = _OUR_PART.search(description)
    if not found:
        return f"{part}\n\n{description}".rstrip()
    if found[0].replace("\r", "") == part:  # A browser saves its own line ends.
        return description
    return description[: found.start()] + part + description[found.end() :]


def _disarmed(text: str) -> str:
    for pattern in (_CLOSES_AN_ISSUE, _HIDDEN_LINE):
        text = pattern.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)
    return text


def _warnings(summary: Summary) -> list[str]:
    warnings = [phrase(caveat) for caveat in summary.caveats[:_MOST_LISTED]]
    if summary.status is RunStatus.PASSED:
        return warnings
    reasons = " ".join(phrase(reason) for reason in summary.reasons[:_MOST_LISTED])
    return [f"**The run didn't pass: its status is {summary.status}.** {reasons}", *warnings]


def _test_results(commands: list[TaskResult]) -> list[str]:
    """Other commands are left out, since what they print may not be meant for the public."""
    tests = [task for task in commands if _NAME_OF_A_TEST.search(declared_name(task.id))]
    if not tests:
        return ["### Tests", "The run has no task named `test`, so no result is known."]
    tests.sort(key=_has_passed)
    parts = ["### Tests"]
    for task in tests[:_MOST_LISTED]:
        parts.append(f"{code(without_rounds(task.id))} {_result_of(task)}.")
        if isinstance(task.output, str) and (printed := task.output or task.stderr):
            parts.append(block(last_lines(without_colours(printed), 10)))
    if more := len(tests[_MOST_LISTED:]):
        parts.append(f"There are {more:,} more.")
    return parts


def _has_passed(task: TaskResult) -> bool:
    return task.status is Status.COMPLETED and not task.exit_code


def _result_of(task: TaskResult) -> str:
    if task.mocked:
        return "was mocked"
    if _has_passed(task):
        return "passed"
    if task.exit_code:
        return f"**failed** with exit code {task.exit_code}"
    return f"**gave no result**: its status is {task.status}"


def _credit(summary: Summary) -> str:
    team = [
        f"{plain(teammate.name)} on {plain(', '.join(teammate.backends))}"
        for teammate in summary.team[:_MOST_LISTED]
        if teammate.backends
    ]
    credit = f"Made by teamflow with the recipe {code(summary.name)}, in run {code(summary.id)}."
    if team:
        credit += f" Agents: {'; '.join(team)}."
    return f"{credit} Cost: {describe_cost(summary.usage)}, {summary.usage.tokens:,} tokens."
