"""Tasks as JSON or JSON Lines."""

import json
import json.decoder
import json.scanner
import re
from typing import Any

from sgpo.errors import InputError
from sgpo.tasks.documents import Documents, Lines, within_limits
from sgpo.tasks.limits import check_rows, limit_error, nesting_error

_GAP = re.compile(r"[\s\ufeff]*")


def from_json(text: str, name: str) -> Documents:
    """Parse one JSON document or many, whatever the file's suffix says.

    Raises:
        InputError: The text is not valid JSON, or is beyond a limit. The message gives the line.
    """
    check_rows(text.count("}\n{") + 1, name)
    documents, lines = list[Any](), Lines()
    # Only a file's one and only document can hold the tasks within it.
    first, later = _LineNotingDecoder(lines), json.JSONDecoder()
    start, line, counted = _after_gap(text, 0), 1, 0
    while start < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            document, end = (later if documents else first).raw_decode(text, start)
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
        if isinstance(document, dict | list):
            lines[id(document)] = line
        start = _after_gap(text, end)
    return within_limits(documents, lines, name)


def _after_gap(text: str, position: int) -> int:
    return gap.end() if (gap := _GAP.match(text, position)) else position


class _LineNotingDecoder(json.JSONDecoder):
    """Notes the line on which each object starts. Only Python's slower scanner lets it do so."""

    def __init__(self, lines: Lines) -> None:
        super().__init__()
        self._lines, self._line, self._counted = lines, 1, 0
        self.parse_object = self._parse_and_note
        self.scan_once = json.scanner.py_make_scanner(self)  # type: ignore[attr-defined]

    def _parse_and_note(self, place: tuple[str, int], *options: Any) -> tuple[Any, int]:
        text, start = place
        line = self._line = self._line + text.count("\n", self._counted, start)
        self._counted = start
        value, end = json.decoder.JSONObject(place, *options)  # type: ignore[attr-defined]
        self._lines[id(value)] = line
        return value, end
