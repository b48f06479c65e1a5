"""Traces, as the OpenTelemetry SDK sends them to a server on loopback."""

import json
import socket
import sys
from pathlib import Path

import pytest

from tests.support.collector import collector
from tests.support.model import Read, steps
from tests.support.reviewing import INJECTION, review
from tests.support.runs import chat, resume, run, write

__all__ = ["collector", "review"]

TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
TRACEPARENT = f"00-{TRACE}-{CALLER}-01"
QUICK = "tasks: {a: {run: 'true'}}"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_review_is_one_trace_with_the_tokens_of_status_and_none_of_its_words(collector, review):
    review.found = {"security": [INJECTION]}
    ran = review.run()

    assert len({span.trace for span in collector.spans}) == 1
    [root] = [span for span in collector.spans if not span.parent]
    assert root.resource["service.name"] == "teamflow"
    assert (root.attributes["error.type"], root.is_error) == ("failed", True)
    assert {span.attributes["teamflow.task.id"] for span in collector.named("task")} == {*ran.tasks}
    [turn] = collector.named("invoke_agent security")
    assert collector.ancestors(turn)[0] == "task review"
    assert collector.ancestors(turn)[-1] == root.name == f"invoke_workflow {ran.header.name}"
    assert turn.attributes["gen_ai.provider.name"] == "openai"
    assert turn.attributes["gen_ai.request.model"] == "any"
    for kind in ("input_tokens", "output_tokens"):
        tokens = ran.result()["usage"][kind]
        assert collector.total(f"gen_ai.usage.{kind}") == tokens > 0
        assert root.attributes[f"teamflow.run.{kind}"] == tokens
    for words in (b"SELECT", b"not escaped", b"ways to abuse"):
        assert words not in collector.received
    assert {path for path, _ in collector.requests} == {"/v1/traces"}


def test_each_real_agent_has_its_tool_calls_and_tokens_under_its_turn(collector, model, repo):
    model.script = steps(Read("README.md"), "Done.")
    ran = run("""
        teammates: {claude: {backend: claude}, codex: {backend: codex}, gemini: {backend: gemini}}
        tasks: {look: {panel: [claude, codex, gemini], prompt: Look.}}
        """)
    assert {collector.ancestors(span)[0]: span.name for span in collector.named("execute")} == {
        "invoke_agent claude": "execute_tool Read",
        "invoke_agent codex": "execute_tool commandExecution",
        "invoke_agent gemini": "execute_tool read",
    }
    for turn in collector.named("invoke_agent"):
        usage = ran[turn.attributes["teamflow.task.id"]].usage
        assert turn.attributes["gen_ai.usage.input_tokens"] == usage.input_tokens > 0
        assert turn.attributes["teamflow.cost_usd"] == usage.cost_usd
    assert b"README" not in collector.received


def test_it_joins_its_caller_and_its_children_join_it(collector, monkeypatch):
    monkeypatch.setenv("TRACEPARENT", TRACEPARENT)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"{collector.url}/as/given")
    monkeypatch.setenv("OTEL_RESOURCE_ATTRIBUTES", "service.name=ci,team=web")
    ran = run("""
        backends: {own: {type: command, command: [sh, -c, 'cat >/dev/null; echo $TRACEPARENT']}}
        teammates: {ann: {backend: own}}
        tasks:
          shell: {run: printenv TRACEPARENT}
          main: {prompt: One}
          fresh: {prompt: Two, for_each: [1]}
          chosen: {run: printenv TRACEPARENT, env: {TRACEPARENT: mine}}
        """)
    [root] = collector.named("invoke_workflow")
    assert (root.trace, root.parent) == (TRACE, CALLER)
    assert (root.resource["service.name"], root.resource["team"]) == ("ci", "web")
    spans = {span.attributes["teamflow.task.id"]: span for span in collector.named("task")}
    for task, parent in {
        "shell": spans["shell"],
        "fresh[0]": spans["fresh[0]"],
        "main": root,
    }.items():
        assert ran[task].output.startswith(f"00-{TRACE}-{parent.id}-")
    assert ran["chosen"].output == "mine"
    assert collector.requests[0][0] == "/as/given"


def test_a_resume_goes_on_in_the_same_trace_or_links_to_it(collector, monkeypatch):
    mocks = {"think": {"reply": "ok"}}
    run(
        """
        teammates: {ann: {backend: claude}}
        tasks: {think: {prompt: Think}, flaky: {run: ls ok, needs: think}}
        """,
        mocks=mocks,
    )
    Path("ok").touch()
    resume(mocks=mocks)
    first, second = collector.named("invoke_workflow")
    assert (second.trace, second.parent) == (first.trace, first.id)
    assert first.attributes["teamflow.run.mocked"]
    assert len(collector.named("invoke_agent")) == len(collector.named("task think")) == 1
    assert [span.is_error for span in collector.named("task flaky")] == [True, False]

    monkeypatch.setenv("TRACEPARENT", TRACEPARENT)
    resume(mocks=mocks)
    third = collector.named("invoke_workflow")[-1]
    assert (third.trace, third.links) == (TRACE, [second.id])


def test_content_goes_out_only_when_asked_for_and_never_a_secret(collector, api, monkeypatch):
    monkeypatch.setenv(
        "OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20hunter2hunter2,x=production"
    )
    monkeypatch.setenv("SHOP_TOKEN", "t0p-s3cret-value")
    api.script = lambda request: "I saw t0p-s3cret-value"
    tasks = """
        tasks:
          think: {prompt: "Use {{ env.SHOP_TOKEN }}"}
          leak: {run: "echo hunter2hunter2 in production; false"}
        """
    ran = run([chat(api, "ann"), tasks])
    assert ran["leak"].output == "*** in production"
    assert collector.requests[0][1]["authorization"] == "Bearer hunter2hunter2"
    assert b"production" not in collector.received
    assert b"I saw" not in collector.received

    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "SPAN_AND_EVENT")
    run()
    turn = collector.named("invoke_agent")[-1].attributes
    for key, text in {"input": "Use ***", "output": "I saw ***"}.items():
        [message] = json.loads(turn[f"gen_ai.{key}.messages"])
        assert message["parts"] == [{"type": "text", "content": text}]
    assert b"*** in production" in collector.received
    assert b"s3cret" not in collector.received
    assert b"hunter2" not in collector.received


@pytest.mark.parametrize("trouble", ["refuses", "is down"])
def test_a_collector_in_trouble_is_a_warning(collector, monkeypatch, capfd, trouble):
    collector.status = 401
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        if trouble == "is down":
            address = f"http://127.0.0.1:{unheard.getsockname()[1]}"
            monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", address)
            monkeypatch.setenv(
                "OTEL_EXPORTER_OTLP_TIMEOUT", "0.1"
            )  # or it tries again after this test
        ran = run(QUICK)
    assert ran.status == "passed"
    assert ran.told.startswith("The run's trace may be incomplete: ")
    assert capfd.readouterr().err == ""


def test_a_collector_that_hangs_does_not_keep_the_process(collector, teamflow):
    collector.status = None
    patient = {"OTEL_EXPORTER_OTLP_TIMEOUT": "3600", "OTEL_BSP_SCHEDULE_DELAY": "1"}
    done = teamflow("run", write(QUICK), env=patient)
    assert done.code == 0
    assert "the collector didn't answer in time" in done.err


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("OTEL_SDK_DISABLED", "TRUE", ""),
        ("OTEL_TRACES_EXPORTER", "none", ""),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "", ""),
        ("OTEL_TRACES_EXPORTER", "otpl", "no exporter named 'otpl'"),
        (
            "OTEL_EXPORTER_OTLP_PROTOCOL",
            "grpc",
            "pip install opentelemetry-exporter-otlp-proto-grpc",
        ),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "protobuf", "OTEL_EXPORTER_OTLP_PROTOCOL is 'protobuf'"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "-1", "max_queue_size"),
    ],
)
def test_settings_that_send_nothing(collector, monkeypatch, name, value, said):
    monkeypatch.setenv(name, value)
    ran = run(QUICK)
    assert (ran.status, collector.spans) == ("passed", [])
    assert said in ran.told
    assert bool(ran.told) == bool(said)


def test_without_the_extra_only_a_run_that_asks_for_a_trace_notices(collector, monkeypatch):
    monkeypatch.delitem(sys.modules, "teamflow.runner.tracing.export", raising=False)
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk.resources", None)
    asked = run(QUICK)
    assert asked.status == "passed"
    assert "pip install '.[otel]'" in asked.told
    monkeypatch.delenv("OTEL_EXPORTER_OTLP_ENDPOINT")
    assert run().told == ""
