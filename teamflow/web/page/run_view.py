"""What the page shows of a run: its tasks, graph, findings, events and inboxes."""

from __future__ import annotations

from collections import deque
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from teamflow.errors import TeamflowError
from teamflow.reports.findings import closed_in_one_line, in_one_line
from teamflow.reports.graph.layout import lay_out
from teamflow.reports.graph.model import Nodes, nodes_of_run
from teamflow.reports.reasons import Reason, reasons_of
from teamflow.reports.run_address import resume_command
from teamflow.reports.summary import summarise
from teamflow.results import Status, TaskResult
from teamflow.store.files import StoreError
from teamflow.store.runs.events import (
    ActivitySeen,
    MailSeen,
    NoticeGiven,
    RunEvent,
    RunStarted,
    StoredEvents,
    TaskChanged,
)
from teamflow.store.runs.reader import StoredRun
from teamflow.store.runs.verdicts import InnerVerdicts
from teamflow.text import one_line
from teamflow.web.page.mail_view import inboxes_of
from teamflow.web.page.question_view import QuestionsView
from teamflow.web.page.task_view import as_clipped_text, clipped
from teamflow.web.page.time_view import cost_tables, critical_steps, spans_of

if TYPE_CHECKING:
    from teamflow.web.reviewed_checkout import ReviewedCheckout

_MOST_TASKS_DRAWN = 5000
_MOST_EVENTS = 80
_MOST_NOTICES = 200
_TASK_FIELDS = (
    *("id", "kind", "status", "parent", "needs", "description", "uses", "teammate", "backend"),
    *("attempts", "cached", "kept", "mocked", "started", "question", "verdict", "item"),
)


class RunView:
    """One run as data for the page. It remembers what it has sent, and sends only changes."""

    def __init__(self, run: StoredRun, checkout: ReviewedCheckout | None = None) -> None:
        self.run = run
        self._checkout = checkout  # A report has none.
        self._questions = QuestionsView(run)
        self._resume_command = resume_command(run)
        self._events = StoredEvents(run.folder)
        self._verdicts = InnerVerdicts()
        self._recent_events: deque[dict[str, Any]] = deque(maxlen=_MOST_EVENTS)
        self._doing: dict[str, str] = {}  # The latest activity of each task.
        self._graph: dict[str, Any] | None = None
        self._shape_of_graph: object = None
        self._fields_sent: dict[str, Any] = {}
        self._tasks_sent: dict[str, dict[str, Any]] = {}
        self._spans_sent: dict[int, dict[str, Any]] = {}

    def changes(self) -> dict[str, Any]:
        """The fields and the tasks that differ from the last call's. The first call gives all."""
        for event in self._events.read_new():
            self._note_event(self._verdicts.as_shown(event))
        fields = self._run_fields()
        tasks = {task.id: self._task_fields(task) for task in self.run.tasks.values()}
        spans = spans_of(self.run)

        changes = _changed(fields, self._fields_sent)
        if changed_tasks := _changed(tasks, self._tasks_sent):
            changes["tasks"] = list(changed_tasks.values())
        if changed_spans := _changed(spans, self._spans_sent):
            changes["spans"] = list(changed_spans.values())
        self._spans_sent = spans
        self._fields_sent = fields
        self._tasks_sent = tasks
        return changes

    def _note_event(self, event: RunEvent) -> None:
        match event:
            case RunStarted():
                self._doing.clear()
            case TaskChanged(task):
                self._doing.pop(task.id, None)
                if task.status is not Status.PENDING:
                    self._add_recent(
                        event, task.id, task.shown_status, task.error or task.verdict or ""
                    )
                elif task.error:
                    kind = "retry" if task.attempts else "notice"  # A round may be held back.
                    self._add_recent(event, task.id, kind, task.error)
            case ActivitySeen():
                self._doing[event.task] = one_line(event.text)
                self._add_recent(event, event.task, event.kind, event.text)
            case NoticeGiven():
                self._add_recent(event, event.task, "notice", event.text)
            case MailSeen(sender, to, text):
                self._add_recent(event, None, "mail", f"{sender} → {to}: {text}")

    def _add_recent(self, event: RunEvent, task: str | None, kind: str, text: str) -> None:
        line = one_line(text, 300)
        self._recent_events.append({"time": event.time, "task": task, "kind": kind, "text": line})

    def _run_fields(self) -> dict[str, Any]:
        run = self.run
        damage = list(run.damage)  # Reading the review and the inboxes may add to it.
        inputs = [(name, as_clipped_text(value, 2000)) for name, value in run.header.inputs.items()]
        steps = critical_steps(run)
        return {
            **run_heading(run),
            "description": run.header.description,
            "inputs": inputs,
            "output": as_clipped_text(run.outcome.output),
            "reasons": run.outcome.reasons,
            "why_not": [_reason_fields(reason) for reason in reasons_of(run)],
            "resume": self._resume_command,
            "gaps": run.outcome.gaps,
            "notices": run.notices[-_MOST_NOTICES:],
            **self._review_fields(damage),
            "order": list(run.tasks),
            "graph": self._laid_out(nodes_of_run(run), steps),
            "critical_path": steps,
            "costs": cost_tables(run),
            "feed": list(self._recent_events),
            "questions": self._questions.read(),
            "inboxes": inboxes_of(run, damage),
            "damage": damage,
        }

    def _task_fields(self, task: TaskResult) -> dict[str, Any]:
        """A task without its empty fields, which in a big run are most of them."""
        fields = {name: getattr(task, name) for name in _TASK_FIELDS}
        if (shown := self.run.shown_status(task)) != task.status:
            fields["reads_as"] = shown
        if task.status is not Status.WAITING:
            fields["why"] = clipped(self.run.why(task) or "", 4000)
        if task.status is Status.RUNNING:
            fields["doing"] = self._doing.get(task.id)
        if task.usage.tokens or task.usage.cost_usd:
            fields["usage"] = asdict(task.usage)
        fields = {name: value for name, value in fields.items() if value}

        # For these two, zero is worth showing.
        if task.seconds is not None:
            fields["seconds"] = task.seconds
        if task.exit_code is not None:
            fields["exit_code"] = task.exit_code
        return fields

    def _review_fields(self, damage: list[str]) -> dict[str, Any]:
        try:
            summary = summarise(self.run)
        except StoreError as error:
            damage.append(str(error))
            return {"findings": self.run.outcome.findings, "review": None}
        review = summary.review
        if review is None:
            return {"findings": [], "review": None}
        about = {
            "complete": summary.is_complete_review,
            "verification": review.has_verification,
            "account": summary.describe_work(most_listed=0),
            "doubtful": [f"{each.severity} · {in_one_line(each)}" for each in review.doubtful],
            "dismissed": list(map(closed_in_one_line, review.dismissed)),
            "fixed": list(map(closed_in_one_line, review.fixed)),
            "rejected": [in_one_line(finding) for finding in review.rejected],
            "dropped": [in_one_line(finding) for finding in review.dropped],
            "dismissed_since": self._dismissed_since(damage) if review.followed else None,
        }
        return {"findings": review.records, "review": about}

    def _dismissed_since(self, damage: list[str]) -> dict[str, str] | None:
        """The reason for each finding that the checkout now rules out. None if it isn't here."""
        if self._checkout is None or not self._checkout.is_here:
            return None
        try:
            return self._checkout.dismissed()
        except TeamflowError as error:
            damage.append(str(error))
            return {}

    def _laid_out(self, nodes: Nodes, steps: list[dict[str, Any]]) -> dict[str, Any] | None:
        """The graph's layout, which is worked out again only when its shape changes."""
        if len(nodes) > _MOST_TASKS_DRAWN:
            return None
        path = list(dict.fromkeys(step["task"] for step in steps if step["task"] in nodes))
        shape = path, [(node.id, node.parent, node.needs) for node in nodes.values()]
        if shape == self._shape_of_graph:
            return self._graph

        layout = lay_out(nodes, path)
        self._shape_of_graph = shape
        self._graph = {
            "width": layout.width,
            "height": layout.height,
            "boxes": list(layout.boxes.items()),
            "arrows": layout.arrows,
            "critical": path,
        }
        return self._graph


def run_heading(run: StoredRun) -> dict[str, Any]:
    """What both the list of runs and the top of a run's page show."""
    return {
        "id": run.folder.path.name,
        "name": run.header.name,
        "title": run.header.title,
        "status": run.status,
        "stopping": run.is_stopping,
        "mocked": run.header.mocked,
        "started": run.header.started,
        "ended": run.executions[-1].ended,
        "executions": [asdict(execution) for execution in run.executions],
        "paused": run.seconds_paused,
        "usage": asdict(run.usage),
    }


def _reason_fields(reason: Reason) -> dict[str, Any]:
    """The page shows one line of a reason that is about a task."""
    text = one_line(reason.text, 600) if reason.task else reason.text
    return {"text": text, "task": reason.task}


def _changed(now: dict[Any, Any], before: dict[Any, Any]) -> dict[Any, Any]:
    return {key: value for key, value in now.items() if key not in before or before[key] != value}
