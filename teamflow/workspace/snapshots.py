"""Snapshots: the work tree as git objects, uncommitted work included.

They are made through a scratch index, so the user's own is never changed.
"""

import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from teamflow.errors import TeamflowError
from teamflow.workspace.git import GitError, Repository, both, git, listing, records, within

# Fixed, so that the same content on the same HEAD is the same commit.
_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (
        ("NAME", "teamflow"),
        ("EMAIL", "teamflow@localhost"),
        ("DATE", "2000-01-01T00:00:00Z"),
    )
}
_AUTHOR_LINE = b"\nauthor teamflow <teamflow@localhost> 946684800 "
_RETRIES = 3
# An ignored file in a worktree. If it goes, the task has swept away all that git ignores.
CANARY = ".teamflow-canary"


async def snapshot_of(repository: Repository, leave_out: Collection[str] = ()) -> str:
    """A commit of the work tree, untracked files included: HEAD itself if nothing differs.

    The paths in `leave_out` are not read, and stay as the index has them. Give it a repository that
    is `apart`, or the user's grows.
    """
    tree = await write_tree(repository, leave_out=leave_out)
    return await _as_snapshot(repository, tree, await repository.resolve("HEAD"))


async def snapshot_of_index(repository: Repository, index: Path) -> tuple[str, str]:
    """The commit that is checked out, and a snapshot on it of just what `index` holds.

    Before a repository's first commit, an empty one stands in for it.
    """
    with scratch_index(index) as env:
        if await repository.git("ls-files", "--unmerged", env=env):
            raise TeamflowError("Some files have conflicts. Resolve them, and `git add` them.")
        tree = await repository.line("write-tree", env=env)
    parent = await repository.resolve("HEAD")
    if parent is None:
        command = ("commit-tree", "--no-gpg-sign", "-m", "Nothing", await repository.line("mktree"))
        # With a snapshot's date, `commit_under` would look for a commit beneath it.
        env = _IDENTITY | {"GIT_AUTHOR_DATE": "1999-01-01T00:00:00Z"}
        parent = await repository.line(*command, env=env)
    return parent, await _as_snapshot(repository, tree, parent)


async def _as_snapshot(repository: Repository, tree: str, parent: str | None) -> str:
    if parent and tree == await repository.resolve(parent, "tree"):
        return parent
    command = ["commit-tree", "--no-gpg-sign", "-m", "Uncommitted changes", tree]
    if parent:
        command += ["-p", parent]
    return await repository.line(*command, env=_IDENTITY)


async def commit_under(repository: Repository, commit: str) -> str | None:
    """What was checked out when this snapshot was taken. Any other commit gives itself."""
    content = await repository.git("cat-file", "commit", commit)
    header, _, _ = content.partition(b"\n\n")
    if _AUTHOR_LINE not in header:
        return commit
    second_line = header.split(b"\n")[1].decode()
    if not second_line.startswith("parent "):
        return None
    return await commit_under(repository, second_line.removeprefix("parent "))


@contextmanager
def scratch_index(copy_of: Path | None = None) -> Iterator[dict[str, str]]:
    """The environment that points git at a throwaway index."""
    with TemporaryDirectory(prefix="teamflow-") as scratch:
        index = Path(scratch, "index")
        if copy_of:
            with suppress(FileNotFoundError):
                # With its time, by which git knows which of the entries it can't trust.
                shutil.copy2(copy_of, index)
        yield {"GIT_INDEX_FILE": str(index)}


async def write_tree(
    repository: Repository, *, nested: bool = False, leave_out: Collection[str] = ()
) -> str:
    """A tree of every file that isn't ignored; with `nested`, in untracked repositories too."""
    for _ in range(_RETRIES):
        # git gives up on a file that another task removes or cuts short while it is being read.
        with suppress(GitError):
            return await _write_tree(repository, nested, set(leave_out))
    return await _write_tree(repository, nested, set(leave_out))


async def _write_tree(repository: Repository, nested: bool, leave_out: set[str]) -> str:
    with scratch_index(repository.index) as env:
        _, new = await both(_update_tracked(repository, leave_out, env), _new_files(repository))
        is_left_out = within(leave_out)
        new = [name for name in new if not is_left_out(name)]
        files = await _files_among(repository.root, new, nested)
        await add_files(repository, files, env)
        return await repository.line("write-tree", env=env)


async def _new_files(repository: Repository) -> list[str]:
    new = await repository.untracked()
    if not repository.private:
        return new
    new += await _added_by_force(repository)
    return [name for name in new if name != CANARY]


async def _update_tracked(repository: Repository, leave_out: set[str], env: dict[str, str]) -> None:
    if leave_out:
        tracked = records(await repository.git("ls-files", "-z", env=env))
        spared = leave_out.intersection(tracked)
        mark = ("update-index", "--assume-unchanged", "-z", "--stdin")
        if spared:
            await repository.git(*mark, stdin=listing(spared), env=env)
    add = ["add", "--update"]
    if repository.may_be_sparse:
        add.append("--sparse")  # Or git passes over a file written outside the sparse part.
    await repository.git(*add, env=env)


async def add_files(repository: Repository, names: list[str], env: dict[str, str]) -> None:
    """Bring these files up to date in the index that `env` names, ignored or not."""
    if names:
        update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        await repository.git(*update, stdin=listing(names), env=env)


async def copy_out(repository: Repository, tree: str, names: Iterable[str], folder: Path) -> None:
    """Write these files of a tree into `folder`."""
    with scratch_index() as env:
        await repository.git("read-tree", tree, env=env)
        copy = ("checkout-index", "--force", f"--prefix={folder}/", "-z", "--stdin")
        await repository.git(*copy, stdin=listing(names), env=env)


async def _added_by_force(worktree: Repository) -> list[str]:
    """The ignored files that a task has added to its own index all the same."""
    env = {"GIT_INDEX_FILE": str(worktree.git_dir / "index")}
    names = records(await worktree.git("ls-files", "-zci", "--exclude-standard", env=env))
    return [name for name in names if (worktree.root / name).is_file()]


async def _files_among(root: Path, names: list[str], nested: bool) -> list[str]:
    """The files among untracked names, and with `nested` those in the repositories among them.

    git lists a repository within this one as its directory, with a final slash.
    """
    files = []
    for name in names:
        if not name.endswith("/"):
            files.append(name)
        elif nested:
            inner = records(await git(root / name, "ls-files", "-zco", "--exclude-standard"))
            files += await _files_among(root, [name + each for each in inner], nested)
    return files
