"""Worktrees and cache hits in a large repository, each against what it is held to.

python benchmarks/repository.py [--files 50000] [--rounds 3]
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from measuring import TEAMFLOW, measure, median

FILES_IN_A_FOLDER = 25
# They are far apart, because a run ends by deleting its spare, which takes anything from 2 to 11 s.
FEW_WORKTREES, MANY_WORKTREES = 2, 22
CACHED_TASKS = 20
# Each task edits a file, adds one, and leaves one that git ignores.
EDIT = "echo {n} >> src/0/0/0.py; echo {n} > new.txt; echo {n} > run.log"


def make_repository(folder, files):
    for number in range(files):
        package, _ = divmod(number, FILES_IN_A_FOLDER)
        path = folder / f"src/{package // 40}/{package % 40}/{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"VALUE = {number}\n" * 60)
    (folder / ".gitignore").write_text("*.log\n*.yaml\n")
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@localhost"]
    commit = [*identity, "-c", "gc.auto=0", "commit", "--quiet", "--no-gpg-sign", "-m", "Start"]
    for command in (["init", "--quiet"], ["add", "--all"], commit, ["gc", "--quiet"]):
        git(folder, *command)
    # git reads a file again for as long as its index is no newer, as in no settled checkout.
    time.sleep(1.1)
    git(folder, "update-index", "--refresh", "--force-write-index")


def git(folder, *arguments):
    subprocess.run(["git", *arguments], cwd=folder, check=True)


def run_tasks(folder, count, keys, *flags, in_a_chain=True):
    lines = ["tasks:"]
    for n in range(count):
        needs = f"t{n - 1}" if n and in_a_chain else ""
        lines.append(f"  t{n}: {{{keys.format(n=n)}, needs: [{needs}]}}")
    (folder / "recipe.yaml").write_text("\n".join([*lines, ""]))
    return measure([TEAMFLOW, "run", "recipe.yaml", *flags], folder).seconds


def plain_worktree(folder):
    path = folder.with_name("linked")
    seconds = measure(["git", "worktree", "add", "--quiet", "--detach", path], folder).seconds
    shutil.rmtree(path)
    git(folder, "worktree", "prune")
    return seconds


def further_worktree(folder):
    """The whole task counts: getting its files, taking its patch, and putting the worktree away."""
    keys = f'worktree: true, run: "{EDIT}"'
    few, many = (run_tasks(folder, count, keys) for count in (FEW_WORKTREES, MANY_WORKTREES))
    return (many - few) / (MANY_WORKTREES - FEW_WORKTREES)


def cached_run(folder, in_a_chain, *flags):
    keys = 'cache: true, run: "echo {n}"'
    return run_tasks(folder, CACHED_TASKS, keys, *flags, in_a_chain=in_a_chain)


def print_row(work, against, pairs):
    ours, theirs = (median(times) for times in zip(*pairs, strict=True))
    print(f"| {work} | {ours:.2f} s | {against} | {theirs:.2f} s | {ours / theirs:.2f} |")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    rounds = range(arguments.rounds)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "project")
        make_repository(folder, arguments.files)
        print(f"| Among {arguments.files:,} files | Time | Against | Time | Ratio |")
        print("|---" * 5 + "|")
        pairs = [(further_worktree(folder), plain_worktree(folder)) for _ in rounds]
        print_row("A further worktree", "`git worktree add`", pairs)
        for shape, in_a_chain in {"chain": True, "fan": False}.items():
            cached_run(folder, in_a_chain)  # This fills the cache.
            pairs = [
                (cached_run(folder, in_a_chain), cached_run(folder, in_a_chain, "--no-cache"))
                for _ in rounds
            ]
            print_row(f"{CACHED_TASKS} cache hits in a {shape}", "`--no-cache`", pairs)


if __name__ == "__main__":
    main()
