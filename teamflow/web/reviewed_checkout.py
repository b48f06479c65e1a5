"""What a person does about a review's findings, in the checkout that was reviewed."""

from functools import cached_property
from pathlib import Path

import trio

from teamflow.errors import TeamflowError
from teamflow.processes import detached
from teamflow.reports.summary import summarise
from teamflow.review.life.dismissed_file import find_dismissed_file, read_dismissed
from teamflow.review.life.dismissing import dismiss
from teamflow.review.life.record import FollowedFinding
from teamflow.store.runs.layout import Store
from teamflow.store.runs.reader import StoredRun
from teamflow.text import one_line


class ReviewedCheckout:
    """The folder in which a review ran. Its methods block, so they belong in a thread."""

    def __init__(self, run: StoredRun) -> None:
        self._run = run

    @property
    def is_here(self) -> bool:
        """A run that was downloaded or moved is not trusted to name a folder to write in."""
        header = self._run.header
        was_moved = Path(header.folder).resolve() != self._run.folder.path.resolve()
        return Path(header.cwd).is_dir() and not was_moved

    def dismissed(self) -> dict[str, str]:
        """The reason for each finding that the project has dismissed, by its stable id."""
        entries = read_dismissed(self._dismissed_file)
        return {each.id: each.dismissal.reason for each in entries if each.dismissal}

    def dismiss(self, name: str, reason: str) -> str:
        if not reason.strip():
            raise TeamflowError("Say why the finding doesn't count.")
        return trio.run(dismiss, self._finding(name), reason, self._path)

    def start_fix(self, name: str, store: Store) -> str:
        """Start `teamflow fix` so that it outlives the dashboard, and return its run's id."""
        flags = ["--run", str(self._run.folder.path), "--store", str(store.path)]
        # The page can't ask for one, and the code must go to no vendor that the person left out.
        if backend := self._run.header.options.backend:
            flags.append(f"--backend={backend}")
        return detached.start_run(["fix", self._finding(name).id, *flags], self._path).name

    @property
    def _path(self) -> Path:
        if not self.is_here:
            raise TeamflowError(
                "This review ran in another folder. "
                "Use `teamflow dismiss` or `teamflow fix` in your checkout."
            )
        return Path(self._run.header.cwd)

    @cached_property
    def _dismissed_file(self) -> Path:
        return trio.run(find_dismissed_file, self._path)

    def _finding(self, stable_id: str) -> FollowedFinding:
        review = summarise(self._run).review
        for finding in review.followed if review else []:
            if finding.id == stable_id:
                return finding
        raise TeamflowError(f"Run {self._run.header.id} has no finding '{one_line(stable_id)}'.")
