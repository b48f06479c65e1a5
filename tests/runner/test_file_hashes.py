"""Cache hits share one look at the files, and still see every change that the run knows of."""

from pathlib import Path

from teamflow.questions import Answer
from teamflow.runner import file_hashes
from teamflow.workspace import digests
from tests.support.runs import run

CHAIN = """
    tasks:
      a: {cache: true, run: cat data.txt}
      b: {cache: true, run: cat data.txt; true, needs: a}
      between: {needs: b, BETWEEN}
      c: {cache: true, run: cat data.txt; true; true, needs: between}
    """


def test_hits_share_a_hash_until_a_task_or_a_person_may_have_changed_a_file(repo, monkeypatch):
    monkeypatch.setattr(file_hashes, "_SECONDS_TRUSTED", 600)
    repo.write(".gitignore", "recipe.yaml\n")
    repo.write("data.txt", "old")
    run(CHAIN.replace("BETWEEN", "run: 'true'"))
    looks = []
    hash_files = digests.hash_files
    monkeypatch.setattr(digests, "hash_files", lambda *given: looks.append(1) or hash_files(*given))
    ran = run()
    assert [ran[name].cached for name in "abc"] == [True] * 3 and len(looks) == 2

    ran = run(CHAIN.replace("BETWEEN", "run: echo by a task > data.txt"))
    assert (ran["b"].cached, ran.output) == (True, "by a task")

    async def edit_and_approve(question):
        Path("data.txt").write_text("by a person")
        return Answer(approved=True)

    repo.write("data.txt", "old")
    ran = run(CHAIN.replace("BETWEEN", "ask: Go on?"), asker=edit_and_approve)
    assert (ran["b"].cached, ran.output) == (True, "by a person")
