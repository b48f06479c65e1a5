"""Running a command with less of the machine than it would like."""

import resource


def limited(**limits):
    """A `preexec_fn`: `limited(NOFILE=20)` sets both limits, and `NOFILE=(20, 99)` each."""

    def apply():
        for name, limit in limits.items():
            pair = limit if isinstance(limit, tuple) else (limit, limit)
            resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), pair)

    return apply


def assert_refused(finished, *causes, codes=(2, 3)):
    """It stopped with one of these causes in its message, and didn't blame itself."""
    assert finished.code in codes, finished.err[-2000:]
    assert any(cause in finished.err for cause in causes), finished.err[-2000:]
    for sign in ("has a bug", "Exception ignored", "ExceptionGroup", "Errno"):
        assert sign not in finished.err, finished.err[-2000:]
