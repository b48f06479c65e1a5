"""Makes `run/` from a real run of `project/`: python tests/faults/format-1/make.py

It stands for what users have on their disks. Once format 1 is released, never make it again.
"""

import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[2]))

from tests.support.command import Teamflow  # noqa: E402
from tests.support.isolation import clean_environment  # noqa: E402
from tests.support.stored import check_out  # noqa: E402
from tests.support.waiting import eventually  # noqa: E402


def play(teamflow, repo):
    def ask(*arguments):
        ended = teamflow(*arguments, cwd=repo)
        assert ended.code == 0, ended.err
        return ended

    def has(task, status):
        return ask("status", "--json").json["tasks"].get(task, {}).get("status") == status

    runner = teamflow.start("run", "recipe.yaml", "-i", "topic=crashes", "--stay", cwd=repo)
    eventually(lambda: list(repo.path.glob(".teamflow/runs/*/run.json")))
    eventually(lambda: has("gate", "waiting"))
    ask("send", "ann", "How is it going?")
    eventually(lambda: has("ann@1", "completed"))
    ask("add", "bob", "Look once more.", "--name", "extra")
    eventually(lambda: has("extra", "completed"))
    runner.kill()
    teamflow.finish(runner)
    assert teamflow("resume", cwd=repo).code == 4
    ask("send", "bob", "Read this when you are back.")


def main():
    with clean_environment(), closing(Teamflow()) as teamflow:
        repo = check_out(Path(tempfile.mkdtemp(), "project"))
        play(teamflow, repo)
        [folder] = repo.path.glob(".teamflow/runs/*")
        shutil.rmtree(HERE / "run", ignore_errors=True)
        for path in folder.rglob("*"):
            if path.is_file() and path.stat().st_size:  # the empty ones are locks
                text = path.read_text().replace(str(repo.path), "/home/user/project")
                assert tempfile.gettempdir() not in text, path
                copy = HERE / "run" / path.relative_to(folder)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_text(text)


if __name__ == "__main__":
    main()
