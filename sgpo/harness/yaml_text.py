"""YAML parsing whose every failure is an InputError."""

from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from sgpo.errors import InputError

# Besides its own errors, the library lets out those of dates, tags and unhashable keys.
YAML_ERRORS = (
    YAMLError,
    ValueError,
    TypeError,
    LookupError,
    AssertionError,
    AttributeError,
    OverflowError,
    RecursionError,
)


def parse_yaml(text: str, path: str) -> Any:
    """Return a YAML document's value, or raise an `InputError` that names `path` and the line."""
    try:
        return YAML(typ="safe", pure=True).load(text)
    except YAML_ERRORS as error:
        raise yaml_error(path, error) from None


def yaml_error(path: str, error: Exception) -> InputError:
    """Return the `InputError` for one of `YAML_ERRORS`."""
    mark = getattr(error, "problem_mark", None)
    where = f"{path}, line {mark.line + 1}" if mark else path
    problem = getattr(error, "problem", None) or type(error).__name__
    return InputError(f"{where}: this is not valid YAML ({problem}). Correct it there.")
