"""Anybody's text as Markdown that only shows it: no mention, link, image, HTML or log command.

Nothing is filtered. The text is taken apart, and the little markup that survives (code, bold and
list items) is written afresh, so that no parser can read it differently from us.
"""

import re

from teamflow.text import one_line, printable

_BREAK = "\u200b"
_SPECIAL = re.compile(r"[\\`*\[\]<&|~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)
_REFERENCE = re.compile(r"@(?=\S)|#(?=\d)|\bGH-(?=\d)", re.IGNORECASE)
_SPAN = re.compile(r"(?<!`)(`{1,3})(?!`)(.{1,400}?)(?<!`)\1(?!`)|(?<!\S)\*\*(\w[^*`]{0,200})\*\*")
_FENCE = re.compile(r"( *)(`{3,}|~{3,}) *([^`]*)")
_ITEM = re.compile(r"(?:[-*+]|(\d{1,3})[.)]) +")
_OPENS_A_BLOCK = re.compile(r"^(?=[-+#>=:/])|^\d+(?=[.)](?:\s|$))")


def plain(text: str, width: int = 300) -> str:
    """One line with no markup at all, fit for a table's cell or the start of a line."""
    return _at_line_start(_words(printable(one_line(text, width))))


def phrase(text: str, width: int = 300) -> str:
    """One line that keeps its `code`."""
    return _at_line_start(_spans(printable(one_line(text, width))))


def code(text: str, width: int = 300) -> str:
    text = _short_runs(printable(one_line(text, width))) or " "
    ticks = _ticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def block(text: str, language: str = "") -> str:
    text = _short_runs(printable(text))
    fence = _ticks(text, 3)
    return f"{fence}{language}\n{text}\n{fence}" if text else f"{fence}{language}\n{fence}"


def fits_a_block(text: str) -> bool:
    """Whether `block` shows it exactly."""
    return _short_runs(printable(text)) == text


def prose(text: str) -> str:
    """Paragraphs, lists and code."""
    written = []
    lines = iter(printable(text).split("\n"))
    for line in lines:
        if not (opening := _FENCE.fullmatch(line)):
            written.append(_prose_line(line.strip()))
            continue
        indent, fence, language = opening.groups()
        inside = []
        for inner in lines:
            if inner.strip().startswith(fence) and not inner.strip().strip(fence[0]):
                break
            inside.append(inner.removeprefix(indent))
        written += ["", block("\n".join(inside), _language(language.strip())), ""]
    return "\n".join(written).strip("\n")


def _language(name: str) -> str:
    # GitHub acts on these, and doesn't just colour them.
    active = name.lower().startswith(
        ("suggestion", "mermaid", "math", "geojson", "topojson", "stl")
    )
    return name if re.fullmatch(r"[A-Za-z0-9+]{1,20}", name) and not active else ""


def _prose_line(line: str) -> str:
    if not (item := _ITEM.match(line)):
        return _at_line_start(_spans(line))
    return (f"{item[1]}. " if item[1] else "- ") + _at_line_start(_spans(line[item.end() :]))


def _spans(line: str) -> str:
    written, end = [], 0
    for span in _SPAN.finditer(line):
        written.append(_words(line[end : span.start()]))
        written.append(code(span[2], 400) if span[2] else f"**{_words(span[3])}**")
        end = span.end()
    return "".join(written) + _words(line[end:])


def _words(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", _REFERENCE.sub(f"\\g<0>{_BREAK}", text))


def _at_line_start(line: str) -> str:
    return _OPENS_A_BLOCK.sub(r"\g<0>\\", line)


def _short_runs(text: str) -> str:
    # Parsers stop counting a very long run of backticks, each at its own length.
    return re.sub("`{16}(?=`)", f"\\g<0>{_BREAK}", text)


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
