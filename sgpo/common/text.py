"""Making text from models and harnesses fit to keep and to show."""

import json
import re
from collections.abc import Sequence
from typing import Any

_secrets: set[str] = set()
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def keep_secret(value: str) -> None:
    if len(value) >= 8:  # shorter ones are placeholders, and would blank out ordinary words
        _secrets.add(value)


def redact(text: str) -> str:
    for secret in tuple(_secrets):
        text = text.replace(secret, "[redacted]")
    return text


def printable(text: str) -> str:
    """Without the characters that would drive a terminal."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def trim(text: str, characters: int) -> str:
    """At most that long, keeping both ends."""
    gap = " [...] "
    if len(text) <= characters:
        return text
    half = max(characters - len(gap), 2) // 2
    return text[:half] + gap + text[-half:]


def as_text(value: Any) -> str:
    """Text as it is, anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def csv_cell(value: Any) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if value is None or type(value) in (int, float):
        return value
    text = printable(as_text(value))
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def normalise(text: str) -> str:
    """Without differences of case and spacing."""
    return " ".join(text.casefold().split())


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def join_with_and(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def percent(share: float) -> str:
    return f"{round(100 * share, 2):g}%"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6_000 else f"{seconds / 3600:.1f} h"
