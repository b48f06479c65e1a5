from contextlib import closing

from teamflow.store.masking import Masker
from teamflow.store.runs.logs import AttemptLog, LogReader


def read(reader):
    return [(entry.attempt, entry.kind, entry.text) for entry in reader.read_new()]


def test_characters_and_secrets_that_straddle_writes_come_out_right(tmp_path):
    text = "🙂 hunter2-hunter2 \u2028 hunt"
    with closing(AttemptLog(lambda: tmp_path, "1-1", Masker({"A_KEY": "hunter2-hunter2"}))) as log:
        for byte in text.encode():
            log.write("stdout", bytes([byte]))
        for character in text:
            log.note("delta", character)
    entries = read(LogReader(tmp_path))
    for kind in ("stdout", "delta"):
        assert "".join(each[2] for each in entries if each[1] == kind) == "🙂 *** \u2028 hunt"


def test_a_reader_gets_each_entry_once_in_the_order_of_attempts(tmp_path):
    reader = LogReader(tmp_path / "task")
    assert read(reader) == []
    for attempt in ("2-1", "1-10", "1-2"):
        with closing(AttemptLog(lambda: tmp_path / "task", attempt, Masker())) as log:
            log.note("prompt", "Hello")
    assert [attempt for attempt, *_ in read(reader)] == ["1-2", "1-10", "2-1"]
    with closing(AttemptLog(lambda: tmp_path / "task", "2-1", Masker())) as log:
        log.write("stderr", b"bad \xff byte")
    assert read(reader) == [("2-1", "stderr", "bad \ufffd byte")]
    assert read(reader) == []


def test_logs_are_read_in_the_order_of_their_writing_whenever_they_are_read(tmp_path):
    written = [("prompt", "Go"), ("stdout", "é1\n"), ("stderr", "2\n"), ("stdout", "3\n")]
    written += [("tool", "ls"), ("stderr", "4\n"), ("answer", "Done")]
    follower, followed = LogReader(tmp_path), []
    with closing(AttemptLog(lambda: tmp_path, "1-1", Masker())) as log:
        for number, (kind, text) in enumerate(written):
            if kind.startswith("std"):
                log.write(kind, text.encode())
            else:
                log.note(kind, text)
            if number % 3 == 0:
                followed += read(follower)
    assert followed == read(LogReader(tmp_path)) == [("1-1", *entry) for entry in written]
