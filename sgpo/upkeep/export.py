"""`sgpo export`: rows as JSON Lines or CSV."""

import csv
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO

from sgpo.errors import InputError, full_disk_as_outage
from sgpo.project import Project
from sgpo.store.capture import hide_from_git
from sgpo.store.records import Record, Run
from sgpo.text import as_text, printable
from sgpo.upkeep.rows import TABLES


class Exported(Record):
    file: Path
    rows: int


def export_files(
    project: Project, runs: Sequence[Run], tables: Sequence[str], form: str, folder: Path
) -> dict[str, Exported]:
    """A file replaces an earlier one only once it is whole."""
    exported = {}
    try:
        with full_disk_as_outage():
            if not folder.exists():
                folder.mkdir(parents=True)
                hide_from_git(folder)  # it holds test tasks, which must not enter a snapshot
            for table in tables:
                file = folder / f"{table}.{form}"
                draft = file.with_name(f".{file.name}.part")
                try:
                    with draft.open("w", encoding="utf-8", newline="") as stream:
                        rows = write_rows(project, runs, table, form, stream)
                    exported[table] = Exported(file=draft.replace(file), rows=rows)
                finally:
                    draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Nothing can be written in {folder}: {error.strerror}. Name another folder with -o."
        ) from None
    return exported


def write_rows(project: Project, runs: Sequence[Run], table: str, form: str, stream: TextIO) -> int:
    columns, written, sheet = list(dict.fromkeys(TABLES[table].columns)), 0, csv.writer(stream)
    if form == "csv":
        sheet.writerow(columns)
    for run in runs:
        for row in TABLES[table].rows(project, run):
            if form == "csv":
                sheet.writerow(_cell(row[name]) for name in columns)
            else:
                stream.write(json.dumps({name: row[name] for name in columns}) + "\n")
            written += 1
    return written


def _cell(value: Any) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if value is None or type(value) in (int, float):
        return value
    text = printable(as_text(value))
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
