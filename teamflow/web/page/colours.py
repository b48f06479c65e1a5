"""Says which parts of some code are keywords, strings and so on. The page's styles colour them."""

from functools import lru_cache
from itertools import groupby
from pathlib import PurePosixPath

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.token import Comment, Keyword, Name, Number, Operator, String, _TokenType
from pygments.util import ClassNotFound

Parts = list[tuple[str, str]]  # A line's pieces: the kind of each, which may be "", and its text.

_KINDS = {
    Comment: "comment",
    Keyword: "keyword",
    Operator.Word: "keyword",
    String: "string",
    Number: "constant",
    Name.Builtin: "constant",
    Name.Attribute: "constant",
    Name.Class: "name",
    Name.Decorator: "name",
    Name.Function: "name",
    Name.Tag: "name",
}
_LONGEST_LINE = 1000  # Some lexers take minutes over minified code.


def coloured(path: str, lines: list[str]) -> list[Parts]:
    """The parts of each line, in the language that the file's name suggests."""
    name = PurePosixPath(path)
    lexer = _lexer_for(f"any{name.suffix}" if name.suffix else name.name)
    if lexer is None:
        return uncoloured(lines)

    code = "".join(f"{line}\n" if len(line) <= _LONGEST_LINE else "\n" for line in lines)
    tokens = [(_kind_of(token), text) for _, token, text in lexer.get_tokens_unprocessed(code)]
    if "".join(text for _, text in tokens) != code:  # A person approves what is shown.
        return uncoloured(lines)
    by_line = zip(lines, _by_line(tokens), strict=False)
    return [parts or [("", line)] for line, parts in by_line]


def uncoloured(lines: list[str]) -> list[Parts]:
    return [[("", line)] for line in lines]


@lru_cache(maxsize=256)
def _lexer_for(name: str) -> Lexer | None:
    try:
        return get_lexer_for_filename(name)
    except ClassNotFound:
        return None


@lru_cache(maxsize=256)
def _kind_of(token: _TokenType) -> str:
    """A token has the kind of the nearest of its ancestors that has one."""
    return next((_KINDS[each] for each in reversed(token.split()) if each in _KINDS), "")


def _by_line(tokens: Parts) -> list[Parts]:
    lines: list[Parts] = [[]]
    for kind, alike in groupby(tokens, lambda token: token[0]):
        first, *others = "".join(text for _, text in alike).split("\n")
        lines[-1].append((kind, first))
        lines += [[(kind, text)] for text in others]
    return [[(kind, text) for kind, text in parts if text] for parts in lines]
