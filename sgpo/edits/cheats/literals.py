"""The strings and numbers that a patch adds, and what they say once decoded."""

import ast
import base64
import bz2
import codecs
import contextlib
import lzma
import re
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from sgpo.harness.code.tokens import Token, tokens_of

NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?(?!\w)")
MOST_BYTES = 1_000_000  # that a compressed literal may unpack to
_DECODERS: list[Callable[[str], bytes]] = [
    bytes.fromhex,
    *(base64.b64decode, base64.urlsafe_b64decode, base64.b32decode, base64.b85decode),
]
_DECOMPRESSORS: list[Callable[[], Any]] = [
    lambda: zlib.decompressobj(47),  # gzip too
    *(bz2.BZ2Decompressor, lzma.LZMADecompressor),
]


class Literals(NamedTuple):
    """What a patch adds to one file's strings and numbers."""

    strings: list[str]  # as written
    texts: list[str]  # those, and every other reading of them
    numbers: list[float]  # in order and without signs, those inside texts included


def new_literals(path: str, before: str, after: str) -> Literals:
    """Return the strings and numbers that `after` has more often than `before`.

    Each string is also read as hex, base 32, 64 and 85, compressed, reversed and in ROT13.
    """
    old, new = Counter(_values(path, before)), Literals([], [], [])
    for value in _values(path, after):
        old[value] -= 1
        if old[value] >= 0:
            continue
        if isinstance(value, float):
            new.numbers.append(value)
            continue
        new.strings.append(value)
        for text in (value, *_decoded(value)):
            new.texts.append(text)
            new.numbers.extend(map(float, NUMBER.findall(text)))
        if len(value) > 11:
            new.texts.extend([value[::-1], codecs.encode(value, "rot13")])
    return new


def live_tokens(path: str, source: str) -> list[Token]:
    """Return a file's tokens without comments, nor docstrings unless the code reads them."""
    tokens = [token for token in tokens_of(path, source) if token.kind != "comment"]
    if "__doc__" in source or "getdoc" in source:
        return tokens
    return [
        token
        for last, token in zip([None, *tokens], tokens, strict=False)
        if not (token.text.endswith(('"' * 3, "'" * 3)) and _opens_a_block(source, last, token))
    ]


def _opens_a_block(source: str, last: Token | None, token: Token) -> bool:
    if last is None:
        return True
    line = source[source.rfind("\n", 0, last.start) + 1 : last.end].strip()
    return last.text == ":" and line.startswith(("def ", "async def ", "class ", ")"))


def _values(path: str, source: str) -> Iterator[str | float]:
    """Yield a file's strings and numbers. Strings that are adjacent, or added up, are one."""
    pending: list[str] = []
    for token in live_tokens(path, source):
        if token.kind == "string":
            pending.append(_unquoted(token.text))
        elif pending and token.text != "+":
            yield "".join(pending)
            pending = []
        if token.kind == "number":
            yield float(token.text)
        elif re.fullmatch(r"0[xX][0-9a-fA-F]{1,32}", token.text):
            yield float(int(token.text, 16))
    if pending:
        yield "".join(pending)


def _unquoted(text: str) -> str:
    with contextlib.suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
        value = ast.literal_eval(text)
        return value.decode("latin-1") if isinstance(value, bytes) else str(value)
    return text.lstrip("rbfuRBFU").strip("\"'`")


def _decoded(text: str) -> Iterator[str]:
    if len(text) < 8:
        return
    found = [text.encode("latin-1", errors="replace")]
    for decode in _DECODERS:
        with contextlib.suppress(ValueError):
            found.append(decode("".join(text.split())))
    for data, decompressor in [
        (data, decompressor) for data in found for decompressor in _DECOMPRESSORS
    ]:
        with contextlib.suppress(OSError, zlib.error, lzma.LZMAError):
            found.append(decompressor().decompress(data, MOST_BYTES))
    for data in found[1:]:
        with contextlib.suppress(UnicodeDecodeError):
            if (decoded := data.decode()) and "".join(decoded.split()).isprintable():
                yield decoded
