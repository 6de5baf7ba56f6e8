"""Redacting, shortening and formatting text, which may come from a model or a harness."""

import json
import re
from collections.abc import Sequence
from typing import Any

_secrets: set[str] = set()
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def keep_secret(value: str) -> None:
    """Register a value for `redact` to blank out from now on."""
    if len(value) >= 8:  # shorter ones are placeholders, and would blank out ordinary words
        _secrets.add(value)


def redact(text: str) -> str:
    """Return the text with every registered secret replaced by `[redacted]`."""
    for secret in tuple(_secrets):
        text = text.replace(secret, "[redacted]")
    return text


def printable(text: str) -> str:
    """Return the text with control characters replaced, so that it cannot drive a terminal."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def trim(text: str, characters: int) -> str:
    """Shorten the text to at most `characters` by cutting out its middle."""
    gap = " [...] "
    if len(text) <= characters:
        return text
    half = max(characters - len(gap), 2) // 2
    return text[:half] + gap + text[-half:]


def as_text(value: Any) -> str:
    """Return a string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def csv_cell(value: Any) -> object:
    """Return a value as a CSV cell that a spreadsheet will not run as a formula."""
    if value is None or type(value) in (int, float):
        return value
    text = printable(as_text(value))
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def normalise(text: str) -> str:
    """Return the text in lower case with single spaces, for comparing."""
    return " ".join(text.casefold().split())


def count(number: int, noun: str) -> str:
    """Return a number with its noun, as in "1 task" or "1,200 tasks"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def join_with_and(names: Sequence[str]) -> str:
    """Return "a, b and c". There must be at least one name."""
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def percent(share: float) -> str:
    """Return a share as a percentage with up to two decimals, as in "4.25%"."""
    return f"{round(100 * share, 2):g}%"


def duration(seconds: float) -> str:
    """Return a length of time in seconds, minutes or hours, whichever reads best."""
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6_000 else f"{seconds / 3600:.1f} h"
