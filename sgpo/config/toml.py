"""Reading a TOML file, and laying one set of settings over another."""

import tomllib
from pathlib import Path
from typing import Any

from sgpo.errors import InputError


def read_toml(file: Path) -> dict[str, Any]:
    """Return a file's settings, or raise `InputError` if it is not readable TOML."""
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{file} cannot be read as TOML: {error}. Correct it there.") from None


def merged(settings: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Return `settings` with `overrides` laid over them, key by key. None overrides nothing."""
    result = dict(settings)
    for key, value in overrides.items():
        if isinstance(value, dict):
            result[key] = merged(old if isinstance(old := result.get(key), dict) else {}, value)
        elif value is not None:
            result[key] = value
    return result
