"""Pushes a branch, and opens its pull request or brings that up to date.

Nothing is remembered here. Each step first looks at what the remote or the forge has, so after any
failure the same command does just what is missing.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from teamflow.errors import TeamflowError
from teamflow.forges.gitlab.note_text import as_note
from teamflow.forges.issues.address import parts_of_url
from teamflow.forges.kinds import GITLAB, host_of
from teamflow.forges.projects import BranchPull, Project, PullText, open_one
from teamflow.publishing.branches.commits import (
    BaseBranch,
    choose_base,
    is_ancestor,
    local_tip,
    needs_a_push,
    refuse_secrets,
)
from teamflow.publishing.branches.description import with_our_part, write_part, write_title
from teamflow.publishing.branches.destination import Destination
from teamflow.publishing.branches.made import MadeBranch, commits_ever_made
from teamflow.publishing.branches.templates import template_in
from teamflow.publishing.runs import RunToPublish
from teamflow.results import RunStatus

PullAction = Literal["opened", "updated", "unchanged", "closed", "merged"]


@dataclass(frozen=True)
class BranchOptions:
    """The user's choices."""

    base: str | None = None
    draft: bool | None = None  # None: a draft unless the run passed, and an open one stays as it is
    dry_run: bool = False


@dataclass(frozen=True)
class BranchReceipt:
    """What was done for a branch, or in a dry run would be. `--json` prints these fields."""

    action: PullAction
    number: int | None
    url: str | None
    branch: str
    commit: str
    pushed: bool
    base: str
    draft: bool
    title: str
    description: str


@dataclass(frozen=True)
class PullOpener:
    """Publishes the branches of one run."""

    run: RunToPublish
    destination: Destination
    project: Project | None  # Only a dry run can do without.
    options: BranchOptions
    tell: Callable[[str], None]

    async def publish(self, branch: MadeBranch) -> BranchReceipt:
        if branch.is_mocked:
            raise TeamflowError(f"Run {self.run.name} only mocked its commit, so it has no branch.")
        tip = await local_tip(self.destination.pushed_to.repository, branch)
        # The forge is asked first, so that a wrong token or repository leaves no branch behind.
        pulls = self.project.pulls_of(branch.name) if self.project else []
        pull = open_one(pulls)
        if not pull and pulls and pulls[0].head_commit == tip:
            ended: PullAction = "merged" if pulls[0].state == "merged" else "closed"
            return _receipt(ended, pulls[0], pulls[0].text, branch, tip, pushed=False)

        named_base = self.options.base or (pull.text.base if pull else None)
        base = await choose_base(self.destination.merged_into, branch, tip, named_base)
        head, pushed = await self._push(branch, tip, base)
        message = await self._message(branch, tip)
        part = self._our_part(message, branch, has_moved=head != branch.commit)
        if pull:
            action, text = self._update(pull, part, base)
        else:
            action, text = "opened", await self._new_text(message, part, base)
            if self.project and not self.options.dry_run:
                pull = self.project.open_pull(branch.name, text)
        return _receipt(action, pull, text, branch, head, pushed=pushed)

    async def _push(self, branch: MadeBranch, tip: str, base: BaseBranch) -> tuple[str, bool]:
        """The commit that the remote's branch then has, and whether that took a push."""
        remote = self.destination.pushed_to
        ref = f"refs/heads/{branch.name}"
        there = await remote.fetch(ref)
        replaceable = partial(commits_ever_made, self.run.stored)
        if not await needs_a_push(remote, branch, tip, there, base, replaceable):
            return str(there), False
        public = filter(None, (base.commit, there))
        await refuse_secrets(remote.repository, self.run.stored.folder, branch.name, tip, *public)
        if not self.options.dry_run:
            await remote.push(tip, ref, replacing=there)
            self.tell(f"Pushed {branch.name} to {remote.name}.")
        return tip, True

    async def _message(self, branch: MadeBranch, tip: str) -> str:
        """It is read from git, since the user may have amended it."""
        repository = self.destination.pushed_to.repository
        is_intact = await is_ancestor(repository, branch.first_commit, tip)
        commit = branch.first_commit if is_intact else tip
        options = ["-1", "--no-show-signature", "--encoding=UTF-8", "--format=%B"]
        message = await repository.git("log", *options, "--end-of-options", commit, "--")
        return message.decode(errors="replace").strip() or branch.name

    def _our_part(self, message: str, branch: MadeBranch, *, has_moved: bool) -> str:
        links = self._links_to_issues(branch)
        part = write_part(message, branch, self.run.summary, links=links, has_moved=has_moved)
        return as_note(part) if self.destination.kind is GITLAB else part

    def _links_to_issues(self, branch: MadeBranch) -> list[str]:
        """Of several issues, there is no telling which the branch settles, so none is closed."""
        own_path = self.project.path if self.project else self.destination.repo
        references = []
        for issue in branch.issues:
            parts = parts_of_url(str(issue.get("url")))
            if not parts or host_of(parts.site) not in self.destination.hosts:
                continue
            repo = "" if parts.repo.lower() == own_path.lower() else parts.repo
            references.append(f"{repo}#{parts.number}")
        references = list(dict.fromkeys(references))
        if not references:
            return []
        verb = "Closes" if len(references) == 1 else "Related to"
        return [f"{verb} {', '.join(references)}"]

    async def _new_text(self, message: str, part: str, base: BaseBranch) -> PullText:
        template = self.project.template if self.project else ""
        if not template:
            repository = self.destination.merged_into.repository
            template = await template_in(repository, base.commit, self.destination.kind)
        is_draft = self.options.draft
        if is_draft is None:
            is_draft = self.run.summary.status is not RunStatus.PASSED
        return PullText(write_title(message), f"{part}\n\n{template}".rstrip(), base.name, is_draft)

    def _update(self, pull: BranchPull, part: str, base: BaseBranch) -> tuple[PullAction, PullText]:
        description = with_our_part(pull.text.description, part)
        text = replace(pull.text, description=description, base=base.name)
        if self.options.draft is not None:
            text = replace(text, is_draft=self.options.draft)
        if text == pull.text:
            return "unchanged", text
        if self.project and not self.options.dry_run:
            self.project.edit_pull(pull, text)
        return "updated", text


def _receipt(
    action: PullAction,
    pull: BranchPull | None,
    text: PullText,
    branch: MadeBranch,
    commit: str,
    *,
    pushed: bool,
) -> BranchReceipt:
    return BranchReceipt(
        action=action,
        number=pull.number if pull else None,
        url=pull.url if pull else None,
        branch=branch.name,
        commit=commit,
        pushed=pushed,
        base=text.base,
        draft=text.is_draft,
        title=text.title,
        description=text.description,
    )
