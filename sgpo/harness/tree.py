"""A harness's files, held in memory."""

import re
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from sgpo.errors import InputError

REGULAR, EXECUTABLE, LINK = 0o100644, 0o100755, 0o120000  # git's three file modes
PROTECTED_TEXT = re.compile(
    r"^[^\n]*sgpo:keep.*?(?:sgpo:end[^\r\n]*|\Z)", re.S | re.M
)  # protected text
_IMPORTS_SRC = re.compile(rb"(?m)^\s*(from|import) src\b")


class File(NamedTuple):
    """A file's bytes and its git mode. A link's bytes are its target."""

    data: bytes
    mode: int = REGULAR


Tree = Mapping[str, File]


def read_text(tree: Tree, path: str) -> str:
    """Return a file's text.

    Raises:
        InputError: It is not UTF-8, ends its lines with CR alone, or was not fetched from LFS.
    """
    refuse_lfs_pointer(path, tree[path].data)
    try:
        text = tree[path].data.decode()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if "\r" in text and "\n" not in text:
        raise InputError(f"{path} ends its lines with CR alone. Save it with LF or CRLF.")
    return text


def is_lfs_pointer(data: bytes) -> bool:
    """Return whether a file only stands for one in Git LFS, as in a clone that did not fetch it."""
    return len(data) < 1024 and data.startswith(b"version https://git-lfs.github.com/")


def refuse_lfs_pointer(path: str, data: bytes) -> None:
    """Raise `InputError` if a file is a Git LFS pointer."""
    if is_lfs_pointer(data):
        raise InputError(f"{path} is a Git LFS pointer, and not the file. Run `git lfs pull`.")


def with_text(tree: Tree, path: str, text: str) -> Tree:
    """Return a copy of the tree in which a file has this text, and keeps its mode."""
    mode = tree[path].mode if path in tree else REGULAR
    return {**tree, path: File(text.encode(errors="replace"), mode)}


def without(tree: Tree, path: str) -> Tree:
    """Return a copy of the tree that lacks one file."""
    return {other: file for other, file in tree.items() if other != path}


def changed_paths(before: Tree, after: Tree) -> list[str]:
    """Return the sorted paths of the files that were added, removed or changed."""
    return sorted(path for path in {*before, *after} if before.get(path) != after.get(path))


def matches(pattern: str, path: str) -> bool:
    """Return whether a glob matches a path. `*` stays within a folder, and `**/` crosses any."""
    return bool(_glob(pattern).fullmatch(path))


@cache
def _glob(pattern: str) -> re.Pattern[str]:
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", pattern.removeprefix("./"))
    return re.compile("".join(wildcards.get(p) or re.escape(p) for p in parts))


def has_src_layout(tree: Tree, folder: str = "") -> bool:
    """Return whether a folder's `src` holds Python packages, and is not itself imported as one."""
    code = {p: f.data for p, f in tree.items() if p.startswith(folder) and p.endswith(".py")}
    is_package = f"{folder}src/__init__.py" in code or any(map(_IMPORTS_SRC.search, code.values()))
    return not is_package and any(path.startswith(f"{folder}src/") for path in code)


def bom_of(text: str) -> str:
    """Return the byte order mark that a text starts with, or "" if it has none."""
    return "\ufeff" if text.startswith("\ufeff") else ""


def newline_of(text: str) -> str:
    """Return the line ending that most of a text's lines have."""
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"


def with_endings_of(old: str, text: str, newline: str) -> str:
    """Return `text` with the line endings of `old`, and with `newline` on its new lines.

    A file may mix line endings, so each line that stays keeps its own.
    """
    endings: dict[str, list[str]] = {}
    for line, ending in re.findall(r"(?m)^(.*?)(\r?\n)", old):
        endings.setdefault(line, []).append(ending)
    return re.sub(r"(?m)^(.*)\n", lambda m: m[1] + (endings.get(m[1]) or [newline]).pop(0), text)
