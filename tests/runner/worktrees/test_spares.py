"""A worktree that is made from the last one's files is just like one that is made anew."""

from pathlib import Path

import pytest

from teamflow.store.runs.layout import scratch_folder
from teamflow.workspace import spares
from tests.support.runs import noted, run

# Everything that a task could notice, and then which file on the disk holds one of its files.
LOOK = """
    find . -path ./.git -prune -o -printf '%p %y %m %l\\n' | sort
    grep -r '' . --exclude=.git | sort; git status --short --ignored
    git config --local --get-regexp '^(alias|core.hookspath)' || true
    git for-each-ref --format='%(refname)' refs/notes refs/stash; git log --format=%s
    ls "$(git rev-parse --git-path hooks)"; cat "$(git rev-parse --git-path info/exclude)"
    stat -c %i:%.9Y kept/deep/same.txt >> ~/notes
    """
SPOIL = """
    echo CHANGED > edited.txt; touch -r kept/deep/same.txt edited.txt
    chmod 600 kept/mode.txt quiet/quiet.txt; chmod 500 locked
    rm gone/file.txt; ln kept/linked.txt ~/link
    mv moved elsewhere.hidden; mv swap-a swap; mv swap-b swap-a; mv swap swap-b
    mkdir ~/outside; touch ~/outside/mine; rm -r to-link; ln -s ~/outside to-link
    mkdir -p kept/empty kept/.git sub/inner; touch kept/.git/x
    mkfifo kept/pipe; ln -s / kept/root; echo secret > kept/a.hidden; echo new > new.txt
    git config alias.spoiled status; touch "$(git rev-parse --git-path hooks)/pre-commit"
    echo '*' >> "$(git rev-parse --git-path info/exclude)"
    git commit -qam spoiled; git notes add -m spoiled; echo more >> edited.txt; git stash -q
    """


@pytest.fixture
def project(repo):
    repo.write(".gitignore", "*.hidden\nrecipe.yaml\n")
    for name in ("edited", "kept/deep/same", "kept/mode", "kept/linked", "gone/file", "moved/a"):
        repo.write(f"{name}.txt", "content\n")
    for folder in ("locked", "quiet", "swap-a", "swap-b", "to-link"):
        repo.write(f"{folder}/{folder}.txt", "content\n")
    repo.git("add", "--all")
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},sub")
    repo.git("commit", "-qm", "Files")
    (repo / "sub").mkdir()
    return repo


def three_in_a_row(between, top="", last_worktree="true"):
    """Look, then do something, and then look again, each in a worktree of its own."""
    recipe = """
        tasks:
          first: {worktree: true, run: [bash, -ec, "{{ inputs.look }}"]}
          between: {needs: first, worktree: true, run: [bash, -ec, "{{ inputs.between }}"]}
          last: {needs: between, worktree: LAST, run: [bash, -ec, "{{ inputs.look }}"]}
        inputs: {look: {}, between: {}}
        """
    ran = run([recipe.replace("LAST", last_worktree), top], {"look": LOOK, "between": between})
    assert ran.status == "passed", ran
    assert not scratch_folder(ran.header.id).exists()
    return ran


def was_reused():
    first, last = noted()
    return first == last


@pytest.mark.parametrize("is_large", [False, True])
def test_nothing_of_a_task_reaches_the_next_worktree(project, is_large, monkeypatch):
    spoil = SPOIL
    if is_large:  # Most of its files are written long before the checkout ends.
        monkeypatch.setattr(spares, "_RECENT_NS", 0)
        project.git("config", "core.trustctime", "false")
        spoil = f"sleep 1.1\n{SPOIL}"
    project.write("local.hidden", "copied\n")
    setup = "test ! -e deps; mkdir deps; echo installed > deps/a"
    ran = three_in_a_row(spoil, f"workspace: {{copy: local.hidden, setup: {setup}}}")
    assert was_reused() and (Path.home() / "outside/mine").exists()
    assert ran["last"].output == ran["first"].output
    assert "./deps/a:installed" in ran["last"].output and ran["last"].patch == ""


@pytest.mark.parametrize("holding", ["cd kept", "exec 3>> kept/mode.txt; cd /"])
def test_a_worktree_that_a_process_still_holds_is_not_used_again(project, holding):
    daemon = f"setsid sh -c '{holding}; touch ~/up; exec sleep 60' > /dev/null 2>&1 &"
    three_in_a_row(f"{daemon}\nuntil [ -e ~/up ]; do sleep 0.01; done")
    assert not was_reused()


def test_files_are_written_anew_under_other_attributes(project):
    project.git("checkout", "-qb", "windows")
    project.write("kept/.gitattributes", "*.txt eol=crlf\n")
    project.commit()
    project.git("checkout", "-q", "main")
    ran = three_in_a_row("true", last_worktree="{from: windows}")
    assert "same.txt:content\r" in ran["last"].output
