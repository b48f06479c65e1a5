"""What each further task costs, beside GNU make: 2,200 tasks less 200, in a chain and in a fan.

    python benchmarks/further_tasks.py [--rounds 5] [--tasks 2000]

Every task is one `/bin/sh -c`, eight at a time, and teamflow syncs its results. Taking the small
run from the large one leaves out start-up. The tools take turns, and each run's median counts.
"""

import argparse
from statistics import median

from measuring import chain, fan
from peers import make, once, teamflow

SMALL = 200
SHAPES = {"Chain": chain, "Fan": fan}
TOOLS = (teamflow, make)


def further_task(small_runs, large_runs, further, figure):
    """Milliseconds for each of the `further` tasks, by one figure of the runs' measures."""
    small = median(getattr(run, figure) for run in small_runs)
    large = median(getattr(run, figure) for run in large_runs)
    return (large - small) / further * 1000


def row(shape, further, rounds):
    sizes = (SMALL, SMALL + further)
    runs = {(tool, size): [] for size in sizes for tool in TOOLS}
    for _ in range(rounds):
        for (tool, size), measures in runs.items():
            measures.append(once(tool, shape(size)))
    cells = []
    for figure in ("seconds", "cpu_seconds"):
        ours, theirs = [
            further_task(runs[tool, sizes[0]], runs[tool, sizes[1]], further, figure)
            for tool in TOOLS
        ]
        cells += [f"{ours:.2f} ms", f"{theirs:.2f} ms", f"{ours / theirs:.2f}"]
    return cells


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tasks", type=int, default=2000, help="how many more the large run has")
    arguments = parser.parse_args()
    for tool in TOOLS:  # warms the caches of the disk and of Python
        once(tool, chain(1))
    print("| Shape | teamflow | make | Ratio | teamflow's CPU | make's CPU | Ratio of CPU |")
    print("|---" * 7 + "|")
    for name, shape in SHAPES.items():
        print("|", " | ".join([name, *row(shape, arguments.tasks, arguments.rounds)]), "|")


if __name__ == "__main__":
    main()
