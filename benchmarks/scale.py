"""Start-up, and how time and memory grow from 1,000 tasks to 10,000.

python benchmarks/scale.py [--rounds 3]
"""

import argparse
import random
import tempfile
from pathlib import Path

from measuring import TEAMFLOW, chain, fan, fan_and_join, measure, median, write_recipe

FOR_EACH = """
tasks:
  each:
    for_each: range({}) | list
    run: [/bin/sh, -c, "true", "{{{{ item }}}}"]
"""


def timed(rounds, arguments, recipe=None):
    measures = []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as folder:
            if isinstance(recipe, str):
                (Path(folder) / "recipe.yaml").write_text(recipe)
            elif recipe:
                write_recipe(recipe, folder)
            measures.append(measure([TEAMFLOW, *arguments], folder))
    return median(measures)


def shown(result):
    return f"{result.seconds:.2f} s, {result.megabytes:.0f} MB"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    run, validate = ["run", "recipe.yaml"], ["validate", "recipe.yaml"]
    print("--help:", shown(timed(rounds * 3, ["--help"])))
    print("One task:", shown(timed(rounds * 3, run, chain(1))))
    tasks = list(chain(10_000).items())
    shuffled = random.Random(0).sample(tasks, len(tasks))
    for order, listed in {"in order": tasks, "reversed": tasks[::-1], "shuffled": shuffled}.items():
        print(f"validate, chain of 10,000, {order}:", shown(timed(rounds, validate, dict(listed))))
    shapes = {"Chain": chain, "Fan": fan, "Fan and join": fan_and_join, "for_each": FOR_EACH.format}
    print("\n| Shape | 1,000 tasks | 10,000 tasks | Time grows | Memory grows | A further task |")
    print("|---" * 6 + "|")
    for name, shape in shapes.items():
        small, large = (timed(rounds, run, shape(size)) for size in (1_000, 10_000))
        growth = f"{large.seconds / small.seconds:.1f}× | {large.megabytes / small.megabytes:.1f}×"
        each = (large.seconds - small.seconds) / 9
        print(f"| {name} | {shown(small)} | {shown(large)} | {growth} | {each:.2f} ms |")


if __name__ == "__main__":
    main()
