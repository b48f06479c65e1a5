"""One child and its pipes, served by one trio task and no thread.

All of a child's descriptors sit in one selector, and trio waits on that. This is several times
cheaper than a task for each pipe, which counts in a recipe of thousands of small commands.
"""

import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO

import trio

from teamflow.processes.errors import ProcessError, explain
from teamflow.processes.leftover_names import names_in_group
from teamflow.processes.supervisor import hurried_since, supervisor
from teamflow.processes.watchdog import GRACE, end_survivors, find_survivors, signal_group

Sink = Callable[[bytes], None]

_CHUNK = 64 * 1024
_LARGEST_PIPE = 1024 * 1024
_STDERR_TAIL = 8 * 1024
# Time for `> >(tee log)` to finish behind a program, or for a daemon to leave its group.
_SETTLE_SECONDS = 0.2
_LEFTOVER_GRACE = 1.0


class Process:
    """A child that leads its own process group, so that all it starts can be ended with it.

    Building one starts the program. The caller awaits `serve`, and must always call `close`.
    """

    def __init__(
        self,
        argv: Sequence[str],
        cwd: Path | str,
        env: Mapping[str, str] | None,
        *,
        takes_input: bool,
        on_stdout: Sink,
        on_stderr: Sink | None,
    ) -> None:
        if not argv or not argv[0]:
            raise ProcessError("The command is empty.")
        self.exit_code: int | None = None
        self.leftovers: list[str] = []  # what it left running in its group, which was then ended
        self._owns_group = True
        self._on_stdout = on_stdout
        self._on_stderr = on_stderr
        self._stderr = b""
        self._unsent = bytearray()
        self._input_ended = False
        self._watched: set[IO[bytes]] = set()  # the pipes that are in the selector
        self._started_at = time.monotonic()
        self._supervisor = supervisor()
        environment = self._supervisor.environment(env)
        try:
            with ExitStack() as resources:
                self._start(argv, cwd, environment, takes_input, resources)
                self._resources = resources.pop_all()
        except (OSError, ValueError) as error:
            raise explain(error, argv, Path(cwd), environment) from None

    def _start(
        self,
        argv: Sequence[str],
        cwd: Path | str,
        env: Mapping[str, str],
        takes_input: bool,
        resources: ExitStack,
    ) -> None:
        """Start the program. `resources` undoes each step, in reverse, if a later one fails."""
        self._supervisor.start()
        self._selector = resources.enter_context(selectors.DefaultSelector())
        popen = subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE if takes_input else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            # A session, not just a group: the terminal's Ctrl-C must reach the runner alone.
            start_new_session=True,
        )
        self._popen = popen
        self.pid = popen.pid
        self._supervisor.watch(self.pid)
        resources.callback(self._release_group)
        resources.enter_context(popen)
        resources.callback(self._kill_if_running)
        self._exit_fd = _readable_on_exit(popen)
        resources.callback(os.close, self._exit_fd)
        self._selector.register(self._exit_fd, selectors.EVENT_READ, self._reap)
        self._watch_pipes(popen)

    def _watch_pipes(self, popen: "subprocess.Popen[bytes]") -> None:
        assert popen.stdout and popen.stderr
        self._stdin = popen.stdin
        self._stdout = popen.stdout
        self._sinks = {popen.stdout: self._on_stdout, popen.stderr: self._keep_stderr}
        if popen.stdin:
            os.set_blocking(popen.stdin.fileno(), False)
        for pipe in self._sinks:
            os.set_blocking(pipe.fileno(), False)
            self._watch_output(pipe)

    @property
    def stderr(self) -> str:
        return self._stderr.decode(errors="replace")

    def write(self, data: bytes, *, last: bool = False) -> None:
        """Queue input, and close stdin after it if it is the `last`."""
        if self._stdin and not self._input_ended:
            self._unsent += data
            self._input_ended = last
            self._flush()

    def terminate(self) -> None:
        if self.exit_code is None:
            signal_group(self.pid, signal.SIGTERM)

    def pause_stdout(self) -> None:
        self._stop_watching(self._stdout)

    def resume_stdout(self) -> None:
        if self.exit_code is None and self._stdout in self._sinks:
            self._watch_output(self._stdout)

    async def serve(self) -> None:
        """Feed and drain the pipes until the program exits, and then end the rest of its group."""
        while self.exit_code is None:
            await self._serve_ready()
        if self._group_is_alive():
            await self._let_group_settle()
            self.leftovers = names_in_group(self.pid)
            await self._end_group(_LEFTOVER_GRACE)
        self._release_group()
        self._drain()

    async def close(self) -> None:
        """End whatever still runs and release everything. Cancellation doesn't cut this short."""
        with self._resources:
            self._close_stdin()
            if self.exit_code is None or (self._owns_group and self._group_is_alive()):
                self.resume_stdout()
                await self._end_group(GRACE)
                self._drain()
            if self.exit_code is None:
                self._kill_if_running()
                self._reap()

    def _group_is_alive(self) -> bool:
        return bool(find_survivors({self.pid}))

    async def _let_group_settle(self) -> None:
        deadline = time.monotonic() + _SETTLE_SECONDS
        while time.monotonic() < deadline and self._group_is_alive():
            with trio.move_on_after(_SETTLE_SECONDS / 20):
                await self._serve_ready()

    def _release_group(self) -> None:
        """Stop treating the group as ours.

        Once a group is empty, the system may give its number to an unrelated process, and that
        can be long before `close` is called.
        """
        if self._owns_group:
            self._owns_group = False
            self._supervisor.forget(self.pid)

    async def _end_group(self, grace: float) -> None:
        hurried = partial(hurried_since, self._started_at)
        try:
            for pause in end_survivors({self.pid}, grace=grace, hurried=hurried):
                # The pipes are still served: a trap that prints must not block.
                with trio.move_on_after(pause, shield=True):
                    await self._serve_ready()
                    while self.exit_code is None or self._sinks:
                        await self._serve_ready()
        except BaseException:
            signal_group(self.pid, signal.SIGKILL)
            raise

    async def _serve_ready(self) -> None:
        """Wait until a descriptor is ready, and call the handler that it was registered with."""
        await trio.lowlevel.wait_readable(self._selector.fileno())
        for key, _ in self._selector.select(0):
            handler = key.data
            handler()

    def _watch(self, pipe: IO[bytes], event: int, handler: Callable[[], object]) -> None:
        if pipe not in self._watched:
            self._selector.register(pipe.fileno(), event, handler)
            self._watched.add(pipe)

    def _watch_output(self, pipe: IO[bytes]) -> None:
        self._watch(pipe, selectors.EVENT_READ, partial(self._read, pipe))

    def _stop_watching(self, pipe: IO[bytes]) -> None:
        if pipe in self._watched and not pipe.closed:
            self._selector.unregister(pipe.fileno())
            self._watched.remove(pipe)

    def _read(self, pipe: IO[bytes]) -> bool:
        """Pass one chunk to the pipe's sink, and return whether there was one."""
        try:
            data = os.read(pipe.fileno(), _CHUNK)
        except BlockingIOError:
            return False
        if not data:
            self._close_output(pipe)
            return False
        sink = self._sinks[pipe]
        try:
            sink(data)
        except BaseException:
            self._close_output(pipe)  # or the sink would raise again during the clean-up
            raise
        return True

    def _close_output(self, pipe: IO[bytes]) -> None:
        del self._sinks[pipe]
        self._stop_watching(pipe)
        pipe.close()

    def _drain(self) -> None:
        """Read what is left, but no more than a pipe holds: a daemon may write to it for ever."""
        for pipe in list(self._sinks):
            for _ in range(_LARGEST_PIPE // _CHUNK):
                if not self._read(pipe):
                    break

    def _keep_stderr(self, data: bytes) -> None:
        self._stderr = (self._stderr + data)[-_STDERR_TAIL:]
        if self._on_stderr:
            self._on_stderr(data)

    def _flush(self) -> None:
        """Write as much input as the pipe takes now, and arrange to write the rest later."""
        if not self._stdin:
            return
        try:
            written = os.write(self._stdin.fileno(), self._unsent)
        except BlockingIOError:
            written = 0
        except BrokenPipeError:  # A program need not read its input.
            self._close_stdin()
            return
        del self._unsent[:written]
        if self._unsent:
            self._watch(self._stdin, selectors.EVENT_WRITE, self._flush)
        elif self._input_ended:
            self._close_stdin()
        else:
            self._stop_watching(self._stdin)

    def _close_stdin(self) -> None:
        if self._stdin:
            self._stop_watching(self._stdin)
            self._stdin.close()
            self._stdin = None
            self._unsent.clear()

    def _reap(self) -> None:
        self._selector.unregister(self._exit_fd)
        code = self._popen.wait()
        if code < 0:  # Signal N ended it, which shells report as 128 + N.
            code = 128 - code
        self.exit_code = code

    def _kill_if_running(self) -> None:
        if self._popen.returncode is None:
            signal_group(self.pid, signal.SIGKILL)


def _readable_on_exit(popen: "subprocess.Popen[bytes]") -> int:
    """A file descriptor that becomes readable when the child exits."""
    try:
        return int(getattr(os, "pidfd_open")(popen.pid))  # noqa: B009 (only Linux has it)
    except (AttributeError, OSError):  # macOS, or a sandbox that forbids the call
        readable, writable = os.pipe()

    def wait() -> None:
        popen.wait()
        os.close(writable)

    threading.Thread(target=wait, daemon=True).start()
    return readable
