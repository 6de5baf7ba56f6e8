"""`sgpo export`: rows as JSON Lines or CSV."""

import csv
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from sgpo.files import private_folder, replacing
from sgpo.project import Project
from sgpo.store.records import Record, Run
from sgpo.text import csv_cell
from sgpo.upkeep.rows import TABLES


class Exported(Record):
    file: Path
    rows: int


def export_files(
    project: Project, runs: Sequence[Run], tables: Sequence[str], form: str, folder: Path
) -> dict[str, Exported]:
    private_folder(folder, "-o")
    exported = {}
    for table in tables:
        with replacing(file := folder / f"{table}.{form}", "-o") as stream:
            rows = write_rows(project, runs, table, form, stream)
        exported[table] = Exported(file=file, rows=rows)
    return exported


def write_rows(project: Project, runs: Sequence[Run], table: str, form: str, stream: TextIO) -> int:
    columns, written, sheet = list(dict.fromkeys(TABLES[table].columns)), 0, csv.writer(stream)
    if form == "csv":
        sheet.writerow(columns)
    for run in runs:
        for row in TABLES[table].rows(project, run):
            if form == "csv":
                sheet.writerow(csv_cell(row[name]) for name in columns)
            else:
                stream.write(json.dumps({name: row[name] for name in columns}) + "\n")
            written += 1
    return written
