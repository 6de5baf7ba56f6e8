"""Giving imported inputs the shape that the task file's own have, which the harness expects."""

from collections.abc import Sequence
from typing import Any

from sgpo.common.text import as_text, join_with_and
from sgpo.setup.importing.destination import Destination
from sgpo.setup.importing.repeats import unwrapped
from sgpo.tasks.columns import normalise_header
from sgpo.tasks.exports import Draft, Harvest, decoded, is_empty

TEXT, OBJECT, LIST = "text", "an object", "a chat or a list"


def shape_inputs(
    drafts: Sequence[Draft], destination: Destination, harvest: Harvest
) -> list[Draft]:
    """Return the drafts whose input can take that shape, and list the others."""
    own = [decoded(task.input) for task in destination.tasks]
    shapes = set(map(_shape, own))
    keys = list(dict.fromkeys(key for value in own if isinstance(value, dict) for key in value))
    names, unwraps = destination.columns.input_keys, has_one_key([d.input for d in drafts])
    shaped = []
    for draft in drafts:
        try:
            if isinstance(destination.columns.input, list):
                draft.input = _picked(draft, names, harvest)
            elif own:
                draft.input = _like_the_others(draft, shapes, keys, names[0], harvest)
            elif unwraps and isinstance(draft.input, dict):
                draft.input = unwrapped(draft.input)
            if is_empty(draft.input):
                raise ValueError("its input is empty")
        except ValueError as error:
            harvest.leave(draft.place, "the whole task", str(error))
            continue
        if destination.is_table and isinstance(destination.columns.input, list):
            draft.input = {key: _as_cell(value) for key, value in draft.input.items()}
        shaped.append(draft)
    return shaped


def has_one_key(values: Sequence[Any]) -> bool:
    """Return whether the objects among some values all have one and the same key."""
    return len({key for value in values if isinstance(value, dict) for key in value}) == 1


def _like_the_others(
    draft: Draft, shapes: set[str], keys: list[str], column: str, harvest: Harvest
) -> Any:
    value = draft.input
    if isinstance(value, dict) and value.keys() & set(keys):
        return value
    value = unwrapped(value)
    if isinstance(value, dict) and normalise_header(column) in map(normalise_header, draft.input):
        value = _picked(draft, [column], harvest)[column]
    if _shape(value) in shapes - {OBJECT}:
        return value
    if _shape(value) == TEXT and LIST in shapes:
        return [{"role": "user", "content": as_text(value)}]
    if _shape(value) != OBJECT and len(keys) == 1:
        return {keys[0]: value}
    theirs = " or ".join(
        _described(dict.fromkeys(keys)) if s == OBJECT else s for s in sorted(shapes)
    )
    raise ValueError(
        f"its input is {_described(value)}, and the task file's are {theirs}; "
        "import it into another file with -o"
    )


def _picked(draft: Draft, names: list[str], harvest: Harvest) -> dict[str, Any]:
    """Return the named parts of an input, and list its other parts."""
    given = draft.input if isinstance(draft.input, dict) else {}
    parts = {normalise_header(key): key for key in given}
    found = {name: parts.pop(normalise_header(name), None) for name in names}
    if len(names) == 1 and not any(found.values()) and _shape(unwrapped(draft.input)) != OBJECT:
        return {names[0]: unwrapped(draft.input)}
    if all(key is None or is_empty(given[key]) for key in found.values()):
        raise ValueError(
            f"its input is {_described(draft.input)}, and tasks.input wants {join_with_and(names)}"
        )
    for key in parts.values():
        harvest.leave(draft.place, f"{key}: {as_text(given[key])}", "it is not in tasks.input")
    return {name: "" if key is None else given[key] for name, key in found.items()}


def _shape(value: Any) -> str:
    return OBJECT if isinstance(value, dict) else LIST if isinstance(value, list) else TEXT


def _described(value: Any) -> str:
    return f"{OBJECT} with {', '.join(value)[:80]}" if isinstance(value, dict) else _shape(value)


def _as_cell(value: Any) -> str:
    return as_text(value).replace("\r\n", "\n").replace("\r", "\n")
