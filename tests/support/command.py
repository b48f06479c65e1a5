"""The real `teamflow` command, as a subprocess."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, f"exit {self.code} with nothing on stdout:\n{self.err}"
        return json.loads(self.out)


class Teamflow:
    def __init__(self):
        self._started = []

    def __call__(self, *arguments, input="", timeout=120, **options):
        process = self.start(*arguments, stdin=subprocess.PIPE, **options)
        return self.finish(process, input=input, timeout=timeout)

    def start(self, *arguments, env=None, **options):
        """A `Popen` in a session of its own. `env` adds variables, or with None removes them."""
        variables = os.environ | (env or {})
        defaults = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "encoding": "utf-8",
            "start_new_session": True,
        }
        process = subprocess.Popen(
            [sys.executable, "-m", "teamflow", *map(str, arguments)],
            env={name: str(value) for name, value in variables.items() if value is not None},
            **defaults | options,
        )
        self._started.append(process)
        return process

    def finish(self, process, *, input=None, timeout=120):
        """Wait for a process from `start`."""
        out, err = process.communicate(input, timeout)
        assert "Traceback (most recent call last)" not in (err or ""), err
        return Finished(process.returncode, out, err)

    def close(self):
        for process in self._started:
            with process:
                process.kill()
