"""CrewAI's agents.yaml and tasks.yaml. Each entry is one agent, whose text is its prose fields."""

import re
from collections.abc import Iterator
from typing import Any

from sgpo.errors import InputError
from sgpo.harness.formats.keyed import Value
from sgpo.harness.yaml_text import parse_yaml

PROSE = ("role", "goal", "backstory", "description", "expected_output")
HEADING = re.compile(rf"^=== ({'|'.join(PROSE)}) ===\n", re.M)


def crew_entries(values: list[Value]) -> dict[str, list[Value]]:
    """Return each entry's editable prose fields. One with an anchor may be others' too."""
    entries: dict[str, list[Value]] = {}
    for value in values:
        is_prose = len(value.keys) == 2 and value.keys[1] in PROSE
        editable = not value.anchored and not HEADING.search(value.text + "\n")
        if is_prose and editable and isinstance(value.keys[0], str):
            entries.setdefault(value.keys[0], []).append(value)
    return entries


def joined(fields: list[Value]) -> str:
    """Return an entry's text, with each field under a `=== KEY ===` line."""
    return "".join(f"=== {field.keys[1]} ===\n{field.text}\n" for field in fields)


def sections_of(name: str, text: str, fields: list[Value]) -> list[str]:
    """Return each field's part of an entry's text, or raise `InputError` if a heading is gone."""
    before, *sections = HEADING.split(text)
    if before.strip() or sections[::2] != [field.keys[1] for field in fields]:
        raise InputError(f"{name} must keep each of its === headings, in order.")
    return [section.removesuffix("\n") for section in sections[1::2]]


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
