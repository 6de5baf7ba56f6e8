"""Columns that are named by a dotted path, such as `vars.message` or `turns.0.text`."""

import json
from contextlib import suppress
from typing import Any

from sgpo.tasks.columns import normalise_header
from sgpo.tasks.limits import Row

_MISSING = object()


def lift_path(rows: list[Row], path: str) -> bool:
    """Move the value at a path into a cell that the path heads. Return whether any row has one."""
    found = False
    for row in rows:
        value, rest = _take(row.cells, path)
        if value is not _MISSING:
            found = True
            row.cells.clear()
            row.cells.update(rest | {path: value})
    return found


def put_at(cells: dict[str, Any], path: str, value: Any) -> None:
    """Put a value where `lift_path` finds it."""
    *outer, last = path.split(".")
    for key in outer:
        cells = cells.setdefault(key, {})
    cells[last] = value


def paths_in(cells: Any, levels: int = 3) -> list[str]:
    """Return the paths of a row's innermost values, for messages."""
    paths = []
    for key, value in cells.items():
        inner = _parsed(value)
        below = paths_in(inner, levels - 1) if isinstance(inner, dict) and levels > 1 else []
        paths += [f"{key}.{path}" for path in below] or [key]
    return paths


def _take(value: Any, path: str) -> tuple[Any, Any]:
    """Return what lies at a path, and a copy of the value without it. A key may hold dots."""
    value = _parsed(value)
    if isinstance(value, list):
        first, _, rest = path.partition(".")
        with suppress(ValueError, IndexError):
            items, place = list(value), int(first)  # the others keep their places
            found, items[place] = _take(items[place], rest) if rest else (items[place], None)
            return found, items
    parts = path.split(".")
    for length in range(len(parts), 0, -1) if isinstance(value, dict) else ():
        name, rest = ".".join(parts[:length]), ".".join(parts[length:])
        alike = (key for key in value if normalise_header(key) == normalise_header(name))
        if (key := name if name in value else next(alike, None)) is None:
            continue
        found, left = _take(value[key], rest) if rest else (value[key], None)
        if found is not _MISSING:
            others = {other: cell for other, cell in value.items() if other != key}
            return found, others | ({key: left} if left else {})
    return _MISSING, value


def _parsed(value: Any) -> Any:
    """A table has an object or a list as JSON."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value
