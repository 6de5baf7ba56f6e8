"""Guesses about a harness's way in: its command, function or server, and what goes in and out."""

import json
import re
from collections.abc import Collection, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from sgpo.tasks.columns import INPUT_NAMES, TARGET_NAMES, Columns, normalise_header

_INPUT_FIELDS = (*INPUT_NAMES, "content", "body", "topic")
_ANSWER_FIELDS = ("final_answer", "reply", "result", *TARGET_NAMES, "generation", "text", "message")
_ABOUT_THE_REPLY = re.compile(r"(^|_)(id|at|model|usage|tokens|ms|seconds|status|success|ok)$|Id$")


class Rank(IntEnum):
    """The kinds of entry, the likeliest first."""

    READS_INPUT, SERVER, WRAPPER, DECLARED, OBJECT, ASKS_FOR_INPUT = range(6)


class Entry(NamedTuple):
    """One way to run the harness, as keys of `[harness]`. A value of None could not be guessed."""

    rank: Rank
    path: str  # the file that it starts in
    settings: dict[str, Any]


def body_for(
    fields: dict[str, Any], required: Sequence[str], columns: Columns | None
) -> str | None:
    """Return a `harness.body` for these fields, or None if none could take the input.

    Args:
        fields: The fields that take text, and those that are required, each with a stand-in value.
        required: The fields that must be given.
        columns: The task file's.
    """
    body = {name: fields[name] for name in required}
    if columns and isinstance(columns.input, list):
        headers = {normalise_header(header): header for header in columns.input}
        if named := {f: f"{{input.{headers[f.lower()]}}}" for f in fields if f.lower() in headers}:
            return json.dumps(body | named)
    if isinstance(fields.get("messages"), list):
        return json.dumps(body | {"messages": [{"role": "user", "content": "{input}"}]})
    texts = [name for name, value in fields.items() if isinstance(value, str)]
    texts = [name for name in texts if name in required] or texts
    own = [normalise_header(header) for header in columns.inputs] if columns else []
    plain = [name for name in texts if not name.endswith("id")]
    chosen = _first_named(texts, (*own, *_INPUT_FIELDS)) or next(iter(plain), None)
    return json.dumps(body | {chosen: "{input}"}) if chosen else None


def answer_among(
    fields: Sequence[str], columns: Columns | None, given: Collection[str] = ()
) -> str | None:
    """Return the field that holds the answer, or None if it may be all of them.

    One that is also `given` in the request may only echo it, and so comes last.
    """
    target = [normalise_header(columns.target)] if columns and columns.target else []
    fields = [field for field in fields if not _ABOUT_THE_REPLY.search(field)]
    new = [field for field in fields if field not in given]
    only = (new or fields)[0] if len(new or fields) == 1 else None
    return _first_named(new, (*target, *_ANSWER_FIELDS)) or only


def _first_named(fields: Sequence[str], names: Sequence[str]) -> str | None:
    return next((field for name in names for field in fields if field.lower() == name), None)
