"""Writing new text into a quoted string, so that what it keeps stays written as it was."""

import re
from collections.abc import Callable, Iterator, Set
from difflib import SequenceMatcher
from typing import NamedTuple


class Unit(NamedTuple):
    """One character, or one embedded expression, as it reads and as it is written."""

    text: str  # empty for a line continuation
    source: str
    part: int = 0  # which of several joined strings holds it


def expressions_in(units: list[Unit]) -> frozenset[str]:
    """Return the embedded expressions among the units, braces included."""
    return frozenset(unit.text for unit in units if len(unit.text) > 1)


def tokens_of(text: str, expressions: Set[str]) -> list[str]:
    """Split a text into characters and these expressions."""
    return re.findall("|".join([*map(re.escape, sorted(expressions)), "."]), text, re.S)


def splice(
    units: list[Unit], text: str, escape: Callable[[list[str], int], str], parts: int = 1
) -> list[str]:
    """Return what to write between each part's quotes, for the string to read as `text`.

    `escape` writes a run of new tokens for the part with that number.
    """
    visible, pending = [], ""
    for unit in units:  # a line continuation reads as nothing, and goes with what follows it
        if unit.text:
            visible.append(unit._replace(source=pending + unit.source))
        pending = "" if unit.text else pending + unit.source
    bodies, new, part = [""] * parts, tokens_of(text, expressions_in(units)), 0
    for kept, first, last in _alignment([unit.text for unit in visible], new):
        for unit in visible[first:last] if kept else ():
            bodies[part := unit.part] += unit.source
        if not kept:
            bodies[part] += escape(new[first:last], part)
    bodies[-1] += pending
    return bodies


def _alignment(old: list[str], new: list[str]) -> Iterator[tuple[bool, int, int]]:
    """Yield (kept, start, end): runs to keep from the old tokens, or to write from the new ones."""
    old_words, new_words = _words(old), _words(new)
    matcher = SequenceMatcher(
        None,
        ["".join(old[a:b]) for a, b in old_words],
        ["".join(new[a:b]) for a, b in new_words],
        autojunk=False,
    )
    for verb, i, j, k, m in matcher.get_opcodes():
        if verb == "equal":
            yield True, old_words[i][0], old_words[j - 1][1]
        elif k < m:
            yield False, new_words[k][0], new_words[m - 1][1]


def _words(tokens: list[str]) -> list[tuple[int, int]]:
    ends = [n + 1 for n, token in enumerate(tokens) if token.isspace() or n + 1 == len(tokens)]
    return list(zip([0, *ends], ends, strict=False))
