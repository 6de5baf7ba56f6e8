"""Prompts in YAML: any string, by its key path, and CrewAI's entries, by their names."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, ScalarNode, SequenceNode

from sgpo.harness.formats import Agent
from sgpo.harness.formats.crewai import crew_entries, joined, sections_of
from sgpo.harness.formats.keyed import KeyedFile, Keys, Value
from sgpo.harness.tree import bom_of, newline_of
from sgpo.harness.yaml_text import YAML_ERRORS, yaml_error

_PROPERTIES = re.compile(r"(?:[&!]\S*\s+)*")  # an anchor or a tag, before the value itself


class YamlFile(KeyedFile):
    """An `AgentFormat` for YAML. With no key path, the file must be CrewAI's."""

    def read(self, path: str, source: str, place: str) -> list[Agent]:
        entries = crew_entries(self.values(path, source))
        # CrewAI fills in only what is a name in braces, so nothing needs to be escaped.
        crew = [
            Agent(name, path, name, joined(fields), dialect="plain")
            for name, fields in entries.items()
            if place in ("", name)
        ]
        return crew or super().read(path, source, place)

    def values(self, path: str, source: str) -> list[Value]:
        return _values(path, source)

    def _held_by(self, source: str, agent: Agent) -> list[Value]:
        entries = crew_entries(self.values(agent.path, source))
        return entries.get(agent.place) or super()._held_by(source, agent)

    def _texts(self, agent: Agent, text: str, values: list[Value]) -> list[str]:
        is_entry = values[0].place != agent.place
        return sections_of(agent.name, text, values) if is_entry else [text]

    def _encodings(self, source: str, value: Value, text: str) -> Iterator[str]:
        old = source[value.start : value.end]
        if old[0] in "|>" and value.text.strip():
            yield _in_block(old, value.text, text, newline_of(source))
        elif old[0] == "'" and text.isprintable():
            yield "'" + text.replace("'", "''") + "'"
        elif old[0] != '"' and re.fullmatch(r"[^\W\d]\w* [ -~]*[\w.?!)}]", text):
            yield text
        quoted = json.dumps(text, ensure_ascii=False)
        yield "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in quoted)


@lru_cache(maxsize=32)
def _values(path: str, source: str) -> list[Value]:
    body = source.removeprefix("\ufeff")
    try:
        strings = list(_strings(YAML(typ="safe", pure=True).compose(body), (), set()))
    except YAML_ERRORS as error:
        raise yaml_error(path, error) from None
    values = []
    for keys, node in strings:
        start, end = (mark.index + len(bom_of(source)) for mark in (node.start_mark, node.end_mark))
        properties = _PROPERTIES.match(source, start, end)
        assert properties  # it may be empty
        start, text = properties.end(), node.value
        if node.style in ("|", ">"):
            end = start + len(re.sub(r"\r?\n\s*\Z", "", source[start:end]))
            text = "\n".join(_block_lines(source[start:end])[1])
        if start < end:
            values.append(Value(keys, start, end, text, anchored=bool(properties[0])))
    return values


def _strings(node: Any, keys: Keys, seen: set[int]) -> Iterator[tuple[Keys, ScalarNode]]:
    """Yield each string where it is written, and not again where an alias repeats it."""
    if id(node) in seen:
        return
    seen.add(id(node))
    if isinstance(node, MappingNode):
        for key, value in node.value:
            seen.add(id(key))
            yield from _strings(value, (*keys, str(key.value)), seen)
    elif isinstance(node, SequenceNode):
        for position, item in enumerate(node.value):
            yield from _strings(item, (*keys, position), seen)
    elif isinstance(node, ScalarNode) and str(node.tag).endswith(":str") and keys:
        yield keys, node


def _block_lines(block: str) -> tuple[int, list[str]]:
    """Return a block scalar's indentation and its lines. Folding them would reflow the file."""
    lines = re.split(r"\r?\n", block)[1:]
    indent = min((len(line) - len(line.lstrip(" ")) for line in lines if line.strip()), default=0)
    return indent, [line[indent:] for line in lines]


def _in_block(block: str, old: str, text: str, newline: str) -> str:
    """Return a block scalar with new text, in which each line that stays is written as it was."""
    header, *written = re.split(r"(?=\r\n)|(?<!\r)(?=\n)", block)
    indent, lines = _block_lines(block)
    kept, fresh = dict(zip(lines, written, strict=True)), newline + " " * indent
    new_lines = (text if text[:1] == old[:1] else text.lstrip()).rstrip("\n").split("\n")
    return header + "".join(kept.get(line, fresh + line if line else newline) for line in new_lines)
