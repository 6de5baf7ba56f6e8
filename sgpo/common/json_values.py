"""Finding JSON in a model's reply."""

import json
import re
from collections.abc import Iterator
from typing import Any


def json_values(text: str) -> Iterator[Any]:
    """The text's own value, or else the objects and lists that stand in it, as in a code fence."""
    try:
        yield json.loads(text)
    except (ValueError, RecursionError):
        end = 0
        for start in [opening.start() for opening in re.finditer(r"[\[{]", text)][:1_000]:
            try:
                if start >= end:
                    value, end = json.JSONDecoder().raw_decode(text, start)
                    yield value
            except (ValueError, RecursionError):
                continue
