"""Tasks as JSON or JSON Lines."""

import json
import re
from collections.abc import Iterator
from typing import Any

from sgpo.errors import InputError
from sgpo.tasks.documents import Lines, rows_of
from sgpo.tasks.limits import MAX_NESTING, Row, check_rows, limit_error, nesting_error

_GAP = re.compile(r"[\s\ufeff]*")
_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]')


def from_json(text: str, name: str) -> list[Row]:
    """Return the rows of one JSON document or many, whatever the file's suffix says.

    Raises:
        InputError: The text is not valid JSON, or is beyond a limit. The message gives the line.
    """
    check_rows(text.count("}\n{") + 1, name)
    decoder, documents, lines = json.JSONDecoder(), list[Any](), Lines()
    start, line, counted = _after_gap(text, 0), 1, 0
    while start < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            document, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            # In JSON Lines an unfinished line is only noticed on the next one.
            where = (
                line
                if documents or (error.lineno == line + 1 and text[error.pos - 1] == "\n")
                else error.lineno
            )
            raise InputError(
                f"{name}, line {where}: this is not valid JSON ({error.msg}). Correct it there."
            ) from None
        except RecursionError:
            raise nesting_error(f"{name}, line {line}") from None
        except ValueError:
            raise limit_error(f"{name}, line {line}", "4,300 digits in a number") from None
        documents.append(document)
        if isinstance(document, dict) and (len(documents) > 1 or _after_gap(text, end) < len(text)):
            lines[id(document)] = line
            if text.count("{", start, end) + text.count("[", start, end) > MAX_NESTING:
                _object_lines(text[start:end], line, name)  # for its check of the nesting
        else:
            object_lines = _object_lines(text[start:end], line, name)
            lines.update(zip(map(id, _objects(document)), object_lines, strict=False))
        start = _after_gap(text, end)
    return rows_of(documents, lines, name)


def _after_gap(text: str, position: int) -> int:
    return gap.end() if (gap := _GAP.match(text, position)) else position


def _object_lines(text: str, line: int, name: str) -> list[int]:
    """Return the line of each object, in order. Raise `InputError` if they nest too deeply."""
    lines, depth, counted = [], 0, 0
    for found in _BRACKET.finditer(text):
        if (bracket := text[found.start()]) != '"':
            line, counted = line + text.count("\n", counted, found.start()), found.start()
            depth += 1 if bracket in "[{" else -1
            if depth > MAX_NESTING:
                raise nesting_error(f"{name}, line {line}")
            if bracket == "{":
                lines.append(line)
    return lines


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    """Yield every object in a value, in the order of the text."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            if isinstance(inner, dict | list):
                yield from _objects(inner)
