"""A three-way merge by words, since git refuses edits that touch, such as two appended rules."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import pairwise

from sgpo.harness.tree import File, Tree, changed_paths

Hunk = tuple[int, int, list[bytes]]  # these words of the base become those
_WORD = re.compile(rb"[\w\x80-\xff]+|\\.|\r\n|.", re.S)


class Conflict(Exception):
    """Both sides changed the same words. The argument is the file's path."""


def merge(base: Tree, ours: Tree, theirs: Tree) -> Tree:
    """Return `ours` with the changes that lead from `base` to `theirs`.

    Raises:
        Conflict: Both changed the same words, or one changed a file that the other removed.
    """
    merged = dict(ours)
    for path in changed_paths(base, theirs):
        old, mine, new = (tree.get(path) for tree in (base, ours, theirs))
        if mine in (old, new) and new:
            merged[path] = new
        elif mine in (old, new):
            merged.pop(path, None)
        elif old and mine and new:
            merged[path] = File(_merge_file(path, old.data, mine.data, new.data), mine.mode)
        else:
            raise Conflict(path)
    return merged


def _merge_file(path: str, *texts: bytes) -> bytes:
    base, ours, theirs = (_WORD.findall(text) for text in texts)
    words, position = [], 0
    hunks = list(_hunks(base, ours))
    hunks += [hunk for hunk in _hunks(base, theirs) if hunk not in hunks]
    for start, end, new in sorted(hunks, key=lambda hunk: hunk[:2]):
        if start < position:
            raise Conflict(path)
        words += base[position:start] + new
        position = end
    return b"".join(words + base[position:])


def _hunks(old: list[bytes], new: list[bytes]) -> Iterator[Hunk]:
    """Yield the differences between two lists of words.

    Lines are matched first, so that a stray shared word cannot cut an edit in two.
    """
    old_lines, new_lines = _line_starts(old), _line_starts(new)
    before = [b"".join(old[a:b]) for a, b in pairwise(old_lines)]
    after = [b"".join(new[a:b]) for a, b in pairwise(new_lines)]
    for verb, i, j, k, m in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        start, end, words = old_lines[i], old_lines[j], new[new_lines[k] : new_lines[m]]
        while start < end and words and old[start] == words[0]:
            start, words = start + 1, words[1:]
        while start < end and words and old[end - 1] == words[-1]:
            end, words = end - 1, words[:-1]
        if verb != "equal":
            yield start, end, words


def _line_starts(words: list[bytes]) -> list[int]:
    ends = [
        place for place, word in enumerate(words, 1) if word.endswith(b"\n") or place == len(words)
    ]
    return [0, *ends]
