"""A task file as rows, each with the line it starts on."""

import csv
import io
import json
from pathlib import Path
from typing import Any, NamedTuple

from sgpo.errors import InputError


class Row(NamedTuple):
    place: str  # such as "line 7"
    cells: dict[str, Any]


def read_rows(file: Path) -> list[Row]:
    readers = {".jsonl": _json_lines, ".csv": _table}
    if file.suffix.lower() not in readers:
        raise InputError(f"{file.name}: save the tasks as {' or '.join(readers)}.")
    try:
        text = file.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}. Check tasks.path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{file.name} is not UTF-8 text. Save it as UTF-8.") from None
    return readers[file.suffix.lower()](text, file.name)


def _json_lines(text: str, name: str) -> list[Row]:
    rows = []
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                cells = json.loads(line)
            except (ValueError, RecursionError):
                cells = None
            if not isinstance(cells, dict):
                raise InputError(f"{name}, line {number}: write one JSON object on each line.")
            rows.append(Row(f"line {number}", cells))
    return rows


def _table(text: str, name: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), strict=True)
    try:
        headers = next(reader, [])
        records = [(reader.line_num, cells) for cells in reader if any(cells)]
    except csv.Error as error:
        raise InputError(f"{name}, line {reader.line_num}: {error}. Check its quotes.") from None
    for line, cells in records:
        if len(cells) != len(headers):
            raise InputError(
                f"{name}, line {line}: {len(cells)} cells under {len(headers)} headers. "
                "Quote any cell that holds a comma."
            )
    return [Row(f"line {line}", dict(zip(headers, cells, strict=True))) for line, cells in records]
