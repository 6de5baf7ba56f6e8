"""Guesses about tasks: which file holds them, and in which columns."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from sgpo.common.text import as_text
from sgpo.config import TasksConfig
from sgpo.errors import InputError
from sgpo.tasks.columns import INPUT_NAMES, OPTIONAL, TARGET_NAMES, Columns, normalise_header
from sgpo.tasks.limits import Row
from sgpo.tasks.read import columns_of, tasks_from
from sgpo.tasks.rows import SUFFIXES, read_rows
from sgpo.tasks.split import MIN_GROUPS
from sgpo.tasks.task import Task

MAX_FILES_TRIED = 40
_TABLES = (".csv", ".tsv", ".xlsx", ".jsonl")  # other formats more often hold settings
_LIKELY = re.compile(r"task|case|eval|test|example|golden|question|data", re.I)
# Columns of remarks are for people, and may give the answer away.
_REMARKS = re.compile(
    r"note|comment|remark|tester|owner|author|status|explan|rationale|actual", re.I
)


class TaskFile(NamedTuple):
    """A task file as it was read: its columns, the headers left unused, and its tasks."""

    path: Path
    columns: Columns
    unused: list[str]
    tasks: list[Task]


def read_task_file(path: Path) -> TaskFile:
    """Read a task file, and guess its input and target columns.

    A run refuses to guess between columns. `init` may, since the user reads what it writes.
    """
    rows = read_rows(path, TasksConfig(path=str(path)))
    config = TasksConfig(path=str(path), **_likely_columns(rows[:200]))
    columns = columns_of(rows, config, path.name)
    unused = [h for h in _candidate_headers(rows[0]) if h not in (*columns.inputs, columns.target)]
    return TaskFile(path, columns, unused, tasks_from(rows, columns, path))


def _likely_columns(rows: list[Row]) -> dict[str, Any]:
    free = _candidate_headers(rows[0]) if rows else []
    free = [header for header in free if len(free) <= 2 or not _REMARKS.search(header)]
    if not free or not all(0 < len(header) < 40 for header in free):
        return {}  # no header, so let the reader say so

    def named(names: Sequence[str]) -> str | None:
        return next((h for name in names for h in free if normalise_header(h) == name), None)

    def variety(header: str) -> int:
        return len({as_text(row.cells.get(header)) for row in rows})

    source, target = named(INPUT_NAMES), named(TARGET_NAMES)
    if not target and len(free) == 2:  # labels repeat, and inputs do not
        target = min(reversed([header for header in free if header != source]), key=variety)
    others = [header for header in free if header != target]
    if not source and target and others:
        return {"input": others[0] if len(others) == 1 else others, "target": target}
    return {"input": source, "target": target}


def _candidate_headers(row: Row) -> list[str]:
    """Return the headers that could be the input or the target."""
    return [header for header in row.cells if normalise_header(header) not in OPTIONAL]


def find_task_file(folder: Path, paths: list[str], project: str) -> TaskFile | None:
    """Return the likeliest task file among `paths`, if any. One in `project` is preferred.

    Raises:
        InputError: The likeliest one cannot be read.
    """
    candidates = [path for path in paths if path.lower().endswith(SUFFIXES)]
    found, problems = [], []
    candidates.sort(key=lambda path: (not path.startswith(project), not _LIKELY.search(path)))
    for path in candidates[:MAX_FILES_TRIED]:
        try:
            file = read_task_file(folder / path)
        except InputError as problem:
            if _LIKELY.search(path) and path.lower().endswith(_TABLES):
                problems.append(problem)
        else:
            named = normalise_header(file.columns.target or "") in TARGET_NAMES
            plausible = named or not path.endswith((".txt", ".yaml", ".yml", ".json"))
            likely = plausible or (_LIKELY.search(path) and not path.endswith(".txt"))
            if likely and len(file.tasks) > 1:
                found.append(file)
    best = max(found, key=partial(_rank, folder / project), default=None)
    if problems and not (best and len(best.tasks) >= MIN_GROUPS):
        raise InputError(
            f"No task file was found in {folder}. Name it with --tasks. "
            f"This one cannot be read: {problems[0]}"
        )
    return best


def _rank(project: Path, file: TaskFile) -> tuple[int, ...]:
    likely, size = bool(_LIKELY.search(file.path.name)), len(file.tasks)
    is_near = file.path.is_relative_to(project)
    return size >= MIN_GROUPS, is_near, file.columns.target is not None, likely, size
