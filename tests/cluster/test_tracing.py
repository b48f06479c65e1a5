"""A trace of work that is done on a cluster's workers."""

from tests.support.collector import collector

__all__ = ["collector"]


def test_commands_and_agents_on_workers_join_the_trace(collector, run):
    done = run(
        """
        teammates: {ann: {backend: own}}
        tasks:
          shell: {run: echo $WORKER $TRACEPARENT, worktree: true}
          think: {prompt: Think}
        """,
        own="echo $WORKER $TRACEPARENT",
    )
    [root] = collector.named("invoke_workflow")
    [shell] = collector.named("task shell")
    for task, parent in {"shell": shell, "think": root}.items():
        worker, traceparent = done.json["tasks"][task]["output"].split()
        assert worker in ("ash", "elm")
        assert traceparent.startswith(f"00-{root.trace}-{parent.id}-")
    assert len(collector.named("invoke_agent ann")) == 1
