"""A table of a report: rounded for reading, and whole as CSV."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sgpo.common.text import csv_cell, redact


@dataclass(frozen=True)
class Table:
    """Named rows and columns, which a page shows and offers as CSV."""

    name: str
    columns: Sequence[tuple[str, str]]  # each one's header and format; a number has a format
    rows: Sequence[Sequence[Any]]

    @property
    def headers(self) -> list[str]:
        return [header for header, _ in self.columns]

    def shown(self, most_rows: int | None = None) -> list[list[str]]:
        """Return the first rows, with each value formatted for reading."""
        return [
            [
                "" if value is None else format(value, style)
                for value, (_, style) in zip(row, self.columns, strict=True)
            ]
            for row in self.rows[:most_rows]
        ]

    def without(self, *headers: str) -> "Table":
        """Return a copy that lacks these columns."""
        kept = [index for index, header in enumerate(self.headers) if header not in headers]
        rows = [[row[index] for index in kept] for row in self.rows]
        return Table(self.name, [self.columns[index] for index in kept], rows)

    def csv(self, simulated: bool) -> str:
        """Return all rows as CSV, unrounded, with a column that says whether they are simulated."""
        sheet = csv.writer(text := io.StringIO())
        sheet.writerow(map(csv_cell, [*self.headers, "simulated"]))
        sheet.writerows(map(csv_cell, [*row, simulated]) for row in self.rows)
        return redact(text.getvalue())
