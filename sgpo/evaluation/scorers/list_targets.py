"""Targets that list several texts."""

import ast
import json
from contextlib import suppress
from typing import Any

from sgpo.common.text import as_text


def texts_of(target: Any) -> list[str]:
    """Return the texts that a target lists, or else the target as the only one.

    Raises:
        ValueError: It is a list, but is empty or holds something other than texts and numbers.
    """
    items = list_in(target)
    if items is None:
        return ["" if target is None else as_text(target)]
    if not _is_flat(items):
        raise ValueError('its target must list texts, none of them empty; or set kind = "json"')
    return [as_text(item) for item in items]


def list_in(target: Any) -> list[Any] | None:
    """Return the list that a target is, or that a table's cell spells as JSON or Python would."""
    if isinstance(target, list):
        return target
    if not (isinstance(target, str) and (cell := target.strip()).startswith("[")):
        return None
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            items = parse(cell)
            # `[1]` is more likely a citation or a pattern.
            if _is_flat(items) and (len(items) > 1 or isinstance(items[0], str)):
                return list(items)
    return None


def _is_flat(items: Any) -> bool:
    if not (isinstance(items, list) and items):
        return False
    return all(isinstance(item, str | int | float) and str(item).strip() for item in items)
