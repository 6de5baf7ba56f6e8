"""Tasks in a table: delimited text, or a workbook."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime, time
from itertools import chain, islice
from typing import Any

from sgpo.config import TasksConfig
from sgpo.errors import InputError
from sgpo.tasks.columns import known_headers, normalise_header
from sgpo.tasks.limits import MAX_BYTES, Row, check_rows, limit_error

Record = tuple[int, list[str]]  # a line number and its cells
DELIMITERS = ",;\t|"
HEADER_WITHIN = 30  # rows, so that a title may stand above it


def from_text(text: str, name: str, config: TasksConfig) -> list[Row]:
    """Return the rows of CSV or TSV text, detecting its delimiter, quoting and header row.

    Raises:
        InputError: The text is no table, or a row is malformed. The message gives the line.
    """
    csv.field_size_limit(MAX_BYTES)
    known, delimiters = known_headers(config), DELIMITERS
    if declared := re.match(r'"?sep=([^"\n])"?[^\n]*', text, re.I):
        text, delimiters = text[declared.end() :], declared[1]
    if '"' not in text:  # then lines are rows, and can be counted at once
        check_rows(text.count("\n") - text.count("\n\n") - HEADER_WITHIN, name)

    def fit(delimiter: str) -> tuple[int, ...]:
        reader = csv.reader(io.StringIO(text[:200_000]), delimiter=delimiter, skipinitialspace=True)
        return _header(list(enumerate(islice(reader, HEADER_WITHIN))), known)[0]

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
    return _rows(
        _records(text, name, delimiter=delimiter, quoting=quoting, skipinitialspace=padded),
        known,
        name,
        "line",
    )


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


def from_workbook(data: bytes, name: str, config: TasksConfig) -> list[Row]:
    """Return the rows of the one sheet that looks like tasks, or of the sheet that is configured.

    Raises:
        InputError: The workbook is damaged or too large, or several sheets could be meant.
    """
    import openpyxl  # noqa: PLC0415 - slow, and most task files are text

    known = known_headers(config)
    try:
        if (
            sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
            > 2 * MAX_BYTES
        ):
            raise limit_error(name, f"{2 * MAX_BYTES // 10**6} MB unpacked")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            sheet = _sheet({s.title: s for s in book.worksheets}, config.sheet, known, name)
            return _rows(_cells(sheet), known, name, "row")
    except InputError:
        raise
    except Exception:  # a damaged workbook can fail anywhere in the zip and XML libraries
        raise InputError(f"{name} is not a readable workbook. Save it again as .xlsx.") from None


def _sheet(sheets: dict[str, Any], wanted: str | None, known: set[str], name: str) -> Any:
    fits = {t: _header(list(islice(_cells(s), HEADER_WITHIN)), known)[0] for t, s in sheets.items()}
    likely = [t for t, fit in fits.items() if fit[0]] or [t for t, fit in fits.items() if any(fit)]
    if wanted in sheets or (not wanted and len(likely) <= 1):
        return sheets[wanted or next(iter(likely or sheets))]
    raise InputError(f"{name} has the sheets {', '.join(sheets)}. Name one in tasks.sheet.")


def _cells(sheet: Any) -> Iterator[Record]:
    sheet.reset_dimensions()  # some programs write wrong ones
    for number, row in enumerate(sheet.iter_rows(), 1):
        yield number, [_as_shown(cell) for cell in row]


def _as_shown(cell: Any) -> str:
    """Return a cell as it would be saved to CSV, so that both forms give the same tasks."""
    match cell.value:
        case None:
            return ""
        case bool(value):
            return str(value).upper()
        case int(value) | float(value):
            if fixed := re.fullmatch(r"0+(?:\.(0+))?", cell.number_format or ""):
                return f"{value:0{len(fixed[0])}.{len(fixed[1] or '')}f}"
            return f"{value:.15g}" if isinstance(value, float) else str(value)
        case datetime() as value if value.time() == time():
            return value.date().isoformat()
    return str(cell.value).replace("_x000D_", "").replace("\r\n", "\n")


def _header(records: list[Record], known: set[str]) -> tuple[tuple[int, ...], int]:
    """Find the likeliest header row. Return how much it looks like one, and its index."""
    widths = [sum(map(bool, map(str.strip, cells))) for _, cells in records]
    names = [len(known & set(map(normalise_header, cells))) for _, cells in records]
    common = Counter(filter(None, widths))
    usual = max(common, key=lambda width: (common[width], width), default=0)
    wide = [place for place, width in enumerate(widths) if width >= min(usual, 2) and width]
    # Only the first few rows may claim it by their words: further down, such a word is data.
    place = next((p for p in wide if names[p] >= 2), None)
    if place is None or place > next((p for p in wide if names[p]), place):
        place = next((p for p in wide if widths[p] >= usual or names[p]), 0)
    if not wide:
        return (0, 0, 0), 0
    return (names[place], usual > 1 and common[usual], widths[place]), place


def _rows(records: Iterable[Record], known: set[str], name: str, unit: str) -> list[Row]:
    filled = (record for record in records if any(map(str.strip, record[1])))
    if not (first := list(islice(filled, HEADER_WITHIN))):
        return []
    place = _header(first, known)[1]
    headers = [header.strip() for header in first[place][1]]
    while not headers[-1]:
        headers.pop()
    if repeated := [
        h for h, times in Counter(map(normalise_header, headers)).items() if h and times > 1
    ]:
        raise InputError(
            f"{name}, {unit} {first[place][0]}: two columns are named {repeated[0]!r}. Rename one."
        )
    rows: list[Row] = []
    for number, cells in chain(first[place + 1 :], filled):
        if any(map(str.strip, cells[len(headers) :])):
            raise InputError(
                f"{name}, {unit} {number}: {len(cells)} cells under {len(headers)} headers. "
                "Give every column a header, and quote any cell that holds the delimiter."
            )
        if cells != first[place][1]:  # files that were joined repeat their header
            cells += [""] * (len(headers) - len(cells))
            rows.append(
                Row(f"{unit} {number}", {h: c for h, c in zip(headers, cells, strict=False) if h})
            )
            check_rows(len(rows), name)
    return rows
