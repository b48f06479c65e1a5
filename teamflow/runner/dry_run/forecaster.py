"""Puts a dry run's forecast together, from the jobs that the scheduler builds."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from teamflow.recipe.unknown import Unknown
from teamflow.results import Status, TaskKind
from teamflow.runner.directory_locks import writes_in_checkout
from teamflow.runner.dry_run.doubts import Doubts, DoubtTracker, open_question
from teamflow.runner.dry_run.forecast import Expectation, Forecast, TaskForecast, TeammateForecast
from teamflow.runner.dry_run.harmless_work import is_whole
from teamflow.scheduler import parent_endings
from teamflow.scheduler.events import AttemptFailed, AttemptSucceeded
from teamflow.scheduler.jobs import AgentWork, Job, ShellWork
from teamflow.scheduler.nodes import TaskNode
from teamflow.scheduler.scheduler import Scheduler
from teamflow.store.masking import Masker
from teamflow.store.runs.events import NoticeGiven, RunEvent
from teamflow.task_ids import without_items
from teamflow.text import one_line


class Forecaster:
    """Hears of each job and of each task's end. No secret goes into what it gathers."""

    def __init__(self, forecast: Forecast, scheduler: Scheduler, masker: Masker) -> None:
        self._scheduler = scheduler
        self._masker = masker
        self._forecast = forecast
        self._doubts = DoubtTracker()
        self._jobs: dict[str, Job] = {}
        self._writers: set[str] = set()
        self._maybe_cached: dict[str, None] = {}

    def doubts_of(self, task: str) -> Doubts:
        return self._doubts.of(self._scheduler.node(task))

    def listen(self, event: RunEvent) -> None:
        if isinstance(event, NoticeGiven):
            self._forecast.notices.append(f"{event.task}: {event.text}")

    def job_ended(self, job: Job, ended: AttemptSucceeded | AttemptFailed) -> None:
        self._jobs[job.task] = job
        self._forecast.notices += ended.result.gaps
        is_command_in_checkout = isinstance(job.work, ShellWork) and not job.worktree
        if not ended.result.cached and (is_command_in_checkout or writes_in_checkout(job)):
            self._writers.add(job.task)

    def task_ended(self, task: str) -> None:
        node = self._scheduler.node(task)
        self._doubts.task_ended(node, may_write=task in self._writers)
        if question := open_question(node):
            self._forecast.unknown.append(question)
        if not node.children:
            self._forecast.tasks[task] = self._describe(node)

    def finish(self) -> Forecast:
        forecast = self._forecast
        in_order = self._in_tree_order()
        forecast.tasks = {task: forecast.tasks[task] for task in in_order if task in forecast.tasks}
        forecast.count_conversations()
        if self._maybe_cached:
            forecast.unknown.append(f"The cache may also spare {', '.join(self._maybe_cached)}.")
        forecast.unknown = self._masker.data(list(dict.fromkeys(forecast.unknown)))
        forecast.notices = self._masker.data(forecast.notices)
        return forecast

    def _in_tree_order(self) -> Iterator[str]:
        """The recipe's order, with what is inside a task in that task's place."""
        inside: dict[str | None, list[str]] = defaultdict(list)
        for task in self._scheduler.tasks:
            inside[task.parent].append(task.id)
        to_visit = inside[None][::-1]
        while to_visit:
            task_id = to_visit.pop()
            yield task_id
            to_visit += reversed(inside[task_id])

    def _describe(self, node: TaskNode) -> TaskForecast:
        result = node.result
        status, reason = self._expectation(node)
        task = TaskForecast(str(node.kind), status, reason, result.needs, uses=result.uses)
        if node.kind is TaskKind.APPROVAL and result.question:
            task.prompt = result.question
            task.whole = not isinstance(result.question, Unknown)
        if job := self._jobs.get(node.id):
            self._describe_job(task, job, node)
        mask = self._masker.data
        return replace(
            task, reason=mask(reason), prompt=mask(task.prompt), command=mask(task.command)
        )

    def _expectation(self, node: TaskNode) -> tuple[Expectation, str | None]:
        result = node.result
        doubts = self._doubts.of(node)
        if node.status is Status.FAILED:
            if not doubts.condition and parent_endings.is_final_failure(node):
                self._forecast.reasons.append(self._masker.text(f"{node.id}: {result.error}"))
            return Expectation.FAILS, result.error
        if node.status is not Status.COMPLETED:
            return Expectation.SKIPPED, result.error
        if node.kind is TaskKind.FOR_EACH:
            return Expectation.SKIPPED, "it has no items"
        if result.cached and doubts.writer:
            return Expectation.CACHED, f"unless {doubts.writer} changes its files"
        if result.cached:
            return Expectation.CACHED, None
        if doubts.condition:
            return Expectation.MAYBE, doubts.condition
        if result.verdict:
            return Expectation.RUN, f"it says no: {one_line(result.verdict)}"
        return Expectation.RUN, None

    def _describe_job(self, task: TaskForecast, job: Job, node: TaskNode) -> None:
        task.whole = is_whole(job)
        if isinstance(job.work, ShellWork):
            command = job.work.command
            task.command = command if isinstance(command, str) else list(command)
        if not isinstance(job.work, AgentWork):
            return
        conversation = job.work.conversation
        task.prompt = job.work.prompt
        task.conversation = conversation.key
        task.teammate = conversation.teammate.name
        task.backend = conversation.backend.name
        task.model = conversation.backend.model
        self._describe_team(node)
        if can := conversation.teammate.can & {"delegate", "message"}:
            more = "add tasks" if "delegate" in can else "send mail"
            self._forecast.unknown.append(f"{task.teammate} may {more}, which takes further turns.")
        if job.cache and (job.worktree or not task.whole):
            self._maybe_cached[without_items(node.id)] = None

    def _describe_team(self, node: TaskNode) -> None:
        """Every teammate that the task's own may call on counts, though it has no task yet."""
        team = node.context.bound_recipe.routed.values()
        [own] = [each for each in team if each.name == node.result.teammate]
        for teammate in team if own.definition.can else [own]:
            backends = teammate.route.backends
            first = backends[0] if backends else None
            self._forecast.teammates[teammate.name] = TeammateForecast(
                backend=first.name if first else None,
                model=first.model if first else None,
                fallbacks=[backend.name for backend in backends[1:]],
            )
