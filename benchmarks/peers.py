"""teamflow beside GNU make, go-task and LangGraph: the same graphs, as whole processes.

    python benchmarks/peers.py [--rounds 5]

Every task is one `/bin/sh -c`, eight at a time. The tools take turns, each run has a new folder,
and the median counts. The peers are installed into a virtual environment in the user's cache.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import TEAMFLOW, chain, fan_and_join, measure, median, uneven_chains, write_recipe

PINNED = ["langgraph==1.3.6", "langgraph-checkpoint-sqlite==3.1.2", "go-task-bin==3.55.0"]
PEERS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "teamflow-peers"
WORK = {
    "One task": chain(1),
    "Chain of 200": chain(200),
    "Fan of 1,000 and a join": fan_and_join(1000),
    "Two uneven chains of sleeps": uneven_chains(),
}


def teamflow(graph, folder):
    write_recipe(graph, folder)
    return [TEAMFLOW, "run", "recipe.yaml", "--parallel", "8"]


def langgraph(graph, folder):
    (folder / "graph.json").write_text(json.dumps(graph))
    return [PEERS / "bin" / "python", Path(__file__).resolve().with_name("on_langgraph.py")]


def go_task(graph, folder):
    tasks = {
        task: {"cmds": [f"/bin/sh -c '{script}'"], "deps": needs}
        for task, (script, needs) in graph.items()
    }
    tasks["default"] = {"deps": last_tasks(graph)}
    (folder / "Taskfile.yml").write_text(
        json.dumps({"version": "3", "run": "once", "tasks": tasks})
    )
    return [PEERS / "bin" / "task", "--concurrency", "8"]


def make(graph, folder):
    rules = [
        f"{task}: {' '.join(needs)}\n\t/bin/sh -c '{script}'"
        for task, (script, needs) in graph.items()
    ]
    head = [f".PHONY: all {' '.join(graph)}", f"all: {' '.join(last_tasks(graph))}"]
    (folder / "Makefile").write_text("\n".join([*head, *rules, ""]))
    return ["make", "-j8"]


def last_tasks(graph):
    needed = {need for _, needs in graph.values() for need in needs}
    return [task for task in graph if task not in needed]


def install_peers():
    if not (PEERS / "bin" / "pip").exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS], check=True)
    subprocess.run([PEERS / "bin" / "pip", "install", "--quiet", *PINNED], check=True)


def once(tool, graph):
    with tempfile.TemporaryDirectory() as folder:
        return measure(tool(graph, Path(folder)), folder)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    install_peers()
    tools = {"teamflow": teamflow, "LangGraph": langgraph, "go-task": go_task, "make": make}
    for tool in tools.values():  # warms the caches of the disk and of Python
        once(tool, chain(1))
    print(f"| Work | {' | '.join(tools)} | teamflow ÷ LangGraph | ÷ go-task | ÷ make |")
    print("|---" * 8 + "|")
    for name, graph in WORK.items():
        runs = [[once(tool, graph) for tool in tools.values()] for _ in range(rounds)]
        ours, *theirs = [median(column).seconds for column in zip(*runs, strict=True)]
        times = [f"{seconds:.3f} s" for seconds in (ours, *theirs)]
        print("|", " | ".join([name, *times, *(f"{ours / each:.2f}" for each in theirs)]), "|")


if __name__ == "__main__":
    main()
