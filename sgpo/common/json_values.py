"""Finding JSON in a model's reply."""

import json
import re
from collections.abc import Iterator
from typing import Any


def json_values(text: str) -> Iterator[Any]:
    """Yield the text's JSON value, or else each JSON object and list embedded in it.

    Models often wrap JSON in prose or a code fence. The first 1,000 opening brackets are tried.
    """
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
