"""`sgpo export`: rows as JSON Lines or CSV."""

import csv
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from sgpo.common.files import make_private_folder, write_atomically
from sgpo.common.text import csv_cell
from sgpo.maintenance.rows import TABLES, Row
from sgpo.project import Project
from sgpo.store.records import Record, Run


class Exported(Record):
    """A file that was written, and its number of rows."""

    file: Path
    rows: int


def export_files(
    project: Project, runs: Sequence[Run], tables: Sequence[str], form: str, folder: Path
) -> dict[str, Exported]:
    """Write one file for each table, and return them by the table's name.

    Args:
        project: The open project.
        runs: The runs whose rows are wanted.
        tables: Keys of `TABLES`.
        form: "csv" or "jsonl".
        folder: Where the files go. If this creates it, git ignores it.

    Raises:
        InputError: The folder cannot be written to.
    """
    make_private_folder(folder, "-o")
    exported = {}
    for table in tables:
        with write_atomically(file := folder / f"{table}.{form}", "-o") as stream:
            rows = write_rows(project, runs, table, form, stream)
        exported[table] = Exported(file=file, rows=rows)
    return exported


def export_training(rows: Iterable[Row], form: str, folder: Path) -> dict[str, Exported]:
    """Write training rows to `FORM.jsonl` in a folder, as `export_files` does for tables."""
    make_private_folder(folder, "-o")
    with write_atomically(file := folder / f"{form}.jsonl", "-o") as stream:
        return {form: Exported(file=file, rows=write_lines(rows, stream))}


def write_lines(rows: Iterable[Row], stream: TextIO) -> int:
    """Write rows as JSON Lines, and return how many there were."""
    written = 0
    for row in rows:
        stream.write(json.dumps(row) + "\n")
        written += 1
    return written


def write_rows(project: Project, runs: Sequence[Run], table: str, form: str, stream: TextIO) -> int:
    """Write one table of some runs as "csv" or "jsonl", and return the number of rows."""
    columns, written = list(dict.fromkeys(TABLES[table].columns)), 0
    rows = (
        {name: row[name] for name in columns}
        for run in runs
        for row in TABLES[table].rows(project, run)
    )
    if form != "csv":
        return write_lines(rows, stream)
    sheet = csv.writer(stream)
    sheet.writerow(columns)
    for row in rows:
        sheet.writerow(map(csv_cell, row.values()))
        written += 1
    return written
