"""Reading a Python string literal, and writing new text into it so that none can become code."""

import os
import re
import unicodedata
from collections.abc import Iterator

import libcst as cst

from sgpo.harness.formats.splice import Unit, expressions_in, splice, tokens_of

Part = cst.SimpleString | cst.FormattedString
_UNIT = re.compile(
    r"\\(?:\r\n|N\{[^}]+\}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|x[0-9a-fA-F]{2}|[0-7]{1,3}"
    r"|[\n\\'\"abfnrtv])|\r\n|\{\{|\}\}|.",
    re.S,
)
_ESCAPES = dict(zip("\\'\"abfnrtv", "\\'\"\a\b\f\n\r\t\v", strict=True)) | {"\n": "", "\r\n": ""}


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


def splice_text(parts: list[Part], units: list[Unit], text: str, newline: str) -> list[str]:
    """Return each part's source with `text` in place of the old text.

    Whatever the new text keeps stays written as it was, escapes and line continuations included.
    """

    def escape(tokens: list[str], part: int) -> str:
        return _escaped(tokens, parts[part].prefix, parts[part].quote, newline)

    bodies = splice(units, text, escape, len(parts))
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
    return f'{prefix}"""{_escaped(tokens_of(text, expressions), prefix, "", newline)}"""'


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


def dedented(docstring: str, usual_indent: str) -> tuple[str, str]:
    """Return a docstring as a model gets it, and the indentation that was taken off its lines."""
    first, *lines = docstring.split("\n")
    indents = [line[: len(line) - len(line.lstrip())] for line in lines if line.strip()]
    indent = os.path.commonprefix(indents) if indents else "".join(lines[-1:]) or usual_indent
    return "\n".join([first, *(line.removeprefix(indent) for line in lines)]), indent


def indented(text: str, indent: str, old: str) -> str:
    """Undo `dedented`. Each line that `old`, the docstring as it was, has too stays as it was."""
    written: dict[str, list[str]] = {}
    for line in old.split("\n")[1:-1]:
        written.setdefault(line.removeprefix(indent), []).append(line)
    first, *lines = text.split("\n")
    middle = [(written.get(n) or [indent + n if n else ""]).pop(0) for n in lines[:-1]]
    return "\n".join([first, *middle, *(indent + line for line in lines[-1:])])
