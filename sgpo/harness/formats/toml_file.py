"""Prompts in TOML."""

import json
import re
import tomllib
from collections.abc import Iterator
from functools import lru_cache

from sgpo.errors import InputError
from sgpo.harness.formats.keyed import KeyedFile, Value, located_strings
from sgpo.harness.formats.splice import Unit, splice
from sgpo.harness.tree import newline_of

_TOKEN = re.compile(
    r'#[^\n]*|"""(?:[^\\]|\\.)*?"{3,5}|\'\'\'.*?\'{3,5}|"(?:[^"\\]|\\.)*+"|\'[^\']*\'', re.S
)
_OPENING = re.compile(r"(\"\"\"|''')(?:\r?\n)?|(.)")  # a line break after the quotes is no text
_ESCAPED_UNIT = re.compile(r"\\\s+|\\u.{4}|\\U.{8}|\\.|\r\n|.", re.S)


class TomlFile(KeyedFile):
    """An `AgentFormat` for TOML."""

    def values(self, path: str, source: str) -> list[Value]:
        return _values(path, source)

    def _encodings(self, source: str, value: Value, text: str) -> Iterator[str]:
        opening, newline = _OPENING.match(source, value.start), newline_of(source)
        assert opening
        quote = opening[1] or opening[2]
        old = source[opening.end() : value.end - len(quote)]
        if quote[0] == '"':
            units = [Unit(_decoded(f'"""x{u}"""')[1:], u) for u in _ESCAPED_UNIT.findall(old)]
        else:
            units = [Unit(unit[-1], unit) for unit in re.findall(r"(?s)\r\n|.", old)]
        (body,) = splice(units, text, lambda new, _: _escaped("".join(new), quote, newline))
        yield opening[0] + body + quote
        yield f'"""{newline}' + _escaped(text, '"""', newline) + '"""'


def _escaped(text: str, quote: str, newline: str) -> str:
    if quote[0] == "'":
        return text.replace("\n", newline)
    lines = text.split("\n") if len(quote) == 3 else [text]
    written = (json.dumps(line, ensure_ascii=False)[1:-1] for line in lines)
    escaped = newline.join(written).replace("\x7f", r"\u007f")
    # Between triple quotes, a lone quote mark needs no backslash.
    return re.sub(r'(\\\\)|\\(")(?!\\"|\Z)', r"\1\2", escaped) if len(quote) == 3 else escaped


def _decoded(string: str) -> str:
    return str(tomllib.loads(f"_={string}")["_"])


@lru_cache(maxsize=32)
def _values(path: str, source: str) -> list[Value]:
    try:
        tomllib.loads(source.removeprefix("\ufeff"))
        return list(located_strings(source, _TOKEN, tomllib.loads, _decoded))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML ({error}). Correct it there.") from None
