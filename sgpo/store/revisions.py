"""Reading the harness as it was in a revision of the user's repository."""

import os
import tempfile
from collections.abc import Callable, Iterator, Set
from functools import partial
from pathlib import Path

from sgpo.errors import InputError
from sgpo.harness.tree import Tree
from sgpo.store.capture import is_kept, read_tree
from sgpo.store.git import ask_git, git_in_index, repository_top

_SUBMODULE = "160000"


def capture_revision(folder: Path, name: str, private: Set[Path]) -> Tree | None:
    """Return what `capture` would after a checkout of a revision, or None if there is none such.

    The user's working tree and index are not touched.

    Raises:
        InputError: The revision lacks the folder, or a submodule lacks the revision's commit.
    """
    if not (repository_top(folder) and (commit := _commit(folder, name))):
        return None
    with tempfile.TemporaryDirectory() as scratch:
        files = _checkout(folder, commit, Path(scratch), lambda p: is_kept(folder, p, private))
        if not (tree := read_tree(folder, files)):
            raise InputError(f"{name} has no file in {folder}. Name a later revision.")
    return tree


def _commit(folder: Path, name: str) -> str | None:
    wanted = "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"
    return ask_git(folder, "rev-parse", *wanted)


def _checkout(
    folder: Path, commit: str, scratch: Path, keep: Callable[[str], bool], within: str = ""
) -> Iterator[tuple[str, Path]]:
    """Write a commit's files under the folder, with git's own filters, and yield them by path."""
    place = Path(tempfile.mkdtemp(dir=scratch))
    in_index = partial(git_in_index, folder, place / "index")
    in_index("read-tree", "--no-recurse-submodules", commit)
    rows = os.fsdecode(in_index("ls-files", "-z", "--stage")).split("\0")[:-1]
    entries = {path: about.split() for about, path in (row.split("\t", 1) for row in rows)}
    kept = [path for path in entries if keep(within + path)]
    files = [path for path in kept if entries[path][0] != _SUBMODULE]
    listing = os.fsencode("".join(f"{path}\0" for path in files))
    in_index("checkout-index", "-z", "--stdin", f"--prefix={place}/files/", stdin=listing)
    top = place / "files" / (ask_git(folder, "rev-parse", "--show-prefix") or "")
    yield from ((within + path, top / path) for path in files)
    for path in (path for path in kept if entries[path][0] == _SUBMODULE):
        inner, wanted = folder / path, entries[path][1]
        if not (inner / ".git").exists():
            continue  # it is empty in the working tree too
        if not _commit(inner, wanted):
            raise InputError(
                f"The submodule {inner} lacks the commit {wanted[:8]}. Fetch it there."
            )
        yield from _checkout(inner, wanted, scratch, keep, f"{within}{path}/")
