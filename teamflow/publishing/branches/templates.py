"""Finds the repository's template for a pull request's description."""

from teamflow.forges.kinds import GITHUB, GITLAB, ForgeKind
from teamflow.workspace.git import Repository, records

_LONGEST = 20_000
# In the order in which the forge looks for them. Neither minds their case.
_PATHS = {
    GITHUB.name: [
        f"{folder}pull_request_template{ending}"
        for folder in (".github/", "", "docs/")
        for ending in (".md", ".txt", "")
    ],
    GITLAB.name: [".gitlab/merge_request_templates/default.md"],
}
_FOLDERS = (".", ".github/", "docs/", ".gitlab/merge_request_templates/")


async def template_in(repository: Repository, commit: str, kind: ForgeKind) -> str:
    """Pass the base's commit. A template can mention people and run quick actions, so it must not
    come from a branch that an agent wrote.
    """
    blobs = {}
    for record in records(await repository.git("ls-tree", "-z", commit, "--", *_FOLDERS)):
        about, _, path = record.partition("\t")
        mode, _, blob = about.split()
        if mode.startswith("100"):  # It is neither a folder nor a link.
            blobs[path.lower()] = blob
    for path in _PATHS[kind.name]:
        if path in blobs:
            content = await repository.git("cat-file", "blob", blobs[path])
            return content.decode("utf-8-sig", "replace").replace("\r\n", "\n")[:_LONGEST]
    return ""
