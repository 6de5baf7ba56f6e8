"""CrewAI's agents.yaml and tasks.yaml. Each entry is one agent, whose text is its prose fields."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, ScalarNode

from sgpo.errors import InputError
from sgpo.harness.formats import Agent
from sgpo.harness.tree import newline_of
from sgpo.harness.yaml_text import YAML_ERRORS, parse_yaml, yaml_error

PROSE = ("role", "goal", "backstory", "description", "expected_output")
HEADING = re.compile(rf"^=== ({'|'.join(PROSE)}) ===\n", re.M)


class _Field(NamedTuple):
    entry: str
    key: str
    start: int
    end: int
    style: str | None
    text: str


class CrewFile:
    """An `AgentFormat` that joins an entry's prose fields, each under a `=== KEY ===` line."""

    def read(self, path: str, source: str, place: str) -> list[Agent]:
        texts: dict[str, str] = {}
        for field in _fields(path, source):
            texts[field.entry] = texts.get(field.entry, "") + f"=== {field.key} ===\n{field.text}\n"
        if not texts:
            raise InputError(
                f"{path} has no entry with any of {', '.join(PROSE)}. "
                "Only CrewAI's YAML is editable, so leave it out of harness.agents."
            )
        return [
            Agent(name, path, name, text) for name, text in texts.items() if place in ("", name)
        ]

    def write(self, source: str, agent: Agent, text: str) -> str:
        fields = [field for field in _fields(agent.path, source) if field.entry == agent.place]
        before, *sections = HEADING.split(text)
        if before.strip() or sections[::2] != [field.key for field in fields]:
            raise InputError(f"{agent.name} must keep each of its === headings, in order.")
        wanted = [section.removesuffix("\n") for section in sections[1::2]]
        edited = source
        for field, new in reversed(list(zip(fields, wanted, strict=True))):
            if new != field.text:
                edited = edited[: field.start] + _encoded(source, field, new) + edited[field.end :]
        if self.protected_parts(edited, [agent]) != self.protected_parts(source, [agent]):
            raise InputError(f"That text cannot be stored in {agent.path}.")
        return edited

    def protected_parts(self, source: str, agents: list[Agent]) -> object:
        places, pieces, position = {agent.place for agent in agents}, [], 0
        for field in _fields(agents[0].path, source):
            if field.entry in places:
                pieces.append(source[position : field.start])
                position = field.end
        return [*pieces, source[position:]]


def crew_handoffs(path: str, source: str) -> Iterator[tuple[str, str]]:
    """Yield (sender, receiver) pairs among the agents and tasks that a tasks.yaml names."""
    document = parse_yaml(source, path)
    entries = document.items() if isinstance(document, dict) else ()
    tasks = {str(name): task for name, task in entries if isinstance(task, dict)}
    previous: list[Any] = []
    for name, task in tasks.items():
        # Without a context, a task in a sequential crew takes over from the one before it.
        context = task["context"] if isinstance(task.get("context"), list) else previous
        for earlier in filter(tasks.__contains__, map(str, context)):
            yield str(tasks[earlier].get("agent")), str(task.get("agent"))
            yield earlier, name
        yield name, str(task.get("agent"))
        previous = [name]


@lru_cache(maxsize=32)
def _fields(path: str, source: str) -> list[_Field]:
    """Return every editable prose field, with its position in the source."""
    body = source.removeprefix("\ufeff")
    try:
        root = YAML(typ="safe", pure=True).compose(body)
    except YAML_ERRORS as error:
        raise yaml_error(path, error) from None
    fields = []
    for name, entry in root.value if isinstance(root, MappingNode) else ():
        aliased = entry.start_mark.index < name.start_mark.index
        for key, node in entry.value if isinstance(entry, MappingNode) and not aliased else ():
            # An anchored value may be other entries' too, so it stays as it is.
            prose = (
                isinstance(node, ScalarNode) and str(node.tag).endswith(":str") and not node.anchor
            )
            if prose and key.value in PROSE and isinstance(name.value, str):
                start, end = (
                    m.index + len(source) - len(body) for m in (node.start_mark, node.end_mark)
                )
                text = node.value
                if node.style in ("|", ">"):
                    end = start + len(re.sub(r"\r?\n\s*\Z", "", source[start:end]))
                    text = "\n".join(_block_lines(source[start:end])[1])
                if source[start] != "!" and not HEADING.search(text + "\n"):
                    fields.append(_Field(name.value, key.value, start, end, node.style, text))
    return fields


def _block_lines(block: str) -> tuple[int, list[str]]:
    """Return a block scalar's indentation and its lines. Folding them would reflow the file."""
    lines = re.split(r"\r?\n", block)[1:]
    indent = min((len(line) - len(line.lstrip(" ")) for line in lines if line.strip()), default=0)
    return indent, [line[indent:] for line in lines]


def _encoded(source: str, field: _Field, text: str) -> str:
    """Return the YAML for a field's new text, in the field's old style where that can hold it."""
    old = source[field.start : field.end]
    if field.style in ("|", ">") and field.text.strip():
        header, *written = re.split(r"(?=\r\n)|(?<!\r)(?=\n)", old)
        indent, lines = _block_lines(old)
        kept = dict(zip(lines, written, strict=True))
        new_lines = (text if text[:1] == field.text[:1] else text.lstrip()).rstrip("\n").split("\n")
        fresh = newline_of(source) + " " * indent
        return header + "".join(
            kept.get(n, fresh + n if n else fresh.rstrip(" ")) for n in new_lines
        )
    if field.style == "'" and text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    if not field.style and re.fullmatch(r"[^\W\d]\w* [\w .'()?!/-]*[\w.?!)]", text):
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in quoted)
