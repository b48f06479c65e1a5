"""Finds earlier findings in the code under review, and tells whose evidence has changed."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from teamflow.fingerprints import digest
from teamflow.review.findings import Finding
from teamflow.review.life.places import FileOutline
from teamflow.review.life.record import Evidence, FindingState, FollowedFinding
from teamflow.review.life.related_files import RelatedFiles
from teamflow.review.quotes import squash
from teamflow.review.source_files import SourceFile, SourceFiles, code_under_review

_FILE_NAME = re.compile(r"(?<![\w./-])[\w./-]+\.[A-Za-z]\w*")
_MOST_FILES_NAMED = 5

# That of the latest change, by the version of its files. Each shard's merge wants the same one,
# and making it reads every line of every shard.
_latest_related_files: dict[Hashable, RelatedFiles] = {}


@dataclass(frozen=True)
class Sighting:
    """An earlier finding, as the code under review has it."""

    finding: FollowedFinding  # With today's path, and today's lines if it was found.
    is_found: bool
    has_changed: bool  # One of the files that it was judged on has.
    is_in_same_file: bool  # Its own file is just as it was when the defect was last seen.
    is_edited: bool  # Its line was found, but no longer says what it did.

    @property
    def may_pair(self) -> bool:
        """A person ruled on the line as it was, and an edit may have made the finding true."""
        return not (self.finding.state is FindingState.DISMISSED and self.is_edited)

    def needs_check(self, tree: str, replies: int) -> bool:
        """Whether a verifier should look at it again. Words alone, with no new code, never do."""
        finding = self.finding
        if finding.state is FindingState.FIXED:  # The fix was undone, or it lay in another file.
            is_fix_in_unknown_file = len(finding.evidence.files) == 1
            may_be_undone = is_fix_in_unknown_file and tree != finding.evidence.tree
            return self.is_in_same_file and (self.has_changed or may_be_undone)
        if not finding.is_open:
            return False
        if self.has_changed:
            return True
        return replies > finding.evidence.replies and tree != finding.evidence.tree


class ReviewedCode:
    """The code under review. Each file is read when it is first wanted."""

    def __init__(self, files: SourceFiles, diff: Mapping[str, Any] | None, tree: str) -> None:
        self.tree = tree
        # No commit has uncommitted work, so none may be named for its fixes or its defects.
        self.commit = str(diff["head"]) if diff and diff["head"] == diff.get("commit") else ""
        self._files = files
        self._sources: dict[str, SourceFile] = {}
        self._outlines: dict[str, FileOutline] = {}
        self._related_files: RelatedFiles | None = None
        entries = diff["files"] if diff else ()
        self._renamed = {each["old_path"]: each["path"] for each in entries if each.get("old_path")}

    @classmethod
    async def open(
        cls, cwd: Path, diff: Mapping[str, Any] | None, paths: Iterable[str]
    ) -> ReviewedCode:
        """`paths` are read at once. Outside git, no other file is known."""
        wanted = set(paths)
        tree = await code_under_review(cwd, diff, ()) if diff else ""
        code = cls(await SourceFiles.open(cwd, wanted, diff), diff, tree[:12])
        await code._read(wanted)
        return code

    async def source(self, path: str) -> SourceFile:
        await self._read([path])
        return self._sources[path]

    async def record_of(self, report: Finding) -> FollowedFinding:
        """The record with which one of today's reports would start its life."""
        place = None
        if report.is_anchored:
            place = (await self._outline(report.path)).place_of(*report.span)
        return FollowedFinding.of(report, self.commit, place)

    async def name_evidence(self, reports: Iterable[Finding]) -> str:
        """A hash of all that verdicts on these reports are taken to rest on."""
        parts = []
        for report in reports:
            evidence = await self.evidence(await self.record_of(report), report.body, replies=0)
            parts.append((evidence.files, evidence.related))
        return digest(parts)

    async def evidence(self, finding: FollowedFinding, reason: str, replies: int) -> Evidence:
        """Its own file as it is now, and those that its words or a verdict's `reason` name."""
        paths = [finding.path, *self._files_named(f"{finding.body}\n{reason}")]
        digests = {path: (await self._outline(path)).digest for path in paths}
        related = await self._hash_related(finding)
        return Evidence(digests, related, self.tree, replies, defective=digests[finding.path])

    async def sight(self, finding: FollowedFinding) -> Sighting:
        path, line = await self._find(finding)
        files = {
            path if old_path == finding.path else old_path: hashed
            for old_path, hashed in finding.evidence.files.items()
        }
        now = {each: (await self._outline(each)).digest for each in (path, *files)}
        moved = replace(finding, path=path, evidence=replace(finding.evidence, files=files))
        is_edited = False
        if line is not None:
            moved = replace(moved, line=line, end_line=line + finding.end_line - finding.line)
            # A closed one keeps the code that had the defect, by which it is known if it returns.
            place = self._outlines[path].place_of(line, line)
            if finding.place and place:
                is_edited = squash(place.code) != squash(finding.place.code)
            if finding.is_open:
                moved = replace(moved, place=place)
            elif finding.place and place:
                moved = replace(moved, place=replace(finding.place, scope=place.scope))
        return Sighting(
            moved,
            is_found=line is not None,
            has_changed=now != files or await self._hash_related(moved) != moved.evidence.related,
            is_in_same_file=now[path] == finding.evidence.defective,
            is_edited=is_edited and now[path] != finding.evidence.defective,
        )

    async def _find(self, finding: FollowedFinding) -> tuple[str, int | None]:
        path = finding.path
        if not (await self._outline(path)).digest:
            path = self._renamed.get(path, path)
        outline = await self._outline(path)
        if outline.digest and outline.digest == finding.evidence.files.get(finding.path):
            return path, finding.line if finding.place else None
        if finding.place is None:
            return path, None
        if line := outline.find(finding.place, finding.line):
            return path, line

        # git knows of no rename if the file was new in this change, or if only a part has moved.
        others = sorted(self._files.reviewed - {path})
        await self._read(others)
        for other in others:
            line = self._outlines[other].find_moved(finding.place)
            if line and self._sources[other].hunks.touch(line, line):
                return other, line
        return path, None

    async def _hash_related(self, finding: FollowedFinding) -> str:
        if finding.place is None:  # It may be about any code at all.
            return self.tree
        if self._related_files is None:
            self._related_files = await self._find_related_files()
        outline = await self._outline(finding.path)
        paths = self._related_files.of(finding.path, outline, finding.place.scope)
        return digest(sorted(self._related_files.digests[path] for path in paths))[:12]

    async def _find_related_files(self) -> RelatedFiles:
        changed = self._files.reviewed
        version = self._files.version_of(changed)
        if version not in _latest_related_files:
            await self._read(changed)
        if version in _latest_related_files:  # Another merge may have made it during the read.
            return _latest_related_files[version]
        related_files = RelatedFiles({path: self._outlines[path] for path in changed})
        if version is not None:
            _latest_related_files.clear()
            _latest_related_files[version] = related_files
        return related_files

    def _files_named(self, text: str) -> list[str]:
        named = []
        for name in dict.fromkeys(_FILE_NAME.findall(text)):
            paths = [
                each for each in self._files.namesakes(name) if f"/{each}".endswith(f"/{name}")
            ]
            if len(paths) == 1:
                named += paths
        return named[:_MOST_FILES_NAMED]

    async def _outline(self, path: str) -> FileOutline:
        await self._read([path])
        return self._outlines[path]

    async def _read(self, paths: Iterable[str]) -> None:
        if unread := set(paths) - self._sources.keys():
            for path, source in (await self._files.read(unread)).items():
                self._sources[path] = source
                self._outlines[path] = FileOutline(source.lines)
