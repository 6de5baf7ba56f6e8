"""Rows become tasks, or an error that gives the line."""

from pathlib import Path
from typing import Any

from sgpo.config import TasksConfig
from sgpo.errors import InputError
from sgpo.tasks.columns import Columns, find_columns
from sgpo.tasks.rows import Row, read_rows
from sgpo.tasks.task import OPTIMISATION, SPLITS, TEST, VALIDATION, Task
from sgpo.text import as_text

SPLIT_NAMES = {
    "": "",
    **dict.fromkeys((OPTIMISATION, "optimization", "train", "training"), OPTIMISATION),
    **dict.fromkeys((VALIDATION, "val", "valid", "dev"), VALIDATION),
    TEST: TEST,
}
TRUTHS = {
    **dict.fromkeys(("", "0", "false", "no", "n"), False),
    **dict.fromkeys(("1", "true", "yes", "y", "x"), True),
}


def read_tasks(file: Path, config: TasksConfig) -> list[Task]:
    rows = read_rows(file)
    if not rows:
        raise InputError(f"{file.name} holds no tasks. Add some, or change tasks.path.")
    headers = dict.fromkeys(header for row in rows for header in row.cells)
    columns = find_columns(headers, config, file.name)
    tasks, places = [], dict[str, str]()
    for row in rows:
        try:
            task = _task(row, columns)
            if task.id in places:
                raise ValueError(f"the id {task.id!r} is on {places[task.id]} too. Change one")
        except ValueError as error:
            raise InputError(f"{file.name}, {row.place}: {error}.") from None
        places[task.id] = row.place
        tasks.append(task)
    return tasks


def _task(row: Row, columns: Columns) -> Task:
    for column in (columns.input, columns.target):
        if column is not None and not _word(row.cells.get(column)):
            raise ValueError(f"{column!r} is empty. Fill it in, or delete the task")
    given = {name: _word(row.cells.get(header)) for name, header in columns.optional.items()}
    split, must_pass = given.get("split", "").lower(), given.get("must_pass", "").lower()
    if split not in SPLIT_NAMES:
        raise ValueError(f"{split!r} is no split. Use {', '.join(SPLITS)}, or leave it empty")
    if must_pass not in TRUTHS:
        raise ValueError(f"must_pass is {must_pass!r}. Use true or false")
    used = (columns.input, columns.target, columns.optional.get("id"))
    return Task(
        id=given.get("id") or row.place,
        input=row.cells[columns.input],
        target=row.cells[columns.target] if columns.target is not None else None,
        family=given.get("family", ""),
        domain=given.get("domain") or given.get("family", ""),
        group=given.get("group", ""),
        split=SPLIT_NAMES[split],
        must_pass=TRUTHS[must_pass],
        metadata={header: cell for header, cell in row.cells.items() if header not in used},
    )


def _word(cell: Any) -> str:
    return "" if cell is None else as_text(cell).strip()
