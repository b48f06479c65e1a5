"""The spans of an execution, its tasks, turns and tool calls, in the GenAI conventions.

The names of the spans and of their attributes are public: people build queries on them.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import trio
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from teamflow.backends.contract import Activity, Spent
from teamflow.errors import AgentError, TeamflowError
from teamflow.results import RunStatus, Status, TaskResult, Usage
from teamflow.runner.tracing.tracer import Tracer
from teamflow.scheduler.jobs import AgentWork, Job
from teamflow.store.files import StoreError
from teamflow.store.runs.reader import StoredRun
from teamflow.store.runs.writer import RunWriter
from teamflow.task_ids import without_items, without_rounds
from teamflow.text import shortened

_CONTENT_SWITCH = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_CONTENT_ON_SPANS = ("true", "span_only", "span_and_event")
_LONGEST_CONTENT = 32_000  # characters, since a collector refuses a batch that is too large
_SAVED_AS = "trace"
_PROVIDERS = {"claude": "anthropic", "codex": "openai", "gemini": "gcp.gemini"}
_PROPAGATOR = TraceContextTextMapPropagator()


@dataclass
class _OpenSpan:
    """A span that has yet to end, with the usage that has been reported in it."""

    span: trace.Span
    usage: Usage = field(default_factory=Usage)
    cached_tokens: int = 0

    @property
    def context(self) -> Context:
        return trace.set_span_in_context(self.span, Context())

    def set(self, attributes: Mapping[str, Any]) -> None:
        self.span.set_attributes(_known(attributes))

    def spend(self, spent: Spent) -> None:
        """Each report counts on one span only, so a sum over the trace counts nothing twice."""
        self.usage += spent.usage
        self.cached_tokens += spent.cached_input_tokens
        self.set({"gen_ai.response.model": spent.model})

    def fail(self, error_type: str, description: str | None = None) -> None:
        self.span.set_attribute("error.type", error_type)
        self.span.set_status(trace.StatusCode.ERROR, description)

    def end(self) -> None:
        if self.usage != Usage():
            self.set(
                {
                    "gen_ai.usage.input_tokens": self.usage.input_tokens,
                    "gen_ai.usage.output_tokens": self.usage.output_tokens,
                    "gen_ai.usage.cache_read.input_tokens": self.cached_tokens,
                    "teamflow.cost_usd": self.usage.cost_usd,
                }
            )
        self.span.end()


class SpanTracer(Tracer):
    """Makes the spans of one execution."""

    def __init__(self, tracer: trace.Tracer, writer: RunWriter) -> None:
        self._tracer = tracer
        self._writer = writer
        self._sends_content = (
            os.environ.get(_CONTENT_SWITCH, "").strip().lower() in _CONTENT_ON_SPANS
        )
        # By task.
        self._tasks: dict[str | None, _OpenSpan] = {}
        self._turns: dict[str | None, _OpenSpan] = {}
        self._tools: dict[str | None, _OpenSpan] = {}
        self._run = self._start_run()

    # The run

    def _start_run(self) -> _OpenSpan:
        """A resume goes on in the trace of the run, unless its caller has a trace of its own."""
        header = self._writer.header
        from_caller = _context_in(os.environ)
        earlier = _context_in(self._saved_variables())
        links = []
        if from_caller and earlier:
            links.append(trace.Link(trace.get_current_span(earlier).get_span_context()))
        attributes: dict[str, Any] = {
            "gen_ai.operation.name": "invoke_workflow",
            "gen_ai.workflow.name": header.name,
            "teamflow.run.id": header.id,
            "teamflow.run.execution": header.sitting,
            "teamflow.run.mocked": header.mocked,
        }
        parent = from_caller or earlier or Context()
        name = f"invoke_workflow {header.name}"
        run = _OpenSpan(self._tracer.start_span(name, parent, attributes=attributes, links=links))
        self._writer.save(_SAVED_AS, _variables_of(run))
        return run

    def _saved_variables(self) -> dict[str, str]:
        with suppress(StoreError, AttributeError):
            return {name: str(value) for name, value in self._writer.load(_SAVED_AS).items()}
        return {}

    def end(self) -> None:
        """End the run's span, after those of any tasks that still wait or were cut short."""
        for still_open in reversed(self._tasks.values()):
            still_open.end()
        outcome = self._writer.header.outcome
        status = outcome.status if outcome else RunStatus.INTERRUPTED
        self._run.set({"teamflow.run.status": str(status)})
        if status not in (RunStatus.PASSED, RunStatus.WAITING):
            reasons = outcome.reasons if outcome else []
            self._run.fail(str(status), self._content("\n".join(reasons)))
        with suppress(StoreError):
            usage = StoredRun(self._writer.folder).usage  # as `status` gives it
            self._run.set(
                {
                    "teamflow.run.input_tokens": usage.input_tokens,
                    "teamflow.run.output_tokens": usage.output_tokens,
                    "teamflow.run.cost_usd": usage.cost_usd,
                }
            )
        self._run.end()

    def variables(self, task: str | None) -> dict[str, str]:
        return _variables_of(self._tasks.get(task, self._run))

    # Tasks

    def task_changed(self, task: TaskResult) -> None:
        if task.is_open:
            return
        if task.id not in self._tasks:
            is_kept_whole = task.kept and task.status.ended
            if is_kept_whole or task.status is Status.PENDING:
                return
            # A name is shared by all items and rounds, since tools group and count spans by it.
            name = f"task {without_items(without_rounds(task.id))}"
            self._tasks[task.id] = self._start(name, self._tasks.get(task.parent, self._run), {})
        current = self._tasks[task.id]
        current.set(_attributes_of_task(task))
        if not task.status.ended:
            return
        if task.shown_status in (Status.FAILED, Status.CANCELLED):
            error_type = "verdict" if task.verdict else str(task.status)
            current.fail(error_type, self._content(task.error or task.verdict or ""))
        self._tasks.pop(task.id).end()

    # Turns

    @contextmanager
    def turn(self, job: Job, prompt: str) -> Iterator[None]:
        assert isinstance(job.work, AgentWork)
        conversation = job.work.conversation
        teammate = conversation.teammate
        backend = conversation.backend
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.provider.name": _PROVIDERS.get(backend.type, backend.type),
            "gen_ai.agent.name": teammate.name,
            "gen_ai.conversation.id": f"{self._writer.header.id}/{conversation.key}",
            "gen_ai.request.model": backend.model,
            "gen_ai.output.type": "text" if job.output.kind == "text" else "json",
            "gen_ai.system_instructions": self._as_json(teammate.role, _parts),
            "gen_ai.input.messages": self._as_json(prompt, _input_messages),
            "teamflow.backend": backend.name,
            "teamflow.task.id": job.task,
            "teamflow.task.attempt": job.attempt,
        }
        parent = self._tasks.get(job.task, self._run)
        turn = self._start(f"invoke_agent {teammate.name}", parent, attributes)
        self._turns[job.task] = turn
        try:
            yield
        except TeamflowError as error:
            error_type = str(error.fault) if isinstance(error, AgentError) else "failed"
            turn.fail(error_type, self._content(str(error)))
            raise
        except trio.Cancelled:
            turn.fail("cancelled")
            raise
        finally:
            self._end_tool(job.task)
            self._turns.pop(job.task).end()

    def answered(self, task: str, answer: str) -> None:
        self._turns[task].set({"gen_ai.output.messages": self._as_json(answer, _output_messages)})

    def agent_event(self, task: str | None, event: Activity | Spent) -> None:
        turn = self._turns.get(task)
        if isinstance(event, Spent):
            (turn or self._tasks.get(task, self._run)).spend(event)
            return
        if turn is None or event.kind in ("log", "notice"):
            return
        if event.kind == "denied":
            turn.span.add_event("teamflow.denied", _known({"text": self._content(event.text)}))
        # Backends tell when a call begins. That it is over shows only in the agent's next step.
        self._end_tool(task)
        if event.kind == "tool":
            name = event.tool or "unknown"
            attributes = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": name,
                "gen_ai.tool.call.arguments": self._as_json(event.text, _arguments),
            }
            self._tools[task] = self._start(f"execute_tool {name}", turn, attributes)

    def _end_tool(self, task: str | None) -> None:
        if tool := self._tools.pop(task, None):
            tool.end()

    # What they share

    def _start(self, name: str, parent: _OpenSpan, attributes: Mapping[str, Any]) -> _OpenSpan:
        return _OpenSpan(
            self._tracer.start_span(name, parent.context, attributes=_known(attributes))
        )

    def _content(self, text: str) -> str | None:
        """A user's or a model's text, if that may go out. An error may quote either."""
        if not self._sends_content or not text:
            return None
        masked = shortened(self._writer.masker.text(text), _LONGEST_CONTENT)
        return masked.encode(errors="replace").decode()  # protobuf refuses a lone surrogate

    def _as_json(self, text: str, shape: Callable[[str], Any]) -> str | None:
        if content := self._content(text):
            return json.dumps(shape(content), ensure_ascii=False)
        return None


def _attributes_of_task(task: TaskResult) -> dict[str, Any]:
    return {
        "teamflow.task.id": task.id,
        "teamflow.task.kind": str(task.kind),
        "teamflow.task.status": str(task.shown_status),
        "teamflow.task.attempts": task.attempts,
        "teamflow.task.cached": task.cached,
        "teamflow.task.waited_for": task.waited_for,
        "process.exit.code": task.exit_code,
    }


def _parts(text: str) -> list[dict[str, str]]:
    return [{"type": "text", "content": text}]


def _input_messages(prompt: str) -> list[dict[str, Any]]:
    return [{"role": "user", "parts": _parts(prompt)}]


def _output_messages(answer: str) -> list[dict[str, Any]]:
    return [{"role": "assistant", "parts": _parts(answer), "finish_reason": "stop"}]


def _arguments(call: str) -> dict[str, str]:
    """Backends give a call in one line, and not its arguments one by one."""
    return {"summary": call}


def _known(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if value is not None}


def _context_in(variables: Mapping[str, str]) -> Context:
    """The span that `TRACEPARENT` names. The context is empty if it names none."""
    names = [name for name in ("TRACEPARENT", "TRACESTATE") if name in variables]
    return _PROPAGATOR.extract({name.lower(): variables[name] for name in names}, Context())


def _variables_of(parent: _OpenSpan) -> dict[str, str]:
    carrier: dict[str, str] = {}
    _PROPAGATOR.inject(carrier, parent.context)
    return {name.upper(): value for name, value in carrier.items()}
