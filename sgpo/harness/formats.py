"""The seam between agents and the files that hold them."""

import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, Protocol

from sgpo.harness.markdown import parse_document
from sgpo.harness.tree import newline_of


@dataclass(frozen=True)
class Agent:
    """A path plus a place in that file, since one file may hold several."""

    name: str
    path: str
    place: str
    text: str  # what an edit may change, with plain newlines
    fields: dict[str, Any] = field(default_factory=dict)


class AgentFormat(Protocol):
    def read(self, path: str, source: str) -> list[Agent]: ...

    def write(self, source: str, agent: Agent, text: str) -> str:
        """The file with the agent's text replaced, and every other byte as it was."""

    def frame(self, source: str, agents: list[Agent]) -> object:
        """All that is protected in the file. No edit may change this value."""


class PromptFile:
    """One agent: plain text, or Markdown under front matter."""

    def read(self, path: str, source: str) -> list[Agent]:
        document = parse_document(source)
        name = str(document.fields.get("name") or PurePosixPath(path).stem)
        return [Agent(name, path, "", document.body.replace("\r\n", "\n"), document.fields)]

    def write(self, source: str, agent: Agent, text: str) -> str:
        document = parse_document(source)
        newline = newline_of(source)
        # A file may mix line endings, so each line that stays keeps its own.
        endings = dict(re.findall(r"(.*?)(\r?\n)", document.body))
        body = re.sub(r"(.*)\n", lambda line: line[1] + endings.get(line[1], newline), text)
        unclosed = document.fields and not document.head.endswith("\n")
        return document.head + newline * bool(unclosed and body) + body

    def frame(self, source: str, agents: list[Agent]) -> object:
        fields = parse_document(source).fields
        return {key: value for key, value in fields.items() if key != "description"}


def format_of(path: str) -> AgentFormat:
    return PromptFile()
