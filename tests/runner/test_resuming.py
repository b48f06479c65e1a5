"""What a resume keeps, and what a teammate then remembers."""

import shutil

import pytest

from teamflow.errors import TeamflowError
from tests.support.model import Refuse
from tests.support.runs import chat, noted, resume, run

pytestmark = pytest.mark.usefixtures("repo")

CHAIN = """
    inputs: {word: {default: b}}
    tasks:
      a: {run: echo a >> ~/notes}
      b: {run: tee -a ~/notes, needs: a, stdin: "{{ inputs.word }} "}
      c: {run: echo c >> ~/notes; false, needs: b}
      apart: {run: "true"}
    """


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ({}, {"a", "b", "apart"}),
        ({"inputs": {"word": "other"}}, {"a", "apart"}),
        ({"text": CHAIN.replace("echo a", "echo A")}, {"apart"}),
        ({"text": CHAIN.replace("a: {run", "a: {description: First, run")}, {"a", "b", "apart"}),
        ({"redo": ["b"]}, {"a", "apart"}),
    ],
)
def test_a_resume_keeps_what_is_unchanged_and_rests_on_what_was_kept(change, kept):
    run(CHAIN, {"word": "given"})
    assert resume(**change).kept == kept
    before = noted()
    assert resume().kept == {"a", "b", "apart"}
    assert noted() == [*before, "c"]
    assert not run().kept


def test_a_moved_head_is_remarked_on(repo):
    run(CHAIN)
    assert "HEAD" not in resume().told
    commit = repo.commit()
    assert commit[:12] in resume().told


def test_a_misspelt_from_is_refused_and_leaves_the_run_as_it_was():
    ran = run(CHAIN)
    with pytest.raises(TeamflowError, match="Did you mean 'apart'"):
        resume(redo=["appart"])
    ran.refresh()
    assert (ran.status, ran.header.sitting) == ("incomplete", 1)


def test_what_only_left_out_is_a_gap_that_a_resume_fills():
    ran = run(CHAIN.replace("; false", ""), only=["b"])
    assert (ran.status, noted()) == ("passed", ["a", "b"])
    assert "apart" in " ".join(ran.outcome.gaps)
    assert (resume(only=["apart"]).status, noted()) == ("passed", ["a", "b"])
    assert (resume().outcome.gaps, noted()) == ([], ["a", "b", "c"])


def test_a_damaged_result_costs_only_its_own_task_and_what_follows():
    results = run(CHAIN).folder.results
    lines = [line[:20] if '"id": "b"' in line else line for line in results.read_text().split("\n")]
    results.write_text("\n".join(lines) + '{"id": "c", "status": "comp')
    ran = resume()
    assert (ran.kept, len(ran.damage)) == ({"a", "apart"}, 1)


def test_a_moved_run_goes_on_where_it_now_is(repo, tmp_path, monkeypatch, teamflow):
    run(CHAIN.replace("echo c >> ~/notes; false", "cat mended"))
    moved = shutil.move(repo.path, tmp_path / "another place")
    monkeypatch.chdir(moved)
    (moved / "mended").write_text("here")
    result = teamflow("resume", "--json").json
    assert (result["output"]["c"], noted()) == ("here", ["a", "b"])
    assert result["dir"].startswith(str(moved))


def test_a_conversation_continues_after_a_resume_and_from_rewinds_it(api):
    def answer(request):
        if request.prompt == "Third" and len(api.requests) == 3:
            return Refuse(400)
        return f"answer-{len(api.requests)}"

    def remembered():
        return [n for n in range(9) if f"answer-{n}" in api.requests[-1].text]

    api.script = answer
    tasks = (
        "tasks: {a: {prompt: First}, b: {prompt: Second, needs: a}, c: {prompt: Third, needs: b}}"
    )
    assert run([chat(api, "ann"), tasks]).status == "incomplete"
    assert (resume().output, remembered()) == ("answer-4", [1, 2])
    assert (resume(redo=["b"]).output, remembered()) == ("answer-6", [1, 5])


def test_a_loop_that_is_redone_forgets_all_its_rounds(api):
    api.script = lambda request: f"answer-{len(api.requests)}"
    run([chat(api, "ann"), "tasks: {a: {prompt: Again, repeat: {until: round == 2, max: 2}}}"])
    assert resume(redo=["a"]).output == "answer-4"
    assert "answer-" not in api.requests[2].text
    assert "answer-3" in api.requests[3].text
