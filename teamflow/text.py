"""Text for people to read: made safe for a terminal or a CI log, shortened, or formatted."""

import re

# Controls but for tab and newline, the marks that reorder text, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# GitHub obeys `::name::` at the start of a line, and `##[name]` anywhere; Azure `##vso[`.
_LOG_COMMAND = re.compile(r"^([^\S\n]*:)(?=:)|(#)(?=#(?:vso)?\[)", re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_ZERO_WIDTH_SPACE = "\u200b"
_LONGEST_TAIL = 2000


def printable(text: str) -> str:
    """Disarm the escape sequences and CI log commands in a user's or a model's text."""
    text = text.replace("\r\n", "\n")
    text = _UNPRINTABLE.sub(_as_escape, text)
    return _LOG_COMMAND.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)


def _as_escape(found: re.Match[str]) -> str:
    return found[0].encode("unicode_escape").decode()


def without_colours(text: str) -> str:
    """Some programs colour their output even for a pipe."""
    return _COLOUR.sub("", text)


def one_line(text: str, width: int = 200) -> str:
    """Collapse all whitespace, and cut the text to `width` characters."""
    start = text[: width * 4]  # The text may be megabytes long.
    return shortened(" ".join(start.split()), width)


def shortened(text: str, width: int = 60) -> str:
    """Cut the text to `width` characters, the last of which shows the cut."""
    if len(text) <= width:
        return text
    return text[: width - 1] + "…"


def last_lines(text: str, most: int = 20) -> str:
    """The end of a program's output, which is where it usually says what went wrong."""
    tail = text.strip()
    if len(tail) > _LONGEST_TAIL:
        tail = "…" + tail[1 - _LONGEST_TAIL :]
    return "\n".join(tail.split("\n")[-most:])


def pluralise(number: int, noun: str) -> str:
    """Write "1 task" or "1,200 tasks"."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def duration(seconds: float) -> str:
    """Write "4.5s", "2m05s" or "1h30m"."""
    if seconds < 60:
        return f"{round(seconds, 1):g}s"
    minutes, seconds = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes}m{seconds:02}s"
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h{minutes:02}m"


def dollars(cost: float) -> str:
    """Write a cost in cents, or more finely if it is under one."""
    if 0 < cost < 0.01:
        return f"${cost:.4f}"
    return f"${cost:,.2f}"
