"""Reading JavaScript's string and template literals, and writing new text into them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from sgpo.harness.formats.splice import Unit, expressions_in, splice, tokens_of

_UNIT = re.compile(
    r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\(?:u\{\w+\}|u\w{4}|x\w\w|[0-3][0-7]{0,2}|\r\n|.)|\r\n|.",
    re.S,
)
_ESCAPES = dict(zip("bfnrtv", "\b\f\n\r\t\v", strict=True))
_ESCAPES |= dict.fromkeys(("\n", "\r\n", "\u2028", "\u2029"), "")


class Strings(NamedTuple):
    """Literals that make one text: a single one, several joined by `+`, or a joined array."""

    parts: list[Node]
    start: int  # in bytes, of all that a single literal could stand in for
    end: int
    separator: str = ""

    def units(self) -> list[Unit]:
        """Split the text into characters and `${}` expressions."""
        units = []
        for index, part in enumerate(self.parts):
            units += [Unit(character, "", index) for character in self.separator if index]
            units += [Unit(text, source, index) for text, source in _units_of(part)]
        return units

    def has_comments(self) -> bool:
        """Return whether a comment stands among the literals."""
        around = (node for part in self.parts if part.parent for node in part.parent.children)
        return any(n.type == "comment" and self.start < n.start_byte < self.end for n in around)

    def spliced(self, text: str, newline: str) -> list[tuple[int, int, str]]:
        """Return (start, end, source) for the inside of each literal, so that they read `text`."""
        quotes = [code_of(part)[0] for part in self.parts]
        bodies = splice(
            self.units(), text, lambda new, part: _escaped(new, quotes[part], newline), len(quotes)
        )
        spans = ((part.start_byte + 1, part.end_byte - 1) for part in self.parts)
        return [(*span, body) for span, body in zip(spans, bodies, strict=True)]

    def as_template(self, text: str, newline: str) -> list[tuple[int, int, str]]:
        """Return the same for one template literal in place of them all."""
        tokens = tokens_of(text, expressions_in(self.units()))
        return [(self.start, self.end, f"`{_escaped(tokens, '`', newline)}`")]


def code_of(node: Node | None) -> str:
    """Return a node's source."""
    return (node.text or b"").decode() if node else ""


def _units_of(literal: Node) -> Iterator[tuple[str, str]]:
    source, position = literal.text or b"", 1
    for child in literal.children:
        if child.type == "template_substitution":
            yield from _decoded(source[position : child.start_byte - literal.start_byte].decode())
            yield code_of(child), code_of(child)
            position = child.end_byte - literal.start_byte
    yield from _decoded(source[position:-1].decode())


def _decoded(written: str) -> Iterator[tuple[str, str]]:
    for source in _UNIT.findall(written):
        escape = source[1:]
        if source[0] != "\\" or not escape:
            yield source[-1], source
        elif len(source) == 12 and "{" not in source:  # a surrogate pair
            yield bytes.fromhex(source.replace("\\u", "")).decode("utf-16-be"), source
        elif escape[0] in "ux" and escape[1:]:
            yield chr(int(escape[1:].strip("{}"), 16)), source
        elif escape[0] in "0123":
            yield chr(int(escape, 8)), source
        else:
            yield _ESCAPES.get(escape, escape), source


def _escaped(tokens: list[str], quote: str, newline: str) -> str:
    def escape(token: str, following: str) -> str:
        if token == "\n":
            return newline if quote == "`" else r"\n"
        if token in ("\\", quote) or (quote == "`" and token + following == "${"):
            return "\\" + token
        return token if len(token) > 1 or token.isprintable() else f"\\u{{{ord(token):x}}}"

    return "".join(map(escape, tokens, [*tokens[1:], ""]))
