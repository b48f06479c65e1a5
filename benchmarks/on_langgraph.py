"""Runs graph.json on LangGraph with its SQLite checkpointer, for peers.py."""

import json
import operator
import subprocess
from pathlib import Path
from typing import Annotated, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph


class State(TypedDict):
    outputs: Annotated[dict, operator.or_]


def node(task, script):
    def run(state):
        done = subprocess.run(["/bin/sh", "-c", script], capture_output=True, text=True, check=True)
        return {"outputs": {task: done.stdout}}

    return run


graph = json.loads(Path("graph.json").read_text())
builder = StateGraph(State)
for task, (script, _) in graph.items():
    builder.add_node(task, node(task, script))
for task, (_, needs) in graph.items():
    builder.add_edge(needs if len(needs) > 1 else (needs or [START])[0], task)
with SqliteSaver.from_conn_string("checkpoints.db") as saver:
    config = {"configurable": {"thread_id": "1"}, "max_concurrency": 8, "recursion_limit": 100_000}
    state = builder.compile(checkpointer=saver).invoke({"outputs": {}}, config)
assert state["outputs"].keys() == graph.keys()
