"""Finding the list of tasks in parsed JSON or YAML."""

from typing import Any

from sgpo.errors import InputError
from sgpo.tasks.columns import INPUT_NAMES, normalise_header
from sgpo.tasks.limits import MAX_BYTES, MAX_NESTING, Row, check_rows, limit_error, nesting_error

Lines = dict[int, int]  # by an object's id, the line on which it starts


def rows_of(documents: list[Any], lines: Lines, name: str) -> list[Row]:
    """Return a row for each task in parsed documents.

    Args:
        documents: One document that holds all the tasks, or one document for each.
        lines: Where each object starts, for messages.
        name: The file's name, for messages.

    Raises:
        InputError: A limit is passed, there are several lists of tasks, or a task is no object.
    """
    _measure(documents, 0, 1, lines, name, {})
    items = _task_list(documents[0], lines, name) if len(documents) == 1 else documents
    check_rows(len(items), name)
    places = [lines.get(id(item)) for item in items]
    one_per_line = len(set(places)) == len(places)
    rows = []
    for number, (item, line) in enumerate(zip(items, places, strict=True), 1):
        if not line:
            place = f"task {number}"
        elif one_per_line:
            place = f"line {line}"
        else:
            place = f"line {line}, task {number}"
        if not isinstance(item, dict):
            raise InputError(
                f'{name}, {place}: write each task as an object, such as {{"input": ...}}.'
            )
        rows.append(Row(place, item))
    return rows


def _measure(
    value: Any, depth: int, line: int, lines: Lines, name: str, measured: dict[int, tuple[int, int]]
) -> tuple[int, int]:
    """Return a list's or an object's size and levels, or raise `InputError` beyond the limits.

    YAML's aliases make values shared. Each is measured once, and counts wherever it is used.
    """
    line = lines.get(id(value), line)
    size, levels = measured.get(id(value), (0, 1))
    if depth + levels > MAX_NESTING + 1:
        raise nesting_error(f"{name}, line {line}")
    if size:
        return size, levels
    size = 1 + (sum(map(len, value)) if isinstance(value, dict) else 0)
    for inner in value.values() if isinstance(value, dict) else value:
        if isinstance(inner, dict | list):
            inner_size, inner_levels = _measure(inner, depth + 1, line, lines, name, measured)
            size, levels = size + inner_size, max(levels, inner_levels + 1)
        else:
            size += 1 + (len(inner) if isinstance(inner, str) else 1)
    if size > MAX_BYTES:
        raise limit_error(f"{name}, line {line}", f"{MAX_BYTES // 10**6} MB with aliases expanded")
    measured[id(value)] = size, levels
    return size, levels


def _task_list(document: Any, lines: Lines, name: str) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    lists = {
        k: v for k, v in document.items() if isinstance(v, list) and v and isinstance(v[0], dict)
    }
    if not lists and any(normalise_header(key) in INPUT_NAMES for key in document):
        return [document]
    if len(lists) > 1:
        raise InputError(
            f"{name} has lists under {', '.join(lists)}. Keep the tasks under one key."
        )
    if lists:
        return next(iter(lists.values()))
    inner = [value for value in document.values() if isinstance(value, dict)]
    if len(inner) == 1:
        return _task_list(inner[0], lines, name)
    if inner and len(inner) == len(document):  # tasks by their ids
        for key, task in document.items():
            task.setdefault("id", key)
        return inner
    return [document]
