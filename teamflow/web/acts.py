"""Carries out what a person asks on the page, and says what came of it."""

from typing import Any

from teamflow.errors import TeamflowError
from teamflow.reports.run_address import resume_command
from teamflow.results import RunStatus
from teamflow.store.runs import requests, stepping_in
from teamflow.store.runs.layout import Store
from teamflow.store.runs.reader import StoredRun
from teamflow.teammates import USER
from teamflow.text import one_line
from teamflow.web.reviewed_checkout import ReviewedCheckout

NOT_UNDERSTOOD = "That is not something that the dashboard can do."


def carry_out(asked: dict[str, Any], run: StoredRun, store: Store) -> dict[str, str]:
    """The reply has what to tell the person as `said`, and any run that was started as `run`."""
    match asked:
        case {"do": "approve", "task": str(task)}:
            said = f"Approved {_answer(run, task, True, asked)}.{_if_stopped(run)}"
        case {"do": "reject", "task": str(task)}:
            said = f"Rejected {_answer(run, task, False, asked)}.{_if_stopped(run)}"
        case {"do": "answer", "task": str(task), "value": str(value)}:
            asker = _answer(run, task, value, asked)
            said = f"Answered {asker} with “{one_line(value, 60)}”.{_if_stopped(run)}"
        case {"do": "send", "to": str(teammate), "text": str(text)}:
            requests.send(run, teammate, text, asked.get("urgent") is True)
            said = f"Sent to {teammate}.{_if_stopped(run)}"
        case {"do": "steer", "task": str(task), "text": str(text)}:
            steered = stepping_in.interrupt(run, task, text)
            said = f"Steered {steered.id}." if steered else "Its turn had ended, so that is mail."
        case {"do": "cancel", "task": str(task)}:
            said = f"Cancelled {stepping_in.cancel(run, task).id}."
        case {"do": "retry", "task": str(task)}:
            said = f"Trying {stepping_in.retry(run, task).id} again."
        case {"do": "stop", "force": bool(force)}:
            requests.stop(run, force)
            said = "Stopping now." if force else "Stopping once the turns under way finish."
        case {"do": "read", "messages": list(ids)}:
            requests.team_of(run).inbox(USER).mark_read(map(str, ids))
            said = "Marked as read."
        case {"do": "dismiss", "finding": str(finding), "reason": str(reason)}:
            said = ReviewedCheckout(run).dismiss(finding, reason)
        case {"do": "fix", "finding": str(finding)}:
            started = ReviewedCheckout(run).start_fix(finding, store)
            return {"said": f"Started to fix {finding}.", "run": started}
        case _:
            raise TeamflowError(NOT_UNDERSTOOD)
    return {"said": said}


def _answer(run: StoredRun, task: str, given: bool | str, asked: dict[str, Any]) -> str:
    """Return the id of the task whose question was answered."""
    comment = str(asked.get("comment") or "")
    return requests.answer(run, task, given, comment, shown=asked.get("fingerprint")).id


def _if_stopped(run: StoredRun) -> str:
    if run.status is RunStatus.RUNNING:
        return ""
    return f" It waits for `{resume_command(run)}`."
