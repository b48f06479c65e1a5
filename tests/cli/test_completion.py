import shlex
import subprocess
import sys

import pytest

from teamflow.store.runs.layout import Store

pytestmark = pytest.mark.slow


def offered(line):
    """What a real bash offers at the end of `line`, set up as the manual says."""
    words = ["teamflow", *line.split(" ")]
    script = f"""
        eval "$(_TEAMFLOW_COMPLETE=bash_source teamflow)"
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _teamflow_completion teamflow
        echo "${{COMPREPLY[@]}}"
    """
    return subprocess.check_output(["bash", "-c", script], text=True).split()


@pytest.mark.skipif(sys.platform == "darwin", reason="Completion needs bash 4.4 or later.")
def test_bash_completes_commands_options_choices_and_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = Store.locate().new_run()
    run.header.touch()
    assert offered("re") == ["resume", "review", "report", "reject", "retry"]
    assert offered("ui --p") == ["--port"]
    assert offered("graph --format m") == ["mermaid"]
    assert offered("ui 2") == [run.path.name]


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_get_a_script(teamflow, shell):
    script = teamflow(env={"_TEAMFLOW_COMPLETE": f"{shell}_source"})
    assert f"_TEAMFLOW_COMPLETE={shell}_complete" in script.out
