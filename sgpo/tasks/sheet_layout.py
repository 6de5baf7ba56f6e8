"""What openpyxl's streaming reader leaves out of a sheet: merges, hidden parts and formulas."""

from dataclasses import dataclass, field
from typing import IO
from xml.etree.ElementTree import Element, iterparse

from openpyxl.utils.cell import coordinate_to_tuple
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.constants import MAX_COLUMN, SHEET_MAIN_NS

_COLUMN, _ROW, _MERGE, _FORMULA, _VALUE = (
    f"{{{SHEET_MAIN_NS}}}{tag}" for tag in ("col", "row", "mergeCell", "f", "v")
)


@dataclass
class Layout:
    """How a sheet differs from a plain grid of values. Rows and columns count from 1."""

    merges: list[CellRange] = field(default_factory=list)
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    uncalculated: set[tuple[int, int]] = field(default_factory=set)  # each formula's row and column


def read_layout(xml: IO[bytes], never_calculated: bool) -> Layout:
    """Read a sheet's layout from its XML.

    Args:
        xml: The sheet's part of the workbook.
        never_calculated: The workbook asks to be calculated when it opens. Libraries that write
            such workbooks store 0 for a result that they do not know.
    """
    layout, row = Layout(), 0
    for _, element in iterparse(xml):
        if element.tag == _MERGE:
            layout.merges.append(CellRange(element.attrib["ref"]))
        elif element.tag == _COLUMN and _is_hidden(element, "width"):
            first, last = int(element.attrib["min"]), int(element.attrib["max"])
            layout.hidden_columns.update(range(first, min(last, MAX_COLUMN) + 1))
        elif element.tag == _ROW:
            row = int(float(element.get("r", row + 1)))
            if _is_hidden(element, "ht"):
                layout.hidden_rows.add(row)
            for place, cell in enumerate(element, 1):
                if cell.find(_FORMULA) is not None and not _has_result(cell, never_calculated):
                    column = coordinate_to_tuple(cell.attrib["r"])[1] if cell.get("r") else place
                    layout.uncalculated.add((row, column))
            element.clear()
    return layout


def _is_hidden(element: Element, size: str) -> bool:
    return element.get("hidden") in ("1", "true") or element.get(size) == "0"


def _has_result(cell: Element, never_calculated: bool) -> bool:
    result = cell.findtext(_VALUE)
    if cell.get("t") in ("str", "inlineStr"):  # text may be empty
        return result is not None or cell.get("t") == "inlineStr"
    return bool(result) and not (never_calculated and result == "0")
