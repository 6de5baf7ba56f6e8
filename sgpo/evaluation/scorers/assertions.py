"""Whether an output meets one assertion, for the types that need no judge."""

import json
import unicodedata
from typing import Any

import regex

from sgpo.common.json_values import json_values
from sgpo.common.text import as_text, trim
from sgpo.tasks.assertions import JSON_TYPES, Assertion

PATTERN_SECONDS = 10


def complaint_about(output: str, assertion: Assertion) -> str:
    """Return what the output must do to meet the assertion, or "" if it does.

    Raises:
        ValueError: The assertion's pattern or schema cannot be applied.
    """
    rule = _json if assertion.type in JSON_TYPES else _text
    met, demand = rule(assertion, _composed(output).strip())
    if met != assertion.negated:
        return ""
    return f"The answer must {'not ' if assertion.negated else ''}{demand}."


def _text(assertion: Assertion, output: str) -> tuple[bool, str]:
    kind, value = assertion.type, assertion.value
    if kind == "equals" and not isinstance(value, str):
        return _whole_json(output) == [value], f"be the JSON {trim(as_text(value), 300)}"
    if kind == "equals":
        return output == _composed(value).strip(), f"be exactly {_quoted([value])}"
    if kind == "starts-with":
        return output.startswith(_composed(value)), f"start with {_quoted([value])}"
    if kind == "regex":
        try:
            found = regex.search(_composed(value), output, timeout=PATTERN_SECONDS)
        except TimeoutError:
            raise ValueError(f"its assertion `{assertion}` took too long; simplify it") from None
        return bool(found), f"match {trim(value, 300)}"
    texts = value if isinstance(value, list) else [value]
    fold, case = (str.casefold, ", in any case") if kind.startswith("i") else (str, "")
    held = [text for text in texts if fold(_composed(text)) in fold(output)]
    if kind.endswith("-any"):
        return bool(held), f"contain {_quoted(held or texts, ' or ')}{case}"
    lacking = [text for text in texts if text not in held]
    return not lacking, f"contain {_quoted(lacking or texts, ' and ')}{case}"


def _json(assertion: Assertion, output: str) -> tuple[bool, str]:
    if assertion.type == "is-json":
        values, demand = _whole_json(output), "be JSON and nothing else"
    else:
        values = [value for value in json_values(output) if isinstance(value, dict | list)]
        demand = "hold JSON"
    if assertion.value is None or not values:
        return bool(values), demand
    faults = [_schema_fault(value, assertion.value) for value in values]
    if all(faults):
        return False, f"hold JSON that fits the schema ({faults[-1]})"
    return True, "hold JSON that fits the schema"


def _schema_fault(value: Any, schema: dict[str, Any]) -> str:
    import jsonschema  # noqa: PLC0415 - slow, and few tasks have a schema
    import referencing.exceptions  # noqa: PLC0415

    kind = jsonschema.validators.validator_for(schema, jsonschema.Draft7Validator)
    try:
        errors = kind(schema, registry=referencing.Registry()).iter_errors(value)  # fetches nothing
        error = jsonschema.exceptions.best_match(errors)
    except referencing.exceptions.Unresolvable as missing:
        raise ValueError(f"its schema refers to {missing.ref}, which it lacks") from None
    return f"at {error.json_path}, {trim(error.message, 200)}" if error else ""


def _whole_json(output: str) -> list[Any]:
    try:
        return [json.loads(output, parse_constant=int)]  # `int` refuses NaN and Infinity
    except (ValueError, RecursionError):
        return []


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _quoted(texts: list[str], joint: str = "") -> str:
    return trim(joint.join(map(repr, texts)), 300)
