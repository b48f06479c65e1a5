"""The shipped review of a 50-shard change, beside the least time that its turns could take.

    python benchmarks/sharded_review.py [--slots 8 16 50] [--turn 4] [--seed 1]

A `command` backend stands in for the agents. It sleeps, and then answers: the lengths of its turns
are log-normal around `--turn` seconds. Each shard is read, hunted and, if it has a finding,
verified. The cache is empty. The time is that of the whole process, start-up and diff included.

No schedule can beat the longest shard's turns end to end, nor all the turns spread evenly over the
slots. The larger of those two is the bound. Nobody knows how long a turn will take, so slots fall
idle towards the end: the last column is the ratio of a runner that takes no time at all.
"""

import argparse
import heapq
import json
import math
import random
import tempfile
from pathlib import Path

from measuring import TEAMFLOW, measure
from review import git

RECIPE = Path(__file__).resolve().parents[1] / "workflows" / "review.yaml"
SHARDS, LINES = 50, 500  # no two files of this size fit in one shard
SPREAD = 0.6  # one turn in twenty takes 2.7 times the median, or more
SHARE_WITH_A_FINDING = 0.7
TEAMMATES = ("reader", "hunter", "tracer", "verifier", "prover")

# Each turn has a file, `$1.SHARD_N`, with its length and then its answer.
STAND_IN = r"""
found=$(grep -o -e 'SHARD_[0-9]*' -e '<claim id="[^"]*')
set -- "$1" $found
{ read -r seconds; read -r answer; } < "$1.$2"
sleep "$seconds"
claim=${found##*\"}
case $answer in
  *CLAIM*) echo "${answer%CLAIM*}$claim${answer#*CLAIM}" ;;
  *) echo "$answer" ;;
esac
"""


def path_of(shard):
    return f"src/part{shard}/module{shard}.py"


def code(shard, line):
    return f"value_{shard}_{line} = load({line})"


def make_change(repo):
    repo.mkdir()
    git(repo, "init", "--initial-branch=main")
    git(repo, "commit", "--allow-empty", "--message=Base")
    git(repo, "checkout", "-b", "change")
    for shard in range(SHARDS):
        lines = [f"# SHARD_{shard}", *(code(shard, line) for line in range(2, LINES + 1))]
        (repo / path_of(shard)).parent.mkdir(parents=True)
        (repo / path_of(shard)).write_text("\n".join(lines) + "\n")
    git(repo, "add", "--all")
    git(repo, "commit", "--message=Change")


def answers_for(shard, has_finding):
    """What each teammate that takes a turn on the shard answers."""
    if not has_finding:
        return {"reader": {"findings": []}, "hunter": {"findings": []}}
    finding = {
        "path": path_of(shard),
        "line": 10,
        "quote": code(shard, 10),
        "severity": "medium",
        "title": "The result of load may be None",
        "body": "Nothing checks it before it is used.",
    }
    verdict = {"id": "CLAIM", "confirmed": True, "reason": "It is unchecked."}
    return {
        "reader": {"findings": [finding]},
        "hunter": {"findings": []},
        "verifier": {"verdicts": [verdict]},
    }


def write_turns(folder, median_seconds, seed):
    """Return the seconds that each shard's turns take, in order."""
    folder.mkdir()
    rng = random.Random(seed)
    shards = [[] for _ in range(SHARDS)]
    for shard in range(SHARDS):
        for teammate, answer in answers_for(shard, rng.random() < SHARE_WITH_A_FINDING).items():
            seconds = round(rng.lognormvariate(math.log(median_seconds), SPREAD), 3)
            (folder / f"{teammate}.SHARD_{shard}").write_text(f"{seconds}\n{json.dumps(answer)}\n")
            shards[shard].append(seconds)
    return shards


def seconds_with_no_overhead(shards, slots):
    """Play the turns in teamflow's order: every read, then every hunt, then every check."""
    ready = [(0, 0.0, shard) for shard in range(SHARDS)]  # which turn, since when, whose
    running = []
    while ready or running:
        now = 0.0
        if running:
            now, turn, shard = heapq.heappop(running)
            if turn + 1 < len(shards[shard]):
                heapq.heappush(ready, (turn + 1, now, shard))
        while ready and len(running) < slots:
            turn, _, shard = heapq.heappop(ready)
            heapq.heappush(running, (now + shards[shard][turn], turn, shard))
    return now


def review(folder, slots):
    command = ["/bin/sh", "-c", STAND_IN, "stand-in"]
    backends = {
        name: {"type": "command", "command": [*command, str(folder / "turns" / name)]}
        for name in TEAMMATES
    }
    configuration = folder / "teamflow" / "config.yaml"
    configuration.parent.mkdir()
    configuration.write_text(json.dumps({"backends": backends}))
    argv = ["env", f"XDG_CONFIG_HOME={folder}", TEAMFLOW, "run", RECIPE, "--strict"]
    argv += ["--input=base=main", f"--parallel={slots}"]
    argv += [f"--set=teammates.{name}.backend={name}" for name in TEAMMATES]
    # The log would be an uncommitted file, and so part of the change.
    (folder / "repo/.git/info/exclude").write_text("benchmark.log\n")
    return measure(argv, folder / "repo")


def check_turns(folder):
    """A turn that was left out, or taken twice, would make the ratio meaningless."""
    [results] = folder.glob("repo/.teamflow/runs/*/results.jsonl")
    tasks = [json.loads(line) for line in results.read_text().splitlines()]
    taken = sum(task.get("attempts", 0) for task in tasks if task["kind"] == "agent")
    planned = len(list(folder.glob("turns/*")))
    assert taken == planned, f"{taken} turns were taken, and {planned} planned"
    return taken


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--slots", type=int, nargs="+", default=[8, 16, 50])
    parser.add_argument("--turn", type=float, default=4, help="the median turn, in seconds")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    print("| Slots | Turns | Longest shard | All turns ÷ slots | Review | CPU | Ratio | Ideal |")
    print("|---" * 8 + "|")
    for slots in arguments.slots:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            make_change(folder / "repo")
            shards = write_turns(folder / "turns", arguments.turn, arguments.seed)
            took = review(folder, slots)
            turns = check_turns(folder)
        totals = [sum(shard) for shard in shards]
        bounds = (max(totals), sum(totals) / slots)
        times = " | ".join(f"{each:.1f} s" for each in (*bounds, took.seconds, took.cpu_seconds))
        ratio = took.seconds / max(bounds)
        ideal = seconds_with_no_overhead(shards, slots) / max(bounds)
        print(f"| {slots} | {turns} | {times} | {ratio:.2f} | {ideal:.2f} |", flush=True)


if __name__ == "__main__":
    main()
