"""Reads `git+URL@REF#PATH`."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from teamflow.errors import TeamflowError
from teamflow.paths import without_credentials

_FORM = "Write git+URL@REF#PATH, as in git+https://example.com/acme/recipes@v1#review.yaml."
# The ref starts at the first @ after the host, so a user's name may come before it, and it may
# hold any number of slashes and further @s. Git's other transports can run commands.
_SOURCE = re.compile(
    r"""git\+(?P<url>
        (?: (?:https?|ssh|git):// (?:[^/]*@)? (?:\w[\w.-]*|\[[0-9a-fA-F:]+\]) (?::[0-9]+)? /
          | file:///
          | (?:\w[\w.-]*@)? \w[\w.-]* :(?!:|//)  # as scp has it: git@host:acme/recipes
        ) [^@]+
    )(?:@(?P<ref>.*))?""",
    re.VERBOSE,
)
_REF = re.compile(r"(?!-)[^\s~^:?*\[\\]+")
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def is_commit(text: object) -> bool:
    """Whether it is a commit's whole id."""
    return isinstance(text, str) and bool(_COMMIT.fullmatch(text))


@dataclass(frozen=True)
class RemoteRef:
    """A tag, a branch or a commit of a repository. It prints with no credentials."""

    url: str
    ref: str
    url_as_typed: str = field(repr=False, compare=False)  # for git's eyes only

    @classmethod
    def parse(cls, text: str) -> RemoteRef:
        """Read `git+URL@REF`. No message repeats it, since a mistyped one may show a password."""
        if not text.startswith("git+"):
            raise TeamflowError(f"The address doesn't start with git+. {_FORM}")
        found = _SOURCE.fullmatch(text)
        if not found or not text.isprintable():
            raise TeamflowError(f"The address has no https, ssh, git or file URL. {_FORM}")
        if not found["ref"]:
            raise TeamflowError(f"The address has no tag, branch or commit. {_FORM}")
        if not _REF.fullmatch(found["ref"]):
            raise TeamflowError(f"What follows the @ is no tag, branch or commit. {_FORM}")
        typed = found["url"].rstrip("/")
        return cls(without_credentials(f"git+{typed}").removeprefix("git+"), found["ref"], typed)

    def __str__(self) -> str:
        return f"git+{self.url}@{self.ref}"

    def masked(self, text: str) -> str:
        """What git has said, less the credentials that were in the URL."""
        if self.url_as_typed == self.url:
            return text
        authority = self.url_as_typed.split("/")[2]
        sign_in = authority.rpartition("@")[0]
        secret = sign_in.partition(":")[2] or sign_in
        text = re.sub(r"://[^\s/]*@", "://", text)
        for spelling in filter(None, (secret, unquote(secret))):
            text = text.replace(spelling, "***")
        return text


def parse_address(text: str) -> tuple[RemoteRef, str]:
    """An address's ref, and the path of its file."""
    source, _, path = text.strip().partition("#")
    remote_ref = RemoteRef.parse(source)
    if not path or not path.isprintable():
        raise TeamflowError(f"The address names no file. {_FORM} Put no space before the #.")
    return remote_ref, path.lstrip("/")
