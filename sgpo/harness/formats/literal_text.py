"""Reading a Python string literal, and writing new text into it so that none can become code."""

import re
import unicodedata
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

import libcst as cst

Part = cst.SimpleString | cst.FormattedString
_UNIT = re.compile(
    r"\\(?:\r\n|N\{[^}]+\}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|x[0-9a-fA-F]{2}|[0-7]{1,3}"
    r"|[\n\\'\"abfnrtv])|\r\n|\{\{|\}\}|.",
    re.S,
)
_ESCAPES = dict(zip("\\'\"abfnrtv", "\\'\"\a\b\f\n\r\t\v", strict=True)) | {"\n": "", "\r\n": ""}


class Unit(NamedTuple):
    """One character, or one of an f-string's expressions, as it reads and as it is written."""

    text: str
    source: str
    part: int  # which of the literals that Python joins


def parts_of(literal: cst.BaseExpression) -> list[Part]:
    """Return the adjacent literals that Python joins into one; none if this is no literal."""
    if isinstance(literal, cst.ConcatenatedString):
        return [*parts_of(literal.left), *parts_of(literal.right)]
    return [literal] if isinstance(literal, Part) else []


def units_of(module: cst.Module, parts: list[Part]) -> list[Unit]:
    """Split literals into their characters and f-string expressions."""
    units = []
    for index, part in enumerate(parts):
        for piece in part.parts if isinstance(part, cst.FormattedString) else [part]:
            if isinstance(piece, cst.FormattedStringExpression):
                code = module.code_for_node(piece)
                units.append(Unit(code, code, index))
            else:
                written = piece.raw_value if isinstance(piece, cst.SimpleString) else piece.value  # type: ignore[attr-defined]
                units += [
                    Unit(text, source, index) for text, source in _decoded(written, part.prefix)
                ]
    return units


def expressions_in(units: list[Unit]) -> set[str]:
    """Return the f-string expressions among the units, braces included."""
    return {unit.text for unit in units if len(unit.text) > 1}


def splice_text(parts: list[Part], units: list[Unit], text: str, newline: str) -> list[str]:
    """Return each part's source with `text` in place of the old text.

    Whatever the new text keeps stays written as it was, escapes and line continuations included.
    """
    visible, pending = [], ""
    for unit in units:  # a line continuation reads as nothing, and goes with what follows it
        if unit.text:
            visible.append(unit._replace(source=pending + unit.source))
        pending = "" if unit.text else pending + unit.source
    bodies, new = [""] * len(parts), _tokens(text, expressions_in(units))
    part = 0
    for kept, first, last in _alignment([unit.text for unit in visible], new):
        for unit in visible[first:last] if kept else ():
            bodies[part := unit.part] += unit.source
        if not kept:
            bodies[part] += _escaped(
                new[first:last], parts[part].prefix, parts[part].quote, newline
            )
    bodies[-1] += pending
    heads = (
        p.start if isinstance(p, cst.FormattedString) else p.value[: len(p.prefix) + len(p.quote)]
        for p in parts
    )
    return [head + body + p.quote for head, body, p in zip(heads, bodies, parts, strict=True)]


def new_literal(units: list[Unit], text: str, newline: str) -> str:
    """Return one triple-quoted literal for `text`.

    This is for a text that the old literal cannot hold, as a raw string cannot hold its quote.
    """
    prefix = "f" if (expressions := expressions_in(units)) else ""
    return f'{prefix}"""{_escaped(_tokens(text, expressions), prefix, "", newline)}"""'


def _decoded(written: str, prefix: str) -> Iterator[tuple[str, str]]:
    for source in _UNIT.findall(written):
        if source == "\r\n" or (source in ("{{", "}}") and "f" in prefix):
            yield source[1], source
        elif source[0] != "\\" or len(source) == 1 or "r" in prefix:
            yield from ((character, character) for character in source)
        elif source[1:] in _ESCAPES:
            yield _ESCAPES[source[1:]], source
        elif source[1] == "N":
            yield unicodedata.lookup(source[3:-1]), source
        else:
            yield chr(int(source[2:], 16) if source[1] in "uUx" else int(source[1:], 8)), source


def _tokens(text: str, expressions: set[str]) -> list[str]:
    return re.findall("|".join([*map(re.escape, sorted(expressions)), "."]), text, re.S)


def _escaped(tokens: list[str], prefix: str, quote: str, newline: str) -> str:
    """Escape tokens for a literal with this prefix and quote.

    An empty `quote` stands for three double ones, with every quote mark in the text escaped.
    """

    def escape(place: int, token: str) -> str:
        if len(token) > 1 or token in "{}":
            return token * 2 if len(token) == 1 and "f" in prefix else token
        if token == "\n" and len(quote) != 1:
            return newline
        harmless = len(quote) == 3 and tokens[place + 1 : place + 2] not in ([], [token])
        if ("r" in prefix and token != "\0") or (token == (quote or '"')[0] and harmless):
            return token
        if token in ("\\", (quote or '"')[0]):
            return "\\" + token
        return token if token.isprintable() else token.encode("unicode_escape").decode()

    return "".join(escape(place, token) for place, token in enumerate(tokens))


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
