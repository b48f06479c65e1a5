import ctypes
import os
import shutil
import subprocess
from contextlib import ExitStack

import pytest


class Disk:
    """A small file system at `path` that only commands started with `preexec_fn=enter` see."""

    def __init__(self, path, shell):
        self.path, self._shell = path, shell

    def mount(self, options):
        self._shell.stdin.write(f"mount -t tmpfs -o {options} none '{self.path}'; echo $?\n")
        self._shell.stdin.flush()
        return self._shell.stdout.readline() == "0\n"

    def change(self, options):
        assert self.mount(f"remount,{options}")

    def enter(self):
        here = os.open(".", os.O_RDONLY)
        place = os.readlink(f"/proc/self/fd/{here}")  # noqa: PTH115
        spaces = [os.open(f"/proc/{self._shell.pid}/ns/{k}", os.O_RDONLY) for k in ("user", "mnt")]
        for space in spaces:
            assert ctypes.CDLL(None).setns(space, 0) == 0
        os.chdir(place)


@pytest.fixture
def disk(tmp_path):
    reason = "A disk of the test's own needs `unshare`, and a machine that allows user namespaces."
    command = ["unshare", "--map-root-user", "--mount", "sh"]
    if not shutil.which("unshare") or subprocess.run([*command, "-c", ":"]).returncode:
        pytest.skip(reason)
    (tmp_path / "disk").mkdir()
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        disk = Disk(tmp_path / "disk", stack.enter_context(subprocess.Popen(command, **pipes)))
        if not disk.mount("size=16m"):
            pytest.skip(reason)
        yield disk
