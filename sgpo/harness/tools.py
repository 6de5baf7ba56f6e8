"""The built-in runtime's tools: word searches in data files, declared in `tools.yaml`."""

import json
import os
import re
from typing import Any, NamedTuple

from sgpo.errors import InputError
from sgpo.harness.yaml_text import parse_yaml

TOOLS_FILE = "tools.yaml"


class LookupTool(NamedTuple):
    """A tool that searches one data file, and returns at most `limit` lines."""

    name: str
    description: str
    file: str  # one record a line
    limit: int = 5

    def schema(self) -> dict[str, Any]:
        return tool_schema(self.name, self.description, "Words to look for.")

    def search(self, query: str) -> str:
        """Return the lines that share the most words with the query."""
        wanted = words_in(query)
        with open(self.file, encoding="utf-8-sig") as lines:
            hits = [(len(wanted & words_in(line)), line.strip()) for line in lines]
        hits.sort(key=lambda hit: -hit[0])
        return "\n".join(line for shared, line in hits[: self.limit] if shared) or "No match."


def tool_schema(name: str, description: str, about_query: str) -> dict[str, Any]:
    """Return OpenAI's description of a tool whose only argument is `query`."""
    query = {"type": "string", "description": about_query}
    parameters = {"type": "object", "properties": {"query": query}, "required": ["query"]}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


def words_in(text: str) -> set[str]:
    """Return a text's distinct words, in lower case."""
    return set(re.findall(r"\w+", text.casefold()))


def load_tools() -> dict[str, LookupTool]:
    """Return the tools that `tools.yaml` in the current folder declares, by name.

    Raises:
        InputError: A declaration is wrong, or its data file is missing.
    """
    if not os.path.exists(TOOLS_FILE):
        return {}
    with open(TOOLS_FILE, encoding="utf-8-sig") as file:
        declared = parse_yaml(file.read(), TOOLS_FILE) or {}
    try:
        tools = {name: LookupTool(name, **fields) for name, fields in declared.items()}
    except (AttributeError, TypeError):
        raise InputError(
            f"In {TOOLS_FILE}, give each tool a `description`, a `file` and at most a `limit`."
        ) from None
    for tool in tools.values():
        if not os.path.isfile(tool.file):
            raise InputError(f"{TOOLS_FILE}: {tool.name} reads {tool.file}, which is missing.")
    return tools


def query_of(arguments: str) -> str:
    """Return the query in a tool call's arguments, or all of them if a model garbled the JSON."""
    try:
        return str(json.loads(arguments)["query"])
    except (ValueError, KeyError, TypeError):
        return arguments
