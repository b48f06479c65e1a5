"""Reading git's real patches for the diff view. No browser is needed."""

import pytest

from teamflow.web.page.diffs import DiffRoom, file_as_data
from teamflow.web.page.patches import passages_of
from teamflow.web.page.renames import with_renames
from tests.support.browsing import new_file

EDIT = "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1,2 +1,2 @@\n x = 1\n-y = 2\n+y = 3\n"


def files_of(patch, room=None):
    room = room or DiffRoom(10_000, 10_000)
    files = with_renames([file for passage in passages_of(patch) for file in passage.files])
    return {data["path"]: data for data in (file_as_data(file, room) for file in files)}


def rows(file):
    lines = [line for line in file["lines"] if "parts" in line]
    return [
        (each["old"], each["new"], "".join(text for _, text in each["parts"])) for each in lines
    ]


def test_every_kind_of_change_is_named_and_no_character_is_hidden(repo):
    before = {"gone.txt": "bye\n", "old.md": "same\n" * 9, "run.sh": "ls\n", "empty.c": ""}
    before |= {"dos.py": b"a = 1\r\nb = 2\r\n", "mixed.txt": b"one\r\n", 'é "q".js': "let a;"}
    for name, content in before.items():
        repo.write(name, content)
    repo.commit()
    (repo / "gone.txt").unlink()
    (repo / "old.md").rename(repo / "new name.md")
    (repo / "run.sh").chmod(0o755)
    (repo / "link").symlink_to("run.sh")
    repo.write("logo.png", b"\x89PNG\x00\x01" * 99)
    repo.write("empty.c", "-- \x1b[2Kdiff --git \x0c\n")
    repo.write("dos.py", b"a = 1\r\nb = 'two'\r\n")
    repo.write("mixed.txt", b"one\n")
    repo.write('é "q".js', "let b;")
    repo.commit()
    repo.git("diff", "--binary", "-M", "--output=../patch", "HEAD~", "HEAD")
    patch = (repo.path.parent / "patch").read_bytes().decode()

    assert [passage.words for passage in passages_of(patch)] == [""]
    files = files_of(patch)
    assert {path: file["notes"] for path, file in files.items() if file["notes"]} == {
        "gone.txt": ["deleted"],
        "link": ["new", "a symbolic link"],
        "logo.png": ["new", "binary"],
        "new name.md": ["was old.md"],
        "run.sh": ["executable"],
    }
    assert rows(files["dos.py"]) == [(1, 1, "a = 1"), (2, None, "b = 2"), (None, 2, "b = 'two'")]
    assert ("string", "'two'") in files["dos.py"]["lines"][-1]["parts"]
    assert rows(files["mixed.txt"]) == [(1, None, "one␍"), (None, 1, "one")]
    assert rows(files["empty.c"]) == [(None, 1, "-- ␛[2Kdiff --git ␌")]
    kinds = [line["kind"] for line in files['é "q".js']["lines"]]
    assert kinds == ["hunk", "removed", "remark", "added", "remark"]


@pytest.mark.parametrize("others", [0, 60])
def test_a_moved_file_shows_only_its_edits(repo, others):
    text = "".join(f"line {number}\n" for number in range(1, 21))
    repo.write("old/é.txt", f"{text}-- end\x0c")
    repo.write("old/run.sh", "ls\n")
    repo.write("gone.txt", "one\n\n\n")
    for number in range(others):
        repo.write(f"old/{number}.txt", f"file {number}\n")
    repo.commit()
    (repo / "old").rename(repo / "new")
    (repo / "gone.txt").unlink()
    (repo / "new/run.sh").chmod(0o755)
    repo.write("new/é.txt", f"{text}++ end\n")
    repo.write("unlike.txt", "two\n\n\n")
    repo.commit()

    files = files_of(repo.git("diff", "--no-renames", "HEAD~", "HEAD"))
    assert len(files) == 4 + others
    assert (files["gone.txt"]["notes"], files["unlike.txt"]["notes"]) == (["deleted"], ["new"])
    moved, edited = files["new/run.sh"], files["new/é.txt"]
    assert (moved["notes"], moved["lines"]) == (["was old/run.sh", "executable"], [])
    assert (edited["notes"], edited["added"], edited["removed"]) == (["was old/é.txt"], 1, 1)
    assert rows(edited)[2:] == [(20, 20, "line 20"), (21, None, "-- end␌"), (None, 21, "++ end")]
    assert [line["kind"] for line in edited["lines"][-3:]] == ["removed", "remark", "added"]


def test_only_a_very_long_line_goes_without_colours():
    long = "x = 1; " * 200
    lines = files_of(new_file("a.py", long, "import os"))["a.py"]["lines"]
    assert [line["parts"][0] for line in lines[1:]] == [("", long), ("keyword", "import")]


@pytest.mark.parametrize("after", ["Apply it?", "\n- a point\n+ another", "- a point", " indented"])
def test_the_words_around_a_patch_are_kept(after):
    first, second = passages_of(f"Look:\n{EDIT}{after}")
    assert (first.words, len(first.files), second.words.strip()) == ("Look:\n", 1, after.strip())


@pytest.mark.parametrize("broken", [EDIT[:-14] + "...", "diff --git \n", "diff --git is a command"])
def test_what_is_no_whole_patch_stays_as_words(broken):
    assert broken.strip() in "".join(passage.words for passage in passages_of(broken))


def test_a_file_that_does_not_fit_loses_its_colours_and_then_its_lines():
    patch = "".join(EDIT.replace("a.py", name) for name in ("a.py", "b.py", "c.py"))
    coloured, plain, named = files_of(patch, DiffRoom(shown=40, coloured=20)).values()
    assert coloured["lines"][-1]["parts"] == [("", "y = "), ("constant", "3")]
    assert plain["lines"][-1]["parts"] == [("", "y = 3")]
    assert (named["lines"], named["added"], named["removed"]) == (None, 1, 1)
