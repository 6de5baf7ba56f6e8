"""Finding the header and the rows of a table, from delimited text or a workbook."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain, islice

from sgpo.errors import InputError
from sgpo.tasks.columns import normalise_header
from sgpo.tasks.limits import Row, check_rows

Record = tuple[int, list[str]]  # a line number and its cells
HEADER_WITHIN = 30  # rows, so that a title may stand above it


def find_header(records: list[Record], known: set[str]) -> tuple[tuple[int, ...], int]:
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


def rows_under_header(
    records: Iterable[Record], known: set[str], name: str, unit: str
) -> list[Row]:
    """Return a row for each filled record below the header.

    Args:
        records: The whole table.
        known: The normalised headers by which the header row is recognised.
        name: The file's name, for messages.
        unit: What messages call a record: "line" or "row".

    Raises:
        InputError: A header repeats, a cell has none, or there are too many rows.
    """
    filled = (record for record in records if any(map(str.strip, record[1])))
    if not (first := list(islice(filled, HEADER_WITHIN))):
        return []
    place = find_header(first, known)[1]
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
