"""Reads from and pushes to a git remote, as the user's own `git push` would.

So their hooks run, which Git LFS depends on, and their sign-in is used. Only if that fails, and the
remote is on the forge, is the forge's token tried. It travels in a variable, never as an argument.
"""

import os
import re
from dataclasses import dataclass, field

from teamflow import processes
from teamflow.errors import TeamflowError, suggest
from teamflow.forges.remotes import RemoteAddress
from teamflow.text import last_lines
from teamflow.workspace import Repository

_TOKEN_VARIABLE = "TEAMFLOW_PUSH_TOKEN"
# Both forges take any user's name with a token.
_HELPER = f'!f() {{ echo username=x-access-token; echo "password=${_TOKEN_VARIABLE}"; }}; f'
_SIGN_IN_IN_URL = re.compile(r"(?<=://)[^/\s]*@")
_COULD_NOT_CONNECT = 128  # A push that is refused after signing in exits with 1.


class RemoteError(TeamflowError):
    """A remote refused, or couldn't be reached."""


@dataclass(frozen=True)
class GitRemote:
    """One of the repository's remotes. No method moves a local branch, or touches a file."""

    repository: Repository
    name: str
    token: str = field(default="", repr=False)
    token_sites: frozenset[str] = frozenset()  # those that may get it, such as https://github.com

    async def tips(self, *refs: str) -> dict[str, str]:
        """The commit of each of these refs that the remote has."""
        listed = await self._git("ls-remote", [], *refs)
        tips = {ref: commit for commit, ref in map(str.split, listed.splitlines())}
        return {ref: tips[ref] for ref in refs if ref in tips}

    async def default_branch(self) -> str | None:
        listed = await self._git("ls-remote", ["--symref"], "HEAD")
        found = re.search(r"^ref: refs/heads/(\S+)\tHEAD$", listed, re.MULTILINE)
        return found[1] if found else None

    async def fetch(self, ref: str) -> str | None:
        """Bring a ref's commit here, if the remote has that ref, and return it."""
        commit = (await self.tips(ref)).get(ref)
        if commit and not await self.repository.resolve(commit):
            options = ["--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap="]
            await self._git("fetch", options, ref)
        return commit

    async def push(self, commit: str, ref: str, *, replacing: str | None) -> None:
        """Set a ref, unless it is no longer at `replacing`: somebody has pushed meanwhile."""
        options = ["--no-follow-tags", f"--force-with-lease={ref}:{replacing or ''}"]
        await self._git("push", options, f"{commit}:{ref}")

    async def _git(self, command: str, options: list[str], *refs: str) -> str:
        finished = await self._run([command, *options, "--", self.name, *refs])
        if finished.exit_code == _COULD_NOT_CONNECT and (url := await self._url_for_token(command)):
            # No other helper is asked, or it would store the token. CI may have left a header.
            settings = ["-c", "credential.helper=", "-c", f"http.{url}.extraHeader="]
            settings += ["-c", f"credential.{_site_of(url)}.helper={_HELPER}"]
            arguments = [*settings, command, *options, "--", url, *refs]
            finished = await self._run(arguments, **{_TOKEN_VARIABLE: self.token})
        if finished.exit_code:
            reason = _SIGN_IN_IN_URL.sub("", finished.stderr)
            if self.token:
                reason = reason.replace(self.token, "***")
            raise RemoteError(f"`git {command} {self.name}` failed:\n{last_lines(reason)}")
        return os.fsdecode(finished.stdout)

    async def _run(self, arguments: list[str], **variables: str) -> processes.Finished:
        env = {**os.environ, "GIT_TERMINAL_PROMPT": "0", **variables}
        return await processes.run(["git", *arguments], cwd=self.repository.root, env=env)

    async def _url_for_token(self, command: str) -> str | None:
        """The remote's URL without the sign-in that has failed, if the token may go there."""
        which = ["--push"] if command == "push" else []
        url = await self.repository.line("remote", "get-url", *which, "--", self.name)
        if self.token and url.startswith("http") and _site_of(url) in self.token_sites:
            return _SIGN_IN_IN_URL.sub("", url)
        return None


def _site_of(url: str) -> str | None:
    address = RemoteAddress.read(url)
    return address.site if address else None


async def choose_remote(repository: Repository, named: str | None) -> str:
    """The remote to push to."""
    remotes = (await repository.line("remote")).split()
    if not remotes:
        raise TeamflowError("This repository has no remote. Add one with `git remote add`.")
    if named and named not in remotes:
        raise TeamflowError(f"There is no remote '{named}'. {suggest(named, remotes)}")
    usual = await repository.line("config", "--default=", "--get", "remote.pushDefault")
    return next(name for name in (named, usual, "origin", *remotes) if name in remotes)
