"""Tasks as YAML."""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from sgpo.errors import InputError
from sgpo.tasks.documents import Lines, rows_of
from sgpo.tasks.limits import MAX_BYTES, MAX_NESTING, Row, check_rows, limit_error, nesting_error

_JSON_SCALAR = re.compile(r"true|false|null|-?(0|[1-9]\d{0,14})(\.\d{0,9}[1-9]|\.0)?")


def from_yaml(text: str, name: str) -> list[Row]:
    """Return the rows of one YAML document or many.

    Raises:
        InputError: The text is not valid YAML, or is beyond a limit. The message gives the line.
    """
    builder = _YamlBuilder(name)
    try:
        # PyYAML's C parser is many times faster than the one that edits routing files.
        events = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        documents = [
            builder.build(next(events), events, 1)
            for e in events
            if isinstance(e, yaml.DocumentStartEvent)
        ]
    except (yaml.YAMLError, UnicodeError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        raise InputError(
            f"{name}{f', line {mark.line + 1}' if mark else ''}: this is not valid YAML "
            f"({problem or 'a character that it forbids'}). Correct it there."
        ) from None
    return rows_of(
        [document for document in documents if document is not None], builder.lines, name
    )


class _YamlBuilder:
    """Builds values itself, so that `007`, `no` and `1.10` stay the text that the user typed."""

    def __init__(self, name: str) -> None:
        self.name, self.size, self.lines = name, 0, Lines()
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # the value, its size and its depth
        self.deepest = 0

    def build(self, event: Any, events: Iterator[Any], depth: int) -> Any:
        where, before = f"{self.name}, line {event.start_mark.line + 1}", self.size
        outer, self.deepest = self.deepest, depth
        if depth > MAX_NESTING + 1:
            raise nesting_error(where)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise InputError(
                    f"{where}: *{event.anchor} names no anchor. Quote it if it is text."
                )
            value, size, levels = self.anchors[event.anchor]
            self.size, self.deepest = self.size + size, depth + levels
            if self.size > MAX_BYTES or self.deepest > MAX_NESTING + 1:
                raise limit_error(
                    where, f"{MAX_BYTES // 10**6} MB or {MAX_NESTING} levels with aliases expanded"
                )
        else:
            value = self._value(event, events, depth, where)
            if event.anchor:
                self.anchors[event.anchor] = value, self.size - before, self.deepest - depth
        self.deepest = max(outer, self.deepest)
        return value

    def _value(self, event: Any, events: Iterator[Any], depth: int, where: str) -> Any:
        self.size += 8
        if isinstance(event, yaml.ScalarEvent):
            self.size += len(text := event.value)
            if not event.implicit[0] or not (text in ("", "~") or _JSON_SCALAR.fullmatch(text)):
                return text
            value = json.loads(text.strip("~") or "null")
            return value if value is None or json.dumps(value) == text else text
        items = []
        while not isinstance(inner := next(events), yaml.CollectionEndEvent):
            items.append(self.build(inner, events, depth + 1))
            is_mapping = isinstance(event, yaml.MappingStartEvent)  # whose keys are items too
            check_rows(len(items) // 2 if is_mapping else len(items), self.name)
        if isinstance(event, yaml.SequenceStartEvent):
            return items
        keys = [key if isinstance(key, str) else json.dumps(key) for key in items[::2]]
        if len(set(keys)) < len(keys):
            raise InputError(f"{where}: a key repeats. Does a task lack its leading dash?")
        mapping = dict(zip(keys, items[1::2], strict=True))
        if isinstance(mapping.get("<<"), dict):
            mapping = mapping.pop("<<") | mapping
        self.lines[id(mapping)] = event.start_mark.line + 1
        return mapping
