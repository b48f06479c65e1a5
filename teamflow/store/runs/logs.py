"""The files of each attempt's transcript, stdout and stderr."""

from __future__ import annotations

import codecs
import re
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from teamflow.store.files import Appender, LineReader, encode, make_folder, write_atomically
from teamflow.store.masking import Masker, StreamMasker
from teamflow.store.secret_markers import MASK, disable_patch

Stream = Literal["stdout", "stderr"]

_TRANSCRIPT = "transcript.jsonl"
_STREAMS = ("stdout", "stderr")
# It gets a line whenever writing moves on from one log to another, with the length of the one that
# was left: in entries for the transcript, and in characters for a stream.
_ORDER = "order.jsonl"
_LOG_FILE = re.compile(r"(?P<execution>\d+)-(?P<attempt>\d+)\.(transcript\.jsonl|stdout|stderr)")
_Utf8Decoder = codecs.getincrementaldecoder("utf-8")


class AttemptLog:
    """Writes one attempt's logs, masked. A file is created once there is something to put in it."""

    def __init__(self, find_folder: Callable[[], Path], attempt: str, masker: Masker) -> None:
        self._find_folder = find_folder
        self._attempt = attempt
        self._masker = masker
        self._files: dict[str, Appender] = {}
        self._streams: dict[Stream, tuple[codecs.IncrementalDecoder, StreamMasker]] = {}
        self._deltas = StreamMasker(masker)
        self._lengths: Counter[str] = Counter()
        self._latest_log: str | None = None

    @cached_property
    def _folder(self) -> Path:
        """Finding it takes a look at the disk, which a silent command is spared."""
        return self._find_folder()

    def note(self, kind: str, text: str) -> None:
        """Add to the transcript: a prompt, an answer, an error, or one of an agent's activities."""
        if kind == "delta":
            self._transcribe(kind, self._deltas.feed(text))
            return
        self._transcribe("delta", self._deltas.rest())
        self._transcribe(kind, self._masker.text(text))

    def write(self, stream: Stream, data: bytes) -> None:
        if stream not in self._streams:
            self._streams[stream] = (_Utf8Decoder("replace"), StreamMasker(self._masker))
        decoder, masker = self._streams[stream]
        masked = masker.feed(decoder.decode(data))
        self._add(stream, masked.encode(), len(masked))

    def keep_patch(self, patch: str) -> Path:
        """Save a patch as a file that `git apply` takes, unless a secret had to be masked."""
        masked = self._masker.text(patch)
        if masked != patch:
            masked = disable_patch(masked, [MASK])
        make_folder(self._folder)
        path = self._folder / f"{self._attempt}.patch"
        write_atomically(path, masked.encode(errors="surrogateescape"))
        return path

    def close(self) -> None:
        try:
            self._transcribe("delta", self._deltas.rest())
            for stream, (_, masker) in self._streams.items():
                rest = masker.rest()
                self._add(stream, rest.encode(), len(rest))
        finally:
            while self._files:
                _, file = self._files.popitem()
                file.close()

    def _transcribe(self, kind: str, text: str) -> None:
        if text:
            entry = {"time": round(time.time(), 3), "kind": kind, "text": text}
            self._add(_TRANSCRIPT, encode(entry), 1)

    def _add(self, log: str, data: bytes, length: int) -> None:
        if not data:
            return
        left = self._latest_log
        if left and left != log:
            self._append(_ORDER, encode({"log": left, "length": self._lengths[left]}))
        self._append(log, data)
        self._latest_log = log
        self._lengths[log] += length

    def _append(self, suffix: str, data: bytes) -> None:
        if suffix not in self._files:
            make_folder(self._folder)
            self._files[suffix] = Appender(self._folder / f"{self._attempt}.{suffix}")
        self._files[suffix].append(data)


@dataclass(frozen=True)
class LogEntry:
    """A line of a transcript, or a piece of a stream. `logs --json` prints these fields' names."""

    attempt: str  # "2-1" is the first attempt of the second execution
    kind: str  # prompt, answer, error, delta, message, tool, denied, notice, stdout or stderr
    text: str


class LogReader:
    """Reads one task's logs as they grow, in the order in which they were written."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._attempts: dict[str, _AttemptReader] = {}

    def read_new(self) -> list[LogEntry]:
        entries = []
        for attempt in self._attempts_logged():
            if attempt not in self._attempts:
                self._attempts[attempt] = _AttemptReader(self._folder, attempt)
            entries += self._attempts[attempt].read_new()
        return entries

    def _attempts_logged(self) -> list[str]:
        """Oldest first."""
        names = filter(None, (_LOG_FILE.fullmatch(path.name) for path in self._folder.glob("*")))
        numbers = {(int(name["execution"]), int(name["attempt"])) for name in names}
        return [f"{execution}-{attempt}" for execution, attempt in sorted(numbers)]


class _AttemptReader:
    """Reads one attempt's transcript, stdout and stderr, and weaves them together again."""

    def __init__(self, folder: Path, attempt: str) -> None:
        self._attempt = attempt
        self._order = LineReader(folder / f"{attempt}.{_ORDER}")
        self._transcript = LineReader(folder / f"{attempt}.{_TRANSCRIPT}")
        self._streams = {name: _TextFileReader(folder / f"{attempt}.{name}") for name in _STREAMS}
        self._lengths_read: Counter[str] = Counter()

    def read_new(self) -> list[LogEntry]:
        switches = self._order.read_new()  # First, so that all that they count has been written.
        new: dict[str, Sequence[Any]] = {_TRANSCRIPT: self._transcript.read_new()}
        new |= {name: stream.read_new() for name, stream in self._streams.items()}

        ends = [(str(each.get("log")), each.get("length")) for each in switches]
        ends += [(log, self._lengths_read[log] + len(rest)) for log, rest in new.items()]
        offsets = self._lengths_read.copy()
        entries = []
        for log, end in ends:
            if log not in new or not isinstance(end, int) or end <= self._lengths_read[log]:
                continue
            piece = new[log][self._lengths_read[log] - offsets[log] : end - offsets[log]]
            self._lengths_read[log] += len(piece)
            entries += self._as_entries(log, piece)
        return entries

    def _as_entries(self, log: str, piece: Sequence[Any]) -> list[LogEntry]:
        if isinstance(piece, str):
            return [LogEntry(self._attempt, log, piece)] if piece else []
        return [
            LogEntry(self._attempt, str(line.get("kind")), str(line.get("text"))) for line in piece
        ]


class _TextFileReader:
    """Reads a text file as it grows. A character that is half written waits for the next read."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0
        self._decoder = _Utf8Decoder("replace")

    def read_new(self) -> str:
        if not self._path.exists():
            return ""
        with self._path.open("rb") as file:
            file.seek(self._offset)
            data = file.read()
        self._offset += len(data)
        return self._decoder.decode(data)
