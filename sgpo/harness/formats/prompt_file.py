"""One agent to a file: plain text, or Markdown under front matter."""

from pathlib import PurePosixPath

from sgpo.config.harness import DialectName
from sgpo.harness.formats import Agent, NoPrompt
from sgpo.harness.markdown import parse_document
from sgpo.harness.tree import newline_of, with_endings_of

NOT_WHOLE = "Move its prompt into a file of its own, or name it in harness.code."
TEMPLATE_SUFFIXES: dict[str, DialectName] = {
    **dict.fromkeys((".j2", ".jinja", ".jinja2", ".njk"), "jinja"),
    **dict.fromkeys((".hbs", ".handlebars"), "handlebars"),
    ".mustache": "mustache",
}


class PromptFile:
    """An `AgentFormat` whose body is the agent's text. Front matter is protected."""

    def read(self, path: str, source: str, place: str) -> list[Agent]:
        document, file = parse_document(source), PurePosixPath(path)
        if ".claude/agents/" in path and "name" not in document.fields:
            return []  # Claude Code takes such a file for documentation
        if document.body.startswith("#!"):
            raise NoPrompt(f"{path} is a script, and no prompt. {NOT_WHOLE}")
        usual = file.parent.name if file.name == "SKILL.md" and file.parent.name else file.stem
        name = str(document.fields.get("name") or usual)
        text, dialect = document.body.replace("\r\n", "\n"), TEMPLATE_SUFFIXES.get(file.suffix)
        return [Agent(name, path, "", text, document.fields, dialect=dialect)]

    def write(self, source: str, agent: Agent, text: str) -> str:
        document, newline = parse_document(source), newline_of(source)
        body = with_endings_of(document.body, text, newline)
        if body and document.fields and not document.head.endswith("\n"):
            return document.head + newline + body  # the file ended at its front matter
        return document.head + body

    def protected_parts(self, source: str, agents: list[Agent]) -> object:
        fields = parse_document(source).fields
        return {key: value for key, value in fields.items() if key != "description"}
