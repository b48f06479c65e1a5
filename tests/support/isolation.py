"""Cuts this process and its children off from the machine's network, home, keys and agents."""

import ctypes
import fcntl
import os
import shutil
import socket
import struct
import sys
import tempfile
import uuid
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from tests.support.npm import Unavailable

AGENTS = {"claude", "codex", "gemini", "opencode"}
# Gemini CLI strips most variables from the commands that it runs, but none with this prefix.
MARKER = "GEMINI_CLI_TEST_ID"
MACHINE = dict(os.environ)
BROWSERS = MACHINE.get("PLAYWRIGHT_BROWSERS_PATH") or str(
    Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache") / "ms-playwright"
)

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


@cache
def leave_network():
    """Move this process to a loopback-only network for good, or raise `Unavailable`."""
    if sys.platform != "linux":
        raise Unavailable("a loopback-only network needs Linux namespaces")
    if len(list(Path("/proc/self/task").iterdir())) > 1:
        raise Unavailable("a thread is already running, and it would keep the machine's network")
    for flags in (CLONE_NEWNET, CLONE_NEWUSER | CLONE_NEWNET):
        if _works_in_a_child(flags):
            return _unshare(flags)
    raise Unavailable("this machine allows neither a network namespace nor a user namespace")


def _works_in_a_child(flags):
    # There is no way back from a namespace that was only half set up.
    if (pid := os.fork()) == 0:
        try:
            _unshare(flags)
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(pid, 0)[1] == 0


def _unshare(flags):
    user, group = os.getuid(), os.getgid()
    if ctypes.CDLL(None, use_errno=True).unshare(flags):
        raise OSError(ctypes.get_errno(), "unshare")
    if flags & CLONE_NEWUSER:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with socket.socket() as probe:
        fcntl.ioctl(probe, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def tools_path(shadows):
    """A PATH with Python, Node, git and the system's tools, but no agent CLI.

    A folder that holds an agent gives way to one under `shadows` with links to the rest.
    """
    found = [shutil.which(tool, path=MACHINE.get("PATH")) for tool in ("node", "git")]
    folders = [Path(program).parent for program in (sys.executable, *found) if program]
    path = []
    for number, folder in enumerate(dict.fromkeys([*folders, Path("/usr/bin"), Path("/bin")])):
        if not any((folder / agent).exists() for agent in AGENTS):
            path.append(folder)
            continue
        path.append(shadows / f"bin{number}")
        path[-1].mkdir()
        for program in folder.iterdir():
            if program.name not in AGENTS:
                (path[-1] / program.name).symlink_to(program)
    return os.pathsep.join(map(str, path))


@contextmanager
def clean_environment(path=None):
    """Replace `os.environ` with one that has an empty home and nothing of the machine's."""
    before, temp_before = dict(os.environ), tempfile.tempdir
    # A short name: Unix sockets are made under TMPDIR, and their paths are limited.
    root = Path(tempfile.mkdtemp(prefix="tf", dir=MACHINE.get("TMPDIR", "/tmp"))).resolve()
    (root / "home").mkdir()
    (root / "tmp").mkdir()
    os.environ.clear()
    os.environ.update(
        {name: value for name, value in MACHINE.items() if name.startswith("TEAMFLOW_TEST_")},
        PATH=path or tools_path(root),
        HOME=str(root / "home"),
        TMPDIR=str(root / "tmp"),
        LANG="C.UTF-8",
        TERM="dumb",
        GIT_CONFIG_NOSYSTEM="1",
        GIT_AUTHOR_NAME="Test",
        GIT_AUTHOR_EMAIL="test@example.com",
        GIT_COMMITTER_NAME="Test",
        GIT_COMMITTER_EMAIL="test@example.com",
        PLAYWRIGHT_BROWSERS_PATH=BROWSERS,
        **{MARKER: uuid.uuid4().hex},
    )
    tempfile.tempdir = None
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
        tempfile.tempdir = temp_before
        shutil.rmtree(root, ignore_errors=True)
