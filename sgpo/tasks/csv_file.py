"""Tasks as delimited text."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from sgpo.config import TasksConfig
from sgpo.errors import InputError
from sgpo.tasks.columns import known_headers
from sgpo.tasks.limits import MAX_BYTES, Row, check_rows
from sgpo.tasks.tables import HEADER_WITHIN, Record, find_header, rows_under_header

DELIMITERS = ",;\t|"


def from_csv(text: str, name: str, config: TasksConfig) -> list[Row]:
    """Return the rows of CSV or TSV text, detecting its delimiter, quoting and header row.

    Raises:
        InputError: The text is no table, or a row is malformed. The message gives the line.
    """
    known = known_headers(config)
    text, dialect = _dialect_of(text, name, known)
    return rows_under_header(_records(text, name, **dialect), known, name, "line")


def layout_of(text: str, name: str, config: TasksConfig) -> tuple[list[str], dict[str, Any]]:
    """Return a table's header cells, unnamed ones included, and its dialect for `csv`."""
    known = known_headers(config)
    text, dialect = _dialect_of(text, name, known)
    filled = (r for r in _records(text, name, **dialect) if any(map(str.strip, r[1])))
    first = list(islice(filled, HEADER_WITHIN))
    return [header.strip() for header in first[find_header(first, known)[1]][1]], dialect


def _dialect_of(text: str, name: str, known: set[str]) -> tuple[str, dict[str, Any]]:
    """Return the text without Excel's `sep=` line, and how its cells are delimited and quoted."""
    csv.field_size_limit(MAX_BYTES)
    delimiters = DELIMITERS
    if declared := re.match(r'"?sep=([^"\n])"?[^\n]*', text, re.I):
        text, delimiters = text[declared.end() :], declared[1]
    if '"' not in text:  # then lines are rows, and can be counted at once
        check_rows(text.count("\n") - text.count("\n\n") - HEADER_WITHIN, name)

    def fit(delimiter: str) -> tuple[int, ...]:
        reader = csv.reader(io.StringIO(text[:200_000]), delimiter=delimiter, skipinitialspace=True)
        return find_header(list(enumerate(islice(reader, HEADER_WITHIN))), known)[0]

    try:
        delimiter = max(delimiters, key=fit)
    except (csv.Error, ValueError):
        raise InputError(f"{name} is not a table of text. Save it as CSV.") from None
    # Many programs write tab-separated text with no quoting, and a quote mark is then only itself.
    unquoted = delimiter == "\t" and _has_stray_quotes(text)
    # Spaces after every delimiter of the first lines are padding, and not content.
    padded = bool(
        re.search(rf"(?m)^[\w\"]+ *(?:[{re.escape(delimiter)}] +[\w\"]+ *)+$", text[:2_000])
    )
    quoting = csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL
    return text, {"delimiter": delimiter, "quoting": quoting, "skipinitialspace": padded}


def _has_stray_quotes(text: str) -> bool:
    opens = re.finditer(r'(?<![^\t\n])"(?:[^"]|"")*+("(?![^\t\n]))?', text)
    return any(not quoted[1] for quoted in opens)


def _records(text: str, name: str, **dialect: Any) -> Iterator[Record]:
    reader, start = csv.reader(io.StringIO(text), strict=True, **dialect), 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{name}, line {start}: a quoted cell does not end properly ({error}). "
            "Close it, and double any quote mark inside it."
        ) from None
