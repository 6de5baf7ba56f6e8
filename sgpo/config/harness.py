"""The `[harness]` section."""

from typing import Literal, Self

from pydantic import PositiveInt, model_validator

from sgpo.config.section import Section, Text


class HarnessConfig(Section):
    """The [harness](harness.md) that sgpo improves, and which of its files may be edited."""

    path: str = "."
    """The harness's folder. It need not be a git repository."""
    command: Text | None = None
    """The command that runs one task. Without it, the built-in runtime runs the agents."""
    agents: list[Text] = []
    """Patterns for the editable agents, relative to `path`. Every file that is in neither these nor
    `code` is protected."""
    routing: Text | None = None
    """A routing file, which edits at permission level 3 may change."""
    code: list[Text] = []
    """Patterns for the [source files that may be edited](code.md)."""
    designated: Text | None = None
    """The one agent that edits at permission level 1 may change. By default it is the entry agent,
    or else the first."""
    memory: Literal["none", "on-demand", "always"] = "none"
    """How the built-in runtime offers [memory](memory.md) to the agent."""
    bank: Text | None = None
    """The file inside `path` that holds the [bank of lessons](memory.md#the-bank)."""
    steps: PositiveInt = 100
    """The most steps that the built-in runtime takes in one episode of an environment."""

    @model_validator(mode="after")
    def _something_editable(self) -> Self:
        if not (self.agents or self.code):
            raise ValueError("nothing is editable; name prompts in agents, or source files in code")
        if not (self.agents or self.command):
            raise ValueError("code needs a command that runs it")
        if self.command and self.memory != "none":
            raise ValueError("memory is the built-in runtime's; your command can read bank itself")
        if {"", ".."} & {*(self.bank_path or ".").split("/")}:
            raise ValueError("bank must be a file inside harness.path")
        return self

    @property
    def bank_path(self) -> str | None:
        """The bank's path in the harness, or None where nothing would read it."""
        unread = not self.command and self.memory == "none"
        return None if unread or not self.bank else self.bank.removeprefix("./")
