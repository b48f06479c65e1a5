"""The real `teamflow` command at a terminal, with the test as the person who reads and types."""

import fcntl
import os
import pty
import re
import select
import struct
import termios
import time

_ESCAPE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))")
# Full-screen programs wait for a terminal to say where its cursor is, and what kind it is.
_REPLIES = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62c"}


class AtTerminal:
    def __init__(self, teamflow, *arguments):
        self._terminal, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 50, 160, 0, 0))
        self.process = teamflow.start(
            *arguments,
            env={"TERM": "xterm-256color", "CI": None},
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(theirs)
        self._written = b""

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        os.close(self._terminal)

    @property
    def text(self):
        return _ESCAPE.sub("", self._written.decode(errors="replace"))

    def shows(self, words):
        """Spaces don't count, since a program may move the cursor in their place."""
        return "".join(words.split()) in "".join(self.text.split())

    def read_until(self, condition, timeout=60):
        """`condition` is a function, or words that are to be shown."""
        holds = condition if callable(condition) else lambda: self.shows(condition)
        deadline = time.monotonic() + timeout
        while not holds():
            assert time.monotonic() < deadline, f"No {condition!r} in:\n{self.text[-3000:]}"
            self.read()

    def read(self, seconds=0.05):
        if not select.select([self._terminal], [], [], seconds)[0]:
            return
        try:
            data = os.read(self._terminal, 65536)
        except OSError:  # nobody has the other end open any longer
            time.sleep(seconds)
            return
        self._written += data
        for query, reply in _REPLIES.items():
            os.write(self._terminal, reply * data.count(query))

    def wait_until_quiet(self, seconds=1):
        """Read until no new text has come for a while, as a CLI drops keys while it is busy."""
        text, since = self.text, time.monotonic()
        deadline = since + 15  # for a screen that never stands still
        while time.monotonic() < min(since + seconds, deadline):
            self.read()
            if self.text != text:
                text, since = self.text, time.monotonic()

    def type(self, keys):
        os.write(self._terminal, keys.encode())

    def exit_code(self):
        self.read_until(lambda: self.process.poll() is not None)
        self.read()
        return self.process.returncode
