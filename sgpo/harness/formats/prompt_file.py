"""One agent to a file: plain text, or Markdown under front matter."""

from pathlib import PurePosixPath

from sgpo.harness.formats import Agent
from sgpo.harness.markdown import parse_document
from sgpo.harness.tree import newline_of, with_endings_of


class PromptFile:
    """An `AgentFormat` whose body is the agent's text. Front matter is protected."""

    def read(self, path: str, source: str, place: str) -> list[Agent]:
        document, file = parse_document(source), PurePosixPath(path)
        if ".claude/agents/" in path and "name" not in document.fields:
            return []  # Claude Code takes such a file for documentation
        usual = file.parent.name if file.name == "SKILL.md" and file.parent.name else file.stem
        name = str(document.fields.get("name") or usual)
        return [Agent(name, path, "", document.body.replace("\r\n", "\n"), document.fields)]

    def write(self, source: str, agent: Agent, text: str) -> str:
        document, newline = parse_document(source), newline_of(source)
        body = with_endings_of(document.body, text, newline)
        if body and document.fields and not document.head.endswith("\n"):
            return document.head + newline + body  # the file ended at its front matter
        return document.head + body

    def protected_parts(self, source: str, agents: list[Agent]) -> object:
        fields = parse_document(source).fields
        return {key: value for key, value in fields.items() if key != "description"}
