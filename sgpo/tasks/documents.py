"""Finding the list of tasks in parsed JSON or YAML."""

from typing import Any

from sgpo.errors import InputError
from sgpo.tasks.columns import INPUT_NAMES, normalise_header
from sgpo.tasks.limits import Row, check_rows

Lines = dict[int, int]  # by an object's id, the line on which it starts


def rows_of(documents: list[Any], lines: Lines, name: str) -> list[Row]:
    """Return a row for each task in parsed documents.

    Args:
        documents: One document that holds all the tasks, or one document for each.
        lines: Where each object starts, for messages.
        name: The file's name, for messages.

    Raises:
        InputError: There are too many tasks, several lists of them, or one that is no object.
    """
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
