from teamflow.cli.terminal.plain import PlainView
from teamflow.store.runs.events import StoredEvents
from tests.support.runs import run


def test_a_task_around_a_no_fails_alike_live_and_stored(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    ran = run("""
        tasks:
          outer: {tasks: {inner: {tasks: {tidy: {uses: check, with: {that: false}}}}}}
          mend:
            repeat: {until: tasks.good.output, max: 2}
            tasks: {good: {uses: check, with: {that: round == 2}}}
        """)
    view = PlainView()
    for event in StoredEvents(ran.folder).read_new():
        view.listen(event)
    lines = capfd.readouterr().err.splitlines()
    live = {line.split()[1] for line in lines if line.startswith("✗")}
    stored = {task.id for task in ran.tasks.values() if ran.shown_status(task) == "failed"}
    assert live == stored == {"outer", "outer.inner", "outer.inner.tidy", "mend#1", "mend#1.good"}
    assert sum(line.endswith(": see outer.inner.tidy") for line in lines) == 2
