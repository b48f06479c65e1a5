"""A real `dask scheduler` and its `dask worker`s, each a process, on loopback."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

_QUIET = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class DaskCluster:
    """A worker has WORKER set to its name, and a folder of its own as its working directory."""

    def __init__(self, folder, *, protocol="tcp", env=None):
        self.folder, self._protocol = Path(folder), protocol
        self._env = os.environ | (env or {})
        self.processes = {}
        self.address = None

    def __enter__(self):
        note = self.folder / "scheduler.json"
        self._start("scheduler", "scheduler", "--port", "0", "--scheduler-file", note)
        self._await("scheduler", lambda: note.exists() and note.read_text().endswith("}"))
        self.address = json.loads(note.read_text())["address"]
        return self

    def __exit__(self, *_):
        for name in list(self.processes):
            self.kill(name)

    def add_workers(self, threads=2, **variables_by_name):
        for name, variables in variables_by_name.items():
            arguments = ("--no-nanny", "--name", name, "--nthreads", threads)
            place = ("--local-directory", self.folder / name)
            self._start(name, "worker", self.address, *arguments, *place, WORKER=name, **variables)
        for name in variables_by_name:
            self._await(name, lambda name=name: "Registered to" in self.log(name))

    def kill(self, name):
        with self.processes.pop(name) as process:
            process.kill()

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def _start(self, name, *arguments, **variables):
        (self.folder / name).mkdir(parents=True)
        argv = [sys.executable, "-m", "dask", *arguments, *_QUIET, "--protocol", self._protocol]
        with (self.folder / f"{name}.log").open("w") as log:
            self.processes[name] = subprocess.Popen(
                list(map(str, argv)),
                cwd=self.folder / name,
                env=self._env | variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _await(self, name, ready):
        deadline = time.monotonic() + 90
        while not ready():
            assert self.processes[name].poll() is None, self.log(name)
            assert time.monotonic() < deadline, self.log(name)
            time.sleep(0.05)
