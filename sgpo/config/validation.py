"""Validation of settings, with messages that say how to correct each mistake."""

import difflib
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from sgpo.errors import InputError

M = TypeVar("M", bound=BaseModel)


def validated(kind: type[M], settings: dict[str, Any], source: str) -> M:
    """Return the settings as a `kind`, or raise `InputError` with a line for each mistake."""
    try:
        return kind.model_validate(settings)
    except ValidationError as error:
        problems = dict.fromkeys(_explain(problem, kind) for problem in error.errors())
        raise InputError("\n".join(f"{source}: {problem}" for problem in problems)) from None


def _explain(problem: ErrorDetails, root: type[BaseModel]) -> str:
    """Describe one mistake, without its value, which may be a secret in the wrong place."""
    place = [part for part in problem["loc"] if isinstance(part, str)]
    section, keys = _section_at(root, place[:-1] if problem["type"] == "extra_forbidden" else place)
    key = ".".join(keys)
    match problem["type"]:
        case "extra_forbidden":
            return f"{'.'.join(place)} is not a known key. {_suggestion(place[-1], section, root)}"
        case "missing" if isinstance(problem["loc"][-1], str):
            return f"{key} is missing. Add it."
        case "missing":
            return f"{key} has too few values. Add the rest."
    if key.endswith("base_url"):
        return f"{key} must start with http:// or https://."
    if key.endswith("api_key_env"):
        return f"{key} must be the name of a variable that holds the key, and not the key."
    if key == "search.schedule":
        return f'{key} must be a list of the levels 1, 2 and 3, or "shuffle".'
    message = problem["msg"].removeprefix("Value error, ")
    return f"{key}: {message}." if key else f"{message}."


def _section_at(root: type[BaseModel], place: list[str]) -> tuple[type[BaseModel], list[str]]:
    """Return the deepest section on a path, and the path without the names of union members."""
    section = root
    keys = []
    for index, part in enumerate(place):
        if field := section.model_fields.get(part):
            kinds = (field.annotation, *get_args(field.annotation))
            inner = (k for k in kinds if isinstance(k, type) and issubclass(k, BaseModel))
            section = next(inner, section)
        if field or place[index - 1] == "routes":
            keys.append(part)
    return section, keys


def _suggestion(key: str, section: type[BaseModel], root: type[BaseModel]) -> str:
    if close := difflib.get_close_matches(key, section.model_fields, n=1):
        return f"Did you mean {close[0]}?"
    sections = [
        name for name in root.model_fields if key in _section_at(root, [name])[0].model_fields
    ]
    if sections:
        return f"Did you mean {' or '.join(f'{name}.{key}' for name in sections)}?"
    return f"The keys there are: {', '.join(section.model_fields)}."
