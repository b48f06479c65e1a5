"""A worker's copies of the runner's work trees."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from teamflow.cluster.twins import Twin
from teamflow.workspace import Repository, Worktree, unbundle
from teamflow.workspace.patches import patched_tree

if TYPE_CHECKING:
    from teamflow.cluster.host import Host


@dataclass
class Checkout:
    worktree: Worktree
    twin: Twin


async def receive(host: Host, store: str, piece: bytes, first: bool) -> None:
    with (host.folder / f"{store}.pack").open("wb" if first else "ab") as file:
        file.write(piece)


async def unpack(host: Host, store: str, commit: str, first: bool) -> None:
    """The `first` commit of a repository comes as a bundle, and each later one as a bare pack."""
    received = host.folder / f"{store}.pack"
    data = received.read_bytes()
    received.unlink()
    if first:
        return await unbundle(data, host.folder / store)
    repository = await Repository.find(host.folder / store)
    await repository.git("index-pack", "--stdin", stdin=data)
    with (repository.git_dir / "shallow").open("a") as shallow:
        shallow.write(f"{commit}\n")
    return None


async def check_out(host: Host, key: str, name: str, store: str, head: str, patch: str) -> Path:
    if earlier := host.checkouts.get(key):  # in place, since agents may be running in it
        worktree = replace(earlier.worktree, base=head)
        await worktree.reset(patch)
    else:
        worktree = await Worktree.create(host.folder / store, host.folder / key / name, head, patch)
    repository = await Repository.find(worktree.path)
    twin = Twin(repository, await patched_tree(repository, head, patch))
    host.checkouts[key] = Checkout(worktree, twin)
    return worktree.path


async def take(host: Host, key: str, patch: str) -> None:
    await host.checkouts[key].twin.take(patch)


async def changes(host: Host, key: str) -> str:
    return await host.checkouts[key].twin.changes()


async def discard(host: Host, key: str) -> None:
    if checkout := host.checkouts.pop(key, None):
        await checkout.worktree.remove()
