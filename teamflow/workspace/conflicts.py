"""Merges a patch into a tree, and leaves each conflict in the files for somebody to resolve."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from teamflow.conflict_markers import HERE, INCOMING, SET_ASIDE
from teamflow.workspace.git import GitError, IndexEntry, Repository, listing, records
from teamflow.workspace.patches import as_bytes, as_text, explain_refusal, sections
from teamflow.workspace.snapshots import scratch_index

_ANCESTOR, _OURS, _THEIRS = "1", "2", "3"  # the stages of a conflict in an index
_CANNOT_BE_MERGED = """\
<<<<<<< {here}
The change below could not be merged into {name}, which may be binary, moved or deleted.
Make it by hand if it is still wanted. Then delete this file, or empty it.
=======
{change}
>>>>>>> {incoming}
"""


async def merged_tree(repository: Repository, tree: str, patch: str) -> str:
    """What `tree` becomes under a patch that may have been made on other files.

    `repository` must be `apart`, with the objects of the patch's base if it has them.
    """
    data = as_bytes(patch)
    with scratch_index() as env:
        merge = _Merge(repository, env)
        await repository.git("read-tree", tree, env=env)
        if not await merge.applies(data, "--3way"):
            await repository.git("read-tree", tree, env=env)
            for section in sections(data):
                await merge.add(section)
        return await repository.line("write-tree", env=env)


@dataclass(frozen=True)
class _Merge:
    """A merge under way, in a scratch index."""

    repository: Repository
    env: dict[str, str]

    async def applies(self, patch: bytes, *options: str) -> bool:
        apply = ("-c", "rerere.enabled=false", "apply", "--cached", *options)
        try:
            await self.repository.git(*apply, stdin=patch, env=self.env)
        except GitError:
            return False
        return True

    async def add(self, section: bytes) -> None:
        """Merge one file's part of the patch."""
        if await self.applies(section, "--3way"):
            return
        name = await self._file_of(section)
        entries = await self.repository.unmerged_entries(self.env)
        stages = {entry.stage: entry for entry in entries}
        if not stages and await self._is_merged_already(section):
            return
        stages = stages or await self._added_on_both_sides(name, section)
        if not stages:
            await self._set_aside(name, section)
            return
        ours = stages[_OURS]._replace(stage="0")
        if marked := await self._with_markers(stages):
            await self._write(ours, marked)
            return
        await self._stage(ours)
        await self._set_aside(name, section)

    async def _file_of(self, section: bytes) -> str:
        try:
            counted = await self.repository.git("apply", "--numstat", "-z", stdin=section)
        except GitError as error:
            raise explain_refusal(error) from None
        return records(counted)[0].split("\t", 2)[-1]  # Two counts of lines come first.

    async def _is_merged_already(self, section: bytes) -> bool:
        with scratch_index(Path(self.env["GIT_INDEX_FILE"])) as env:
            return await _Merge(self.repository, env).applies(section, "--reverse")

    async def _added_on_both_sides(self, name: str, section: bytes) -> dict[str, IndexEntry]:
        """Both versions of such a file. git merges them only if the file is on disk as well."""
        with scratch_index() as empty:
            if not await _Merge(self.repository, empty).applies(section):
                return {}
            theirs, *_ = await self.repository.index_entries(empty)
        entries = await self.repository.index_entries(self.env)
        ours = next((entry for entry in entries if entry.name == name), None)
        return {_OURS: ours, _THEIRS: theirs} if ours else {}

    async def _with_markers(self, stages: dict[str, IndexEntry]) -> bytes | None:
        """A file with both sides of its conflicts, unless a patch could not show it as text."""
        if not all(entry.mode.startswith("100") for entry in stages.values()):
            return None
        with TemporaryDirectory(prefix="teamflow-") as scratch:
            files = [Path(scratch, stage) for stage in (_OURS, _ANCESTOR, _THEIRS)]
            for file in files:
                file.write_bytes(await self._content(stages.get(file.name)))
            merge = ("-c", "merge.conflictStyle=merge", "merge-file")
            labels = ("-L", HERE, "-L", "", "-L", INCOMING)
            with suppress(GitError):  # Its exit code is the number of conflicts.
                await self.repository.git(*merge, *labels, *map(str, files))
            merged = files[0].read_bytes()
        if INCOMING in (as_text(merged) or ""):
            return merged
        return None

    async def _content(self, entry: IndexEntry | None) -> bytes:
        if entry is None:  # Both sides have added the file, so it has no ancestor.
            return b""
        return await self.repository.git("cat-file", "blob", entry.id)

    async def _set_aside(self, name: str, section: bytes) -> None:
        change = section.decode(errors="replace").strip()
        text = _CANNOT_BE_MERGED.format(here=HERE, name=name, change=change, incoming=INCOMING)
        entry = IndexEntry("100644", "", "0", name + SET_ASIDE)
        await self._write(entry, text.encode(errors="replace"))

    async def _write(self, entry: IndexEntry, content: bytes) -> None:
        blob = await self.repository.line("hash-object", "-w", "--stdin", stdin=content)
        await self._stage(entry._replace(id=blob))

    async def _stage(self, entry: IndexEntry) -> None:
        update = ("update-index", "-z", "--index-info")
        await self.repository.git(*update, stdin=listing([str(entry)]), env=self.env)
