import json
import subprocess

import pytest

from teamflow.store.runs.writer import RunWriter
from tests.support.runs import run


@pytest.mark.parametrize("beside", ["true", "until [ -e done ]; do sleep 0.02; done"])
def test_a_result_is_synced_before_a_dependant_starts_alone_or_not(repo, monkeypatch, beside):
    synced = set()
    synced_at_start = {}
    real_sync, real_popen = RunWriter.sync, subprocess.Popen

    def sync(writer):
        lines = writer.folder.results.read_text().splitlines()
        real_sync(writer)
        synced.update(json.loads(line)["id"] for line in lines)

    def popen(argv, **options):
        synced_at_start[argv[-1]] = set(synced)
        return real_popen(argv, **options)

    monkeypatch.setattr(RunWriter, "sync", sync)
    monkeypatch.setattr(subprocess, "Popen", popen)
    run(f"""
        tasks:
          beside: {{run: "{beside}"}}
          a: {{run: [echo, a]}}
          b: {{run: [echo, b], needs: a}}
          c: {{run: [touch, done], needs: b}}
        """)
    assert "a" in synced_at_start["b"]
    assert "b" in synced_at_start["done"]
