"""Multiple-choice tasks whose target is the position of the right choice."""

import json
from contextlib import suppress
from string import ascii_uppercase
from typing import Any

from sgpo.common.text import as_text, trim
from sgpo.tasks.columns import CHOICE_NAMES, normalise_header


def choices_in(cells: Any) -> list[Any]:
    """Return the list of choices among a task's cells, or an empty one. A table has it as JSON."""
    for header, cell in cells.items() if isinstance(cells, dict) else ():
        if normalise_header(header) in CHOICE_NAMES:
            with suppress(ValueError, RecursionError):
                choices = json.loads(cell) if isinstance(cell, str) else cell
                if isinstance(choices, list):
                    return choices
    return []


def position_in(target: Any, choices: list[Any]) -> int | None:
    """Return the position, from 0, that a target gives. Return None if there is no such choice."""
    positions = {str(position): position for position in range(len(choices))}
    return positions.get(as_text(target).strip())


def chosen(target: Any, choices: list[Any], form: str) -> Any:
    """Return the "letter" or the "text" of the choice at the target's position.

    Raises:
        ValueError: There are no choices, or the target is not the position of one.
    """
    if not choices:
        raise ValueError(
            "tasks.choice_as needs a list of choices in the input. Add a column named "
            f"{' or '.join(CHOICE_NAMES)} to tasks.input"
        )
    if form == "letter":
        choices = list(ascii_uppercase[: len(choices)])
    position = position_in(target, choices)
    if position is None:
        raise ValueError(
            f"the target, {trim(as_text(target), 60)}, is no position from 0 to "
            f"{len(choices) - 1}. Correct it, or delete tasks.choice_as"
        )
    return choices[position]
