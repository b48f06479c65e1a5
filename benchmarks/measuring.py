"""Timing whole processes, and the graphs that they run."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

TEAMFLOW = Path(sys.executable).with_name("teamflow")
# pip compiles what it installs, but not a checkout: with this set, each start would compile it.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@dataclass(frozen=True, order=True)
class Measure:
    seconds: float
    megabytes: float
    cpu_seconds: float  # with that of its children


def measure(argv, cwd):
    log = Path(cwd) / "benchmark.log"
    with log.open("wb") as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            argv, cwd=cwd, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{argv} exited with {process.returncode}:\n{log.read_text()[-2000:]}")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Measure(seconds, megabytes, usage.ru_utime + usage.ru_stime)


def median(measures):
    return sorted(measures)[len(measures) // 2]


# A graph is {task: (script, needs)}.
def chain(size):
    return {f"t{n}": ("true", [f"t{n - 1}"] * (n > 0)) for n in range(size)}


def fan(size):
    return {f"t{n}": ("true", []) for n in range(size)}


def fan_and_join(size):
    return fan(size) | {"join": ("true", list(fan(size)))}


def uneven_chains():
    """Run in layers, these take 4 s. Run as each task's needs allow, they take 2.2 s."""
    sleeps = {"a": [1.0, 0.1, 1.0, 0.1], "b": [0.1, 1.0, 0.1, 1.0]}
    return {
        f"{name}{n}": (f"sleep {seconds}", [f"{name}{n - 1}"] * (n > 0))
        for name in sleeps
        for n, seconds in enumerate(sleeps[name])
    }


def write_recipe(graph, folder):
    lines = [
        f"  {task}: {{run: [/bin/sh, -c, {json.dumps(script)}], needs: [{', '.join(needs)}]}}"
        for task, (script, needs) in graph.items()
    ]
    (Path(folder) / "recipe.yaml").write_text("\n".join(["tasks:", *lines, ""]))
