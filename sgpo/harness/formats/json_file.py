"""Prompts in JSON."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache

from sgpo.errors import InputError
from sgpo.harness.formats.keyed import KeyedFile, Value, located_strings
from sgpo.harness.formats.splice import Unit, splice

_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_UNIT = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.|.")


class JsonFile(KeyedFile):
    """An `AgentFormat` for JSON."""

    def values(self, path: str, source: str) -> list[Value]:
        return _values(path, source)

    def _encodings(self, source: str, value: Value, text: str) -> Iterator[str]:
        written = _UNIT.findall(source, value.start + 1, value.end - 1)
        units = [Unit(json.loads(f'"{unit}"'), unit) for unit in written]
        (body,) = splice(
            units, text, lambda new, _: json.dumps("".join(new), ensure_ascii=False)[1:-1]
        )
        yield f'"{body}"'


@lru_cache(maxsize=32)
def _values(path: str, source: str) -> list[Value]:
    try:
        json.loads(source.removeprefix("\ufeff"))
        return list(located_strings(source, _STRING, json.loads, json.loads))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Correct it there.") from None
