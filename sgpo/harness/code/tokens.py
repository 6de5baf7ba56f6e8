"""Just enough of a lexer for most languages: comments, strings, numbers, and all the rest."""

import re
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

_HASH_COMMENTS = {"", ".py", ".sh", ".bash", ".pl", ".rb", ".r", ".jl", ".toml", ".yaml", ".yml"}
_STRING = "|".join([
    r'"""(?:\\.|[^\\])*?"""', r"'{3}(?:\\.|[^\\])*?'{3}", r"`(?:\\.|[^\\`])*`",
    r'"(?:\\.|[^\\"\n])*"', r"'(?:\\.|[^\\'\n])*'",
])  # fmt: skip
_NUMBER = r"(?<![\w.])(?:\d(?:_?\d)*(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?(?![\w.])"
_LEXERS = {
    hashed: re.compile(
        rf"(?P<comment>{comment})|(?P<string>(?:\b[rbfuRBFU]{{1,2}})?(?:{_STRING}))"
        rf"|(?P<number>{_NUMBER})|(?P<word>\w+)|(?P<symbol>\S)",
        re.S,
    )
    for hashed, comment in ((True, r"(?<![${])#[^\n]*"), (False, r"//[^\n]*|/\*.*?\*/"))
}


class Token(NamedTuple):
    """A comment, string, number, word or symbol, and where it lies in the source."""

    kind: str
    text: str
    start: int
    end: int


@lru_cache(maxsize=32)
def tokens_of(path: str, source: str) -> list[Token]:
    """Split source into tokens. The file's suffix decides between `#` and `//` comments."""
    lexer = _LEXERS[PurePosixPath(path).suffix.lower() in _HASH_COMMENTS]
    return [Token(str(m.lastgroup), m[0], *m.span()) for m in lexer.finditer(source)]
