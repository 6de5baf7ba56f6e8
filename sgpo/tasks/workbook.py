"""Tasks in an xlsx workbook, as a person sees them."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.cell_range import CellRange

from sgpo.config import TasksConfig
from sgpo.errors import InputError
from sgpo.tasks.columns import has_a_meaning, known_headers, named_headers, normalise_header
from sgpo.tasks.limits import MAX_UNPACKED_BYTES, Row, Unusable, unpacked_error
from sgpo.tasks.sheet_cells import as_shown
from sgpo.tasks.sheet_layout import Layout, read_layout
from sgpo.tasks.tables import HEADER_WITHIN, Record, find_header, rows_under_header


def from_workbook(data: bytes, name: str, config: TasksConfig) -> list[Row]:
    """Return the rows of the one visible sheet that looks like tasks, or of the configured one.

    Raises:
        InputError: The workbook is damaged or too large, several sheets could be meant, a task is
            hidden, or a formula has no result.
    """
    known = known_headers(config)
    try:
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
            raise unpacked_error(name)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            reader = ExcelReader(io.BytesIO(data), read_only=True, data_only=True)
            reader.read()
            sheet = _choose_sheet(reader.wb.worksheets, config.sheet, known, name)
            records = _as_seen(sheet, _layout_of(reader, sheet.title), config, name)
            return rows_under_header(records, known, name, "row")
    except InputError:
        raise
    except Exception:  # a damaged workbook can fail anywhere in the zip and XML libraries
        raise InputError(f"{name} is not a readable workbook. Save it again as .xlsx.") from None


def _choose_sheet(everything: list[Any], wanted: str | None, known: set[str], name: str) -> Any:
    sheets = {s.title: s for s in everything if s.sheet_state == "visible" or s.title == wanted}
    if wanted in sheets:
        return sheets[wanted]
    fits = {
        title: find_header(list(islice(_records(sheet), HEADER_WITHIN)), known)[0]
        for title, sheet in sheets.items()
    }
    likely = [t for t, fit in fits.items() if fit[0]] or [t for t, fit in fits.items() if any(fit)]
    if not wanted and (len(likely) == 1 or (not likely and len(sheets) == len(everything))):
        return sheets[(likely or list(sheets))[0]]
    titles = (s.title if s.title in sheets else f"{s.title} (hidden)" for s in everything)
    raise InputError(f"{name} has the sheets {', '.join(titles)}. Name one in tasks.sheet.")


def _layout_of(reader: Any, title: str) -> Layout:
    # openpyxl's own value of this flag is true where the file does not give it.
    settings = reader.archive.read(reader.parser.workbook_part_name)
    never_calculated = bool(re.search(rb"fullCalcOnLoad=.(1|true)", settings))
    path = next(part.target for sheet, part in reader.parser.find_sheets() if sheet.name == title)
    with reader.archive.open(path) as xml:
        return read_layout(xml, never_calculated)


def _records(sheet: Any) -> Iterator[Record]:
    sheet.reset_dimensions()  # some programs write wrong ones
    for number, row in enumerate(sheet.iter_rows(), 1):
        yield number, [as_shown(cell) for cell in row]


def _as_seen(sheet: Any, layout: Layout, config: TasksConfig, name: str) -> Iterator[Record]:
    """Yield the header and the rows below it, with merges filled in and hidden columns emptied."""
    shown = (r for r in _records(sheet) if r[0] not in layout.hidden_rows and _is_filled(r[1]))
    first = list(islice(shown, HEADER_WITHIN))
    top, headers = first[find_header(first, known_headers(config))[1]] if first else (0, [])
    # A hidden `group` or `split` still counts, or else tasks would silently change their split.
    left_out = layout.hidden_columns - {
        column
        for column, header in enumerate(headers, 1)
        if has_a_meaning(header) or normalise_header(header) in named_headers(config)
    }
    if unknown := [(r, c) for r, c in layout.uncalculated if r >= top and c not in left_out]:
        row, column = min(unknown)
        raise InputError(
            f"{name}, cell {get_column_letter(column)}{row}: the formula has no stored result. "
            "Open the workbook in a spreadsheet program, recalculate it, and save it."
        )
    table = (record for record in _records(sheet) if record[0] >= top)
    merges = [merge for merge in layout.merges if merge.min_row > top]
    for number, cells in _with_merges(table, merges, len(headers)):
        cells = ["" if column in left_out else cell for column, cell in enumerate(cells, 1)]
        if number in layout.hidden_rows and _is_filled(cells):
            raise InputError(
                f"{name}, row {number}: this row is hidden, so it may or may not be a task. "
                "Clear any filter and unhide it, or delete it."
            )
        yield number, cells


def _with_merges(table: Iterable[Record], merges: list[CellRange], width: int) -> Iterator[Record]:
    """Give each row the value of the merged cells that it is part of.

    A row with nothing of its own stays empty, since it only makes the task above it taller.
    """
    waiting = sorted(merges, key=lambda merge: merge.min_row, reverse=True)
    current: list[tuple[CellRange, str]] = []
    for number, cells in table:
        cells += [""] * (width - len(cells))
        current = [(merge, value) for merge, value in current if merge.max_row >= number]
        while waiting and waiting[-1].min_row <= number:
            merge = waiting.pop()
            if merge.min_col <= width:
                current.append((merge, cells[merge.min_col - 1]))
        covered = {}
        for merge, value in current:
            reason = f"the cells {merge.coord} are merged across columns. Unmerge them"
            for place in range(merge.min_col, min(merge.max_col, len(cells))):
                covered[place] = Unusable("", reason) if value else ""
            if number > merge.min_row:
                covered[merge.min_col - 1] = value
        if _is_filled(cell for place, cell in enumerate(cells) if place not in covered):
            yield number, [covered.get(place, cell) for place, cell in enumerate(cells)]


def _is_filled(cells: Iterable[str]) -> bool:
    return any(map(str.strip, cells))
