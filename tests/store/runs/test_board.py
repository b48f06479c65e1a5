import json

from teamflow.results import Status, TaskKind, TaskResult
from teamflow.store.masking import Masker
from teamflow.store.runs.board import Board
from teamflow.store.runs.layout import RunFolder
from tests.support.runs import resume, run

RECIPE = """
    name: my team
    tasks:
      done: {run: "true", description: The easy part}
      unwanted: {run: "true", when: 1 > 2}
      broken: {run: test -e mended}
      last: {run: "true", needs: [done, unwanted, broken]}
    """


def entries(ran):
    files = (ran.folder.path / "tasks/my-team").glob("*.json")
    found = {path.stem: json.loads(path.read_text()) for path in files}
    assert all(entry["id"] == name for name, entry in found.items())
    return {entry["subject"]: entry for entry in found.values()}


def test_a_completion_cascades_and_a_failure_keeps_blocking(repo):
    board = entries(run(RECIPE))
    shown = {name: entry["status"] for name, entry in board.items()}
    assert shown == {
        "done": "completed",
        "unwanted": "completed",
        "broken": "pending",
        "last": "pending",
    }
    assert board["done"]["description"] == "The easy part"
    assert board["done"]["blocks"] == [board["last"]["id"]]
    assert board["last"]["blockedBy"] == [board["broken"]["id"]]
    ours = board["last"]["metadata"]["teamflow"]
    assert (ours["status"], sorted(ours["needs"])) == ("blocked", ["broken", "done", "unwanted"])


def test_a_resume_rebuilds_a_board_that_was_emptied(repo):
    for entry in run(RECIPE).folder.path.glob("tasks/*/*.json"):
        entry.unlink()
    repo.write("mended", "")
    board = entries(resume())
    assert [(entry["status"], entry["blockedBy"]) for entry in board.values()] == [
        ("completed", [])
    ] * 4


def test_the_board_keeps_up_with_a_live_run(repo):
    ran = run("""
        tasks:
          first: {run: "true"}
          look:
            needs: first
            timeout: 20s
            env: {DIR: "{{ run.dir }}"}
            run: until grep -sh in_progress "$DIR"/tasks/*/*.json | grep look; do sleep 0.02; done
            output: json
        """)
    assert (ran.output["subject"], ran.output["blockedBy"]) == ("look", [])


def test_tasks_that_have_yet_to_start_wait_only_while_others_end_in_quick_succession(tmp_path):
    board = Board(RunFolder(tmp_path), "r", Masker())
    for number in range(50):
        board.add(TaskResult(f"t{number}", TaskKind.SHELL))
    for number in range(20):
        board.update(TaskResult(f"t{number}", TaskKind.SHELL, Status.COMPLETED))
    board.update(TaskResult("t20", TaskKind.SHELL, Status.RUNNING))
    assert (len(list(board.take_batch())), board.is_behind) == (21, True)
    assert (len(list(board.take_batch())), board.is_behind) == (29, False)
    assert len(list(tmp_path.glob("tasks/r/*.json"))) == 50
