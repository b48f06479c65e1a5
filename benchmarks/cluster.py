"""How throughput grows with workers, and what a task pays for running on one.

python benchmarks/cluster.py [--rounds 3] [--wait 3]

Needs the extra `cluster`. The scheduler and workers are processes on this machine's loopback, and
an agent is a command that waits. Times run from a run's first measured task to its last, so they
leave out connecting and the snapshot's journey, which are shown apart.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from measuring import TEAMFLOW, measure

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.cluster.daskcluster import DaskCluster

THREADS = 2
TASKS = 32
CHAIN = 40
FILES = 500


def make_repository(folder):
    (folder / "src").mkdir(parents=True)
    for number in range(FILES):
        (folder / f"src/{number}.py").write_text(f"VALUE = {number}\n" * 100)
    (folder / ".gitignore").write_text("benchmark.log\n")
    identity = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@localhost")
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Start"]):
        subprocess.run(["git", *command], cwd=folder, check=True)
    return folder


def run(repository, tasks, wait, address):
    """The seconds that the whole run took, and those spanned by the tasks other than `warm`."""
    recipe = {
        "backends": {
            "waits": {"type": "command", "command": ["sh", "-c", f"sleep {wait}; echo ok"]}
        },
        "teammates": {"agent": {"backend": "waits"}},
        "limits": {"parallel": TASKS},
        "tasks": tasks,
    }
    (path := repository.parent / "recipe.yaml").write_text(json.dumps(recipe))
    whole = measure([TEAMFLOW, "run", path, *["--cluster", address] * bool(address)], repository)
    results = max(repository.glob(".teamflow/runs/*/results.jsonl")).read_text().splitlines()
    timed = [
        each
        for each in map(json.loads, results)
        if each["kind"] in ("agent", "shell") and "warm" not in each["id"]
    ]
    first = min(each["started"] for each in timed)
    return whole.seconds, max(each["started"] + each["seconds"] for each in timed) - first


def fan(workers):
    return {
        "warm": {"for_each": f"range({workers * THREADS}) | list", "prompt": "Go"},
        "each": {"for_each": f"range({TASKS}) | list", "prompt": "Go", "needs": "warm"},
    }


def chain(task):
    names = ["warm", *(f"t{number}" for number in range(CHAIN))]
    return {name: task | {"needs": names[:place][-1:]} for place, name in enumerate(names)}


def overheads(repository, address, rounds):
    shapes = {
        "A reader's turn, in a new conversation": chain({"prompt": "Go", "fresh": True}),
        "A reader's next turn": chain({"prompt": "Go"}),
        "A command in a worktree": {"all": {"worktree": True, "tasks": chain({"run": "true"})}},
    }
    print("| Task | Here | On a worker | Adds | The run adds once |\n" + "|---" * 5 + "|")
    for name, tasks in shapes.items():
        here, there = (
            [run(repository, tasks, 0, place) for _ in range(rounds)] for place in (None, address)
        )
        local, remote = (median(span for _, span in runs) / CHAIN * 1000 for runs in (here, there))
        before, after = (median(whole - span for whole, span in runs) for runs in (here, there))
        cells = (
            f"{local:.0f} ms | {remote:.0f} ms | {remote - local:.0f} ms | {after - before:.1f} s"
        )
        print(f"| {name} | {cells} |", flush=True)


def throughput(repository, cluster, wait):
    print("\n| Workers | Tasks a second | Against one |\n" + "|---" * 3 + "|")
    rates = {}
    for workers in (1, 2, 4):
        names = {f"w{number}" for number in range(workers)} - cluster.processes.keys()
        cluster.add_workers(THREADS, **{name: {} for name in names})
        rates[workers] = TASKS / run(repository, fan(workers), wait, cluster.address)[1]
        print(
            f"| {workers} | {rates[workers]:.2f} | {rates[workers] / rates[1]:.2f}× |", flush=True
        )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--wait", type=float, default=3, help="seconds that an agent takes")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, DaskCluster(Path(folder, "dask")) as cluster:
        repository = make_repository(Path(folder, "project"))
        cluster.add_workers(THREADS, w0={})
        overheads(repository, cluster.address, options.rounds)
        throughput(repository, cluster, options.wait)


if __name__ == "__main__":
    main()
