"""Reading the user's harness folder into a tree, without what must never leave the host."""

import os
import re
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from pathlib import Path, PurePosixPath

from sgpo.errors import InputError, denied_as_input_error
from sgpo.harness.tree import EXECUTABLE, LINK, REGULAR, File, Tree
from sgpo.store.git import ask_git, git, repository_top

MAX_BYTES = 100_000_000  # each worker holds a copy in memory
# Reports start with this. They show test tasks, so wherever one is saved, no snapshot takes it.
REPORT_MARK = "<!doctype html><!-- sgpo report -->"
# Nor does it take exported rollouts, whose first columns are these, in CSV and in JSON Lines.
_OWN_OUTPUT = re.compile(
    rf"{re.escape(REPORT_MARK)}|\ufeff?run,simulated,purpose,tree,task,"
    r'|\{"run": "[^"]*", "simulated": \w+, "purpose": [^,]*, "tree": '
)
_PRIVATE_NAMES = {".git", ".sgpo", ".venv", "__pycache__", ".envrc"}


@denied_as_input_error()
def capture(folder: Path, private: Set[Path], git_dir: Path) -> Tree:
    """Read a folder into a tree, without ignored files, secrets, and sgpo's reports and exports.

    Args:
        folder: The folder to read.
        private: Further files and folders to leave out.
        git_dir: Any repository of sgpo's own, with which git applies ignore rules outside one.

    Raises:
        InputError: The folder is missing or too large, or a file or its repository cannot be read.
        GitFailed: Git could not list the files.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Correct harness.path.")
    files = ((file.relative_to(folder).as_posix(), file) for file in list_files(folder, git_dir))
    return read_tree(folder, ((p, file) for p, file in files if is_kept(folder, p, private)))


def is_kept(folder: Path, path: str, private: Set[Path]) -> bool:
    """Return whether a snapshot of the folder may hold this path."""
    file = folder / path
    within = [file, *file.parents[: path.count("/")]]
    return not (is_private(path) or any(place in private for place in within))


def read_tree(folder: Path, files: Iterable[tuple[str, Path]]) -> Tree:
    """Read files under the paths that they have in the folder, without sgpo's reports."""
    tree, size = {}, 0
    for path, file in files:
        if _is_own_output(file):
            continue
        size += file.lstat().st_size
        if size > MAX_BYTES:
            raise InputError(
                f"{folder} holds more than the limit of {MAX_BYTES // 10**6} MB, at {path}. "
                "List large data in sandbox.mounts or .gitignore."
            )
        tree[path] = read_file(file)
    return tree


def read_file(file: Path) -> File:
    """Return a file or link with its git mode, or raise `InputError`."""
    try:
        if file.is_symlink():
            return File(os.fsencode(file.readlink()), LINK)
        return File(file.read_bytes(), EXECUTABLE if file.stat().st_mode & 0o100 else REGULAR)
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}. Fix or remove it.") from None


def is_private(path: str) -> bool:
    """Return whether a path is, or is inside, something like `.env`, `.git` or `.venv`."""
    parts = PurePosixPath(path).parts
    return any(p in _PRIVATE_NAMES or p.endswith(".env") or p.startswith(".env.") for p in parts)


def list_files(folder: Path, git_dir: Path) -> Iterator[Path]:
    """Yield every file that git would not ignore, those of nested repositories included."""
    os.scandir(f"{folder}/.").close()  # git would list nothing, or another folder, and succeed
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if _in_repository(folder):
        names = git(folder, *listing, user_config=True)
    else:
        names = git(folder, f"--git-dir={git_dir}", "--work-tree=.", *listing)
    for name in dict.fromkeys(names.split(b"\0")[:-1]):
        file = folder / os.fsdecode(name)
        if file.is_symlink() or file.is_file():
            yield file
        elif (file / ".git").exists():
            yield from list_files(file, git_dir)


def _is_own_output(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as stream:
        return bool(_OWN_OUTPUT.match(stream.read(200).decode(errors="replace")))
    return False


def _in_repository(folder: Path) -> bool:
    """Return whether a folder is in a repository that does not ignore it as a whole."""
    if not (top := repository_top(folder)):
        return False
    is_top = top.samefile(folder)
    return (
        is_top or ask_git(folder, "check-ignore", "--quiet", f"../{folder.resolve().name}") is None
    )


def empty_submodules(folder: Path) -> list[str]:
    """Return the submodules under a folder that are not checked out."""
    if not repository_top(folder):
        return []
    rows = (ask_git(folder, "ls-files", "-z", "--stage") or "").split("\0")
    paths = (row.partition("\t")[2] for row in rows if row.startswith("160000"))
    return [path for path in paths if not (folder / path / ".git").exists()]
