"""Five turns on each of the three real CLIs: teamflow, against a CLI started for each turn.

    python benchmarks/agents.py [--rounds 5]

The CLIs are the test suite's pinned copies, isolated as it isolates them, and their model API is
a stand-in that answers at once. So this times what surrounds the model, and nothing else.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from measuring import TEAMFLOW, measure, median

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.support.model import isolated_model

TURNS = 5
# A named model spares Gemini CLI a routing call before each turn, on both sides.
GEMINI_MODEL = "gemini-2.5-pro"
RECIPE = f"""
teammates:
  claude: {{backend: claude}}
  codex: {{backend: codex}}
  gemini: {{backend: gemini, model: {GEMINI_MODEL}}}
tasks:
  talk:
    for_each: [claude, codex, gemini]
    fresh: false
    teammate: "{{{{ item }}}}"
    prompt: Turn {{{{ round }}}}
    repeat: {{until: round == {TURNS}, max: {TURNS}}}
"""
SCRIPT = f"""
set -e
export CODEX_API_KEY=$OPENAI_API_KEY GEMINI_CLI_NO_RELAUNCH=1
later=$(seq 2 {TURNS})
with_claude() {{
  echo Turn 1 | claude -p
  for turn in $later; do echo Turn $turn | claude -p --continue; done
}}
with_codex() {{
  echo Turn 1 | codex exec --skip-git-repo-check -
  for turn in $later; do echo Turn $turn | codex exec --skip-git-repo-check resume --last -; done
}}
with_gemini() {{
  echo Turn 1 | gemini --skip-trust -m {GEMINI_MODEL}
  for turn in $later; do echo Turn $turn | gemini --skip-trust -m {GEMINI_MODEL} -r latest; done
}}
with_claude & a=$!
with_codex & b=$!
with_gemini & c=$!
wait $a; wait $b; wait $c
"""


def once(model, argv):
    model.requests.clear()
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "recipe.yaml").write_text(RECIPE)
        result = measure(argv, folder)
    last = [request for request in model.requests if f"Turn {TURNS}" in request.prompt]
    assert len(model.requests) == 3 * TURNS
    assert len(last) == 3 and all("Turn 1" in request.text for request in last)
    return result


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    ways = [TEAMFLOW, "run", "recipe.yaml"], ["bash", "-c", SCRIPT]
    with isolated_model() as model:
        runs = [[once(model, argv) for argv in ways] for _ in range(rounds + 1)][1:]
    ours, script = (median(column).seconds for column in zip(*runs, strict=True))
    print(f"teamflow {ours:.2f} s, shell script {script:.2f} s: a ratio of {ours / script:.2f}")


if __name__ == "__main__":
    main()
