import socket
import subprocess
from contextlib import closing
from textwrap import dedent

import pytest

from tests.support.repo import Repo
from tests.support.waiting import eventually

RECIPE = """
    tasks:
      check: {run: ["{{ recipe.dir }}/../scripts/check.sh"]}
      docs: {run: echo docs}
    """


class Publisher(Repo):
    """A repository of shared recipes."""

    def __init__(self, path):
        super().__init__(path)
        self.url = f"file://{path}"
        self.write("team/checks.yaml", dedent(RECIPE))

    def release(self, word, tag="v1"):
        """Tag a commit whose script prints `word`, and give its id."""
        self.write("scripts/check.sh", f"#!/bin/sh\necho {word}\n").chmod(0o755)
        commit = self.commit()
        self.git("tag", "--force", "--annotate", "--message", word, tag)
        return commit

    def address(self, ref="v1", path="team/checks.yaml"):
        return f"git+{self.url}@{ref}#{path}"


class GitDaemon:
    """Git's own server, on loopback, for one repository."""

    def __init__(self, publisher):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        # `git daemon` would start it as a child, which would outlive the end of its parent.
        program = f"{publisher.git('--exec-path')}/git-daemon"
        options = ["--listen=127.0.0.1", f"--port={self._port}", "--export-all"]
        self._process = subprocess.Popen(
            [program, *options, f"--base-path={publisher.path.parent}"]
        )
        publisher.url = f"git://127.0.0.1:{self._port}/{publisher.path.name}"
        eventually(self._is_listening)

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0

    def close(self):
        self._process.kill()
        self._process.wait()


@pytest.fixture
def publisher(tmp_path):
    publisher = Publisher(tmp_path / "recipes")
    publisher.first = publisher.release("one")
    return publisher


@pytest.fixture
def server(publisher):
    with closing(GitDaemon(publisher)) as daemon:
        yield daemon
