"""A task's own checks, as its `assertions` column gives them. The names are promptfoo's."""

import json
import math
import re
from contextlib import suppress
from typing import Any, NamedTuple

import regex

from sgpo.common.text import as_text, trim

JUDGED, SET = "llm-rubric", "assert-set"
TEXT_TYPES = ("contains", "icontains", "starts-with", "regex", JUDGED)
LIST_TYPES = ("contains-any", "contains-all", "icontains-any", "icontains-all")
JSON_TYPES = ("is-json", "contains-json")
TYPES = ("equals", *TEXT_TYPES, *LIST_TYPES, *JSON_TYPES, SET)
_KEYS = {"type", "value", "weight", "threshold", "assert"}
_SHORT_FORM = re.compile(
    r"(?si)\s*(?P<type>[a-z][a-z-]*)(?:\((?P<threshold>[\d.]+)\))?(?::(?P<value>.*)|\s*)"
)


class Assertion(NamedTuple):
    """One check of an output."""

    type: str  # without its `not-`
    value: Any = None  # of a set, its assertions
    negated: bool = False
    weight: float = 1
    threshold: float | None = None  # the share from which a set or a judgement counts in full

    def __str__(self) -> str:
        name = f"not-{self.type}" if self.negated else self.type
        if self.type == SET:
            return f"{name}: ({'; '.join(map(str, self.value))})"
        return name if self.value is None else f"{name}: {trim(as_text(self.value), 300)}"

    @property
    def needs_judge(self) -> bool:
        if self.type == SET:
            return any(inner.needs_judge for inner in self.value)
        return self.type == JUDGED


def holds_assertions(cell: Any) -> bool:
    """Return whether a cell is meant as assertions, be they right or wrong, and not as a note."""
    try:
        return any(isinstance(item, dict) and "type" in item for item in _items(cell))
    except ValueError:
        return '"type"' in cell or "'type'" in cell


def read_assertions(cell: Any) -> list[Assertion]:
    """Return the assertions in a cell, or none if it is empty or holds a note.

    Raises:
        ValueError: One is malformed, or none has a weight.
    """
    return _read_all(_items(cell)) if holds_assertions(cell) else []


def from_short_form(text: str) -> dict[str, Any] | None:
    """Return the object that text such as `contains: billing` stands for, if it has that form."""
    if not (found := _SHORT_FORM.fullmatch(text)):
        return None
    short = {key: part.strip() for key, part in found.groupdict().items() if part and part.strip()}
    if short["type"].lower().removeprefix("not-") in TYPES:  # a spreadsheet adds a capital
        return short | {"type": short["type"].lower()}
    return short if short["type"].islower() else None


def read_assertion(item: Any) -> Assertion:
    """Return one assertion, given as an object.

    Raises:
        ValueError: It is malformed.
    """
    if not (isinstance(item, dict) and isinstance(item.get("type"), str)):
        raise ValueError(
            f"{trim(as_text(item), 80)!r} is no assertion; "
            'write "contains: text", or {"type": "contains", "value": "text"}'
        )
    name = item["type"]
    kind = name.removeprefix("not-")
    if kind not in TYPES:
        raise ValueError(f"{name!r} is no type of assertion; use one of {', '.join(TYPES)}")
    if unknown := sorted(item.keys() - _KEYS):
        raise ValueError(f"its {name} assertion has the unknown key {unknown[0]!r}; remove it")
    try:
        value = _read_all(item.get("assert")) if kind == SET else _value(kind, item.get("value"))
        weight, threshold = _number(item, "weight", math.inf), _number(item, "threshold", 1)
    except ValueError as error:
        raise ValueError(f"in its {name} assertion, {error}") from None
    return Assertion(kind, value, kind != name, 1 if weight is None else weight, threshold)


def _items(cell: Any) -> list[Any]:
    """Return a cell's entries, with short forms as objects. A table has JSON, or one a line."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        try:
            cell = json.loads(cell)
        except (ValueError, RecursionError):
            raise ValueError("its assertions are not valid JSON; correct them") from None
    elif isinstance(cell, str):
        cell = [line for line in cell.splitlines() if line.strip()]
    return [_expanded(item) for item in (cell if isinstance(cell, list) else [cell])]


def _expanded(item: Any) -> Any:
    if isinstance(item, dict) and len(item) == 1 and "type" not in item:
        ((name, value),) = item.items()  # YAML reads `- contains: billing` so
        return {"type": name, "value": value}
    short = from_short_form(item) if isinstance(item, str) else None
    is_meant = short and ("value" in short or short["type"].removeprefix("not-") in TYPES)
    return short if is_meant else item


def _read_all(items: Any) -> list[Assertion]:
    if not isinstance(items, list):
        raise ValueError("`assert` must list assertions")
    assertions = [read_assertion(_expanded(item)) for item in items]
    if not any(assertion.weight for assertion in assertions):
        raise ValueError("no assertion has a weight; give one a weight above 0")
    return assertions


def _value(kind: str, value: Any) -> Any:
    if kind in JSON_TYPES:
        return None if value in (None, "") else _schema(value)
    if kind == "equals" and value is not None:
        return value if isinstance(value, dict | list) else as_text(value)
    if kind in LIST_TYPES:
        texts = [part.strip() for part in value.split(",")] if isinstance(value, str) else value
        if not (isinstance(texts, list) and texts and all(map(_is_text, texts))):
            raise ValueError("the value must list texts, none of them empty")
        return [as_text(text) for text in texts]
    if not _is_text(value):
        raise ValueError("the value must be text, and not empty")
    if kind == "regex":
        try:
            regex.compile(as_text(value))
        except regex.error as error:
            raise ValueError(f"the value is no regular expression ({error})") from None
    return as_text(value)


def _schema(value: Any) -> dict[str, Any]:
    import jsonschema  # noqa: PLC0415 - slow, and few tasks have a schema

    with suppress(TypeError, ValueError, RecursionError):
        value = json.loads(value)
    if not isinstance(value, dict):
        raise ValueError("the value must be a JSON Schema, or be left out")
    if re.search(r'"\$(ref|dynamicRef)": "[^#]', json.dumps(value)):
        raise ValueError("the schema refers to another file; put that part into it")
    try:
        jsonschema.validators.validator_for(value, jsonschema.Draft7Validator).check_schema(value)
    except jsonschema.SchemaError as error:
        raise ValueError(f"the value is no JSON Schema ({trim(error.message, 120)})") from None
    return value


def _is_text(value: Any) -> bool:
    return isinstance(value, str | int | float) and value != ""


def _number(item: dict[str, Any], key: str, most: float) -> float | None:
    if item.get(key) is None:
        return None
    with suppress(TypeError, ValueError):
        if 0 <= (number := float(item[key])) <= most and math.isfinite(number):
            return number
    raise ValueError(f"the {key} must be a number from 0{' to 1' if most == 1 else ' up'}")
