"""The text files of a folder that `init` looks through."""

import re
import tempfile
from contextlib import suppress
from pathlib import Path

from sgpo.store.capture import is_private, list_files
from sgpo.store.git import git

Sources = dict[str, str]  # text files, by path
MAX_SOURCE_BYTES = 500_000
_VENDORED_FOLDERS = {"node_modules", "venv", "site-packages", "vendor"}
_TESTS = re.compile(r"(^|/)((__)?tests?(__)?/|test_[^/]*$|conftest\.py$)|\.(test|spec|min|d)\.\w+$")


def users_files(folder: Path) -> list[str]:
    """List the folder's files, without ignored, private and vendored ones."""
    with tempfile.TemporaryDirectory() as scratch:
        git(Path(scratch), "init", "--quiet", "--bare", "--template=")
        files = [file.relative_to(folder) for file in list_files(folder, Path(scratch))]
    return sorted(
        file.as_posix()
        for file in files
        if not is_private(file.as_posix()) and _VENDORED_FOLDERS.isdisjoint(file.parts)
    )


def read_sources(folder: Path, paths: list[str]) -> Sources:
    """Read the files that are text, and are neither tests, links nor very large."""
    sources = {}
    for path in paths:
        file = folder / path
        with suppress(OSError, UnicodeDecodeError):
            is_small = file.stat().st_size <= MAX_SOURCE_BYTES
            if is_small and not file.is_symlink() and not _TESTS.search(path):
                sources[path] = file.read_bytes().decode()
    return sources


def within(sources: Sources, folder: str) -> Sources:
    """Return the files under a folder, which is "" or ends in a slash, by their paths there."""
    return {p.removeprefix(folder): text for p, text in sources.items() if p.startswith(folder)}


def folder_of(path: str) -> str:
    """Return a file's folder, as "" or with a slash at its end."""
    return path[: path.rfind("/") + 1]
