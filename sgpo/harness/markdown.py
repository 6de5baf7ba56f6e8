"""Prompt files: plain text, or Markdown under front matter."""

import re
from typing import Any, NamedTuple

from sgpo.errors import InputError
from sgpo.harness.tree import bom_of
from sgpo.harness.yaml_text import parse_yaml

_HEAD = re.compile(r"\ufeff?(?:---[ \t]*\r?\n(.*?)^---[ \t]*(?:\r?\n|\Z))?", re.S | re.M)
_FIELD = re.compile(r"^([\w-]+):[ \t]*(.*(?:\n(?:[ \t]|- ).*)*)", re.M)


class Document(NamedTuple):
    """A prompt file, split so that `head + body` is its exact text."""

    head: str  # the byte order mark and the front matter, exactly as written
    fields: dict[str, Any]
    body: str


def parse_document(text: str) -> Document:
    """Split a prompt file into front matter and body. The front matter may be loose YAML."""
    head = _HEAD.match(text)
    assert head  # every part of the pattern is optional
    fields = _parse_fields((head[1] or "").replace("\r\n", "\n"))
    if head[1] and not fields:  # a prompt that opens with a horizontal rule
        bom = bom_of(text)
        return Document(bom, {}, text[len(bom) :])
    return Document(head[0], fields, text[head.end() :])


def _parse_fields(front_matter: str) -> dict[str, Any]:
    try:
        fields = parse_yaml(front_matter, "front matter") if front_matter else {}
    except InputError:
        # Agent tools accept values that YAML does not, such as one with an unquoted ": ".
        return {key: _parse_value(value) for key, value in _FIELD.findall(front_matter)}
    return fields if isinstance(fields, dict) else {}


def _parse_value(text: str) -> Any:
    try:
        value = parse_yaml(text, "front matter")
    except InputError:
        return text.strip()
    return text.strip() if isinstance(value, dict) else value


def names_in(value: Any) -> list[str]:
    """Return the names in a field that is written as a YAML list, or with commas."""
    items = value if isinstance(value, list) else str(value or "").split(",")
    return [name for item in items if (name := str(item).strip())]
