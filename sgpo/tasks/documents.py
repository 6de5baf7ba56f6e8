"""Tasks as structured text: JSON, JSON Lines or YAML."""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from sgpo.errors import InputError
from sgpo.tasks.columns import INPUT_NAMES, plain
from sgpo.tasks.limits import MAX_BYTES, MAX_NESTING, Row, beyond, check_rows, too_deep

Lines = dict[int, int]  # by an object's id, the line on which it starts
_GAP = re.compile(r"[\s\ufeff]*")
_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]')
_JSON_SCALAR = re.compile(r"true|false|null|-?(0|[1-9]\d{0,14})(\.\d{0,9}[1-9]|\.0)?")


def from_json(text: str, name: str) -> list[Row]:
    """One document or many, whatever the file's name says."""
    check_rows(text.count("}\n{") + 1, name)
    decoder, documents, lines = json.JSONDecoder(), list[Any](), Lines()
    start, line, counted = _after_gap(text, 0), 1, 0
    while start < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            document, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            # In JSON Lines an unfinished line is only noticed on the next one.
            where = (
                line
                if documents or (error.lineno == line + 1 and text[error.pos - 1] == "\n")
                else error.lineno
            )
            raise InputError(
                f"{name}, line {where}: this is not valid JSON ({error.msg}). Correct it there."
            ) from None
        except RecursionError:
            raise too_deep(f"{name}, line {line}") from None
        except ValueError:
            raise beyond(f"{name}, line {line}", "4,300 digits in a number") from None
        documents.append(document)
        if isinstance(document, dict) and (len(documents) > 1 or _after_gap(text, end) < len(text)):
            lines[id(document)] = line
            if text.count("{", start, end) + text.count("[", start, end) > MAX_NESTING:
                _object_lines(text[start:end], line, name)  # for its check of the nesting
        else:
            lines.update(
                zip(
                    map(id, _objects(document)),
                    _object_lines(text[start:end], line, name),
                    strict=False,
                )
            )
        start = _after_gap(text, end)
    return _rows(documents, lines, name)


def _after_gap(text: str, position: int) -> int:
    return gap.end() if (gap := _GAP.match(text, position)) else position


def _object_lines(text: str, line: int, name: str) -> list[int]:
    """The line of each object, in the order of the text."""
    lines, depth, counted = [], 0, 0
    for found in _BRACKET.finditer(text):
        if (mark := text[found.start()]) != '"':
            line, counted = line + text.count("\n", counted, found.start()), found.start()
            depth += 1 if mark in "[{" else -1
            if depth > MAX_NESTING:
                raise too_deep(f"{name}, line {line}")
            if mark == "{":
                lines.append(line)
    return lines


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    for inner in (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    ):
        if isinstance(inner, dict | list):
            yield from _objects(inner)


def from_yaml(text: str, name: str) -> list[Row]:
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
    return _rows([document for document in documents if document is not None], builder.lines, name)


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
            raise too_deep(where)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise InputError(
                    f"{where}: *{event.anchor} names no anchor. Quote it if it is text."
                )
            value, size, levels = self.anchors[event.anchor]
            self.size, self.deepest = self.size + size, depth + levels
            if self.size > MAX_BYTES or self.deepest > MAX_NESTING + 1:
                raise beyond(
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
            check_rows(len(items) // (1 + isinstance(event, yaml.MappingStartEvent)), self.name)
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


def _rows(documents: list[Any], lines: Lines, name: str) -> list[Row]:
    items = _task_list(documents[0], lines, name) if len(documents) == 1 else documents
    check_rows(len(items), name)
    places = [lines.get(id(item)) for item in items]
    apart = len(set(places)) == len(places)
    rows = []
    for number, (item, line) in enumerate(zip(items, places, strict=True), 1):
        place = (
            f"line {line}" if line and apart else f"{f'line {line}, ' if line else ''}task {number}"
        )
        if not isinstance(item, dict):
            raise InputError(
                f'{name}, {place}: write each task as an object, such as {{"input": ...}}.'
            )
        rows.append(Row(place, item))
    return rows


def _task_list(document: Any, lines: Lines, name: str) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    lists = {
        k: v for k, v in document.items() if isinstance(v, list) and v and isinstance(v[0], dict)
    }
    if any(plain(key) in INPUT_NAMES for key in document if key not in lists and not lists):
        return [document]
    if len(lists) > 1:
        raise InputError(
            f"{name} has lists under {', '.join(lists)}. Keep the tasks under one key."
        )
    if lists:
        return next(iter(lists.values()))
    inner = [value for value in document.values() if isinstance(value, dict)]
    if len(inner) == 1:
        return _task_list(inner[0], lines, name)
    if inner and len(inner) == len(document):  # tasks by their ids
        for key, task in document.items():
            task.setdefault("id", key)
        return inner
    return [document]
