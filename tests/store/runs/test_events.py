"""Each event keeps its stored keys, and comes back from `events.jsonl` as it went in."""

import json
from contextlib import closing
from dataclasses import replace

import pytest

from teamflow.results import RunStatus, Status, TaskKind, TaskResult, Usage
from teamflow.store.masking import Masker
from teamflow.store.runs import events
from teamflow.store.runs.events import StoredEvents
from teamflow.store.runs.header import RunHeader
from teamflow.store.runs.layout import Store
from teamflow.store.runs.usage import Spend
from teamflow.store.runs.writer import RunWriter

SECRET = "tok-7Hq2x9LmP4vZ81"
USAGE = {"input_tokens": 5, "output_tokens": 2, "cost_usd": 0.25}
SPENDER = {"task": "a", "attempt": 1, "teammate": "ann", "backend": "claude", "model": None}
STORED_AS = [
    (
        events.RunStarted("r1", "review", 2),
        {"type": "run_started", "run": "r1", "name": "review", "sitting": 2},
    ),
    (events.RunStopping(), {"type": "run_stopping"}),
    (events.RunEnded(RunStatus.PASSED), {"type": "run_ended", "status": "passed"}),
    (
        events.TaskChanged(TaskResult("a", TaskKind.SHELL, Status.RUNNING)),
        {"type": "task", "id": "a", "kind": "shell", "status": "running"},
    ),
    (events.TurnStored("a"), {"type": "turn_stored", "task": "a"}),
    (
        events.ActivitySeen("a", "ann", "tool", "ls"),
        {"type": "activity", "task": "a", "teammate": "ann", "kind": "tool", "text": "ls"},
    ),
    (events.NoticeGiven("Hello"), {"type": "notice", "text": "Hello"}),
    (events.NoticeGiven("Hello", "a"), {"type": "notice", "text": "Hello", "task": "a"}),
    (
        events.MailSeen("ann", "user", "Hi"),
        {"type": "mail", "from": "ann", "to": "user", "text": "Hi"},
    ),
    (
        events.RequestHandled("m1", task="a"),
        {"type": "request", "id": "m1", "error": None, "task": "a"},
    ),
    (
        events.UsageStored(Spend(**SPENDER, usage=Usage(**USAGE))),
        {"type": "spent", **SPENDER, "usage": USAGE},
    ),
]


@pytest.fixture
def heard():
    return []


@pytest.fixture
def writer(tmp_path, heard):
    folder = Store(tmp_path).new_run()
    header = RunHeader(folder.path.name, "review", "r.yaml", ".", started=0)
    with closing(RunWriter(folder, header, Masker({"A_TOKEN": SECRET}), heard.append)) as writer:
        yield writer


def read_after_adding(writer, *records):
    with writer.folder.events.open("a") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    reader = StoredEvents(writer.folder)
    _started, *added = reader.read_new()
    return added, reader.damage


@pytest.mark.parametrize(("event", "record"), STORED_AS)
def test_an_event_keeps_its_keys_and_is_heard_and_read_as_written(writer, heard, event, record):
    writer.event(event)
    line = writer.folder.events.read_text().splitlines()[-1]
    assert line == json.dumps({"time": event.time, **record})
    assert StoredEvents(writer.folder).read_new()[-1] == heard[-1] == event


def test_neither_the_file_nor_a_listener_gets_a_secret(writer, heard):
    writer.event(events.TaskChanged(TaskResult("a", TaskKind.SHELL, error=SECRET)))
    writer.event(events.ActivitySeen("a", "ann", "tool", SECRET))
    writer.event(events.NoticeGiven(SECRET))
    writer.event(events.MailSeen("ann", "user", SECRET))
    writer.event(events.RequestHandled("m1", error=SECRET))
    for everything in (writer.folder.events.read_text(), repr(heard)):
        assert SECRET not in everything
        assert everything.count("***") == 5


def test_an_ended_tasks_event_leaves_its_output_to_the_results(writer, heard):
    result = TaskResult("a", TaskKind.SHELL, Status.COMPLETED, output="long", exit_code=0)
    writer.record(result)
    assert heard[-1].task == replace(result, output=None)


def test_usage_is_read_as_the_first_release_stored_it(writer):
    record = {"time": 1.5, "type": "spent", "task": "a", "teammate": "ann", "usage": USAGE}
    [event], damage = read_after_adding(writer, record)
    assert (event.spend, damage) == (Spend("a", None, "ann", None, None, Usage(**USAGE)), [])


def test_an_unknown_type_is_passed_over_and_a_damaged_line_is_named(writer):
    added, damage = read_after_adding(
        writer,
        {"time": 1.5, "type": "from the future"},
        {"time": 1.5, "type": "notice", "text": 3},
        {"time": 1.5, "type": "notice", "text": "Hello"},
    )
    assert added == [events.NoticeGiven("Hello", time=1.5)]
    assert len(damage) == 1
    assert "events.jsonl is damaged" in damage[0]
