"""Prompt formats: how agents are read from, and written back to, the files that hold them."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from sgpo.config.harness import DialectName
from sgpo.errors import InputError


@dataclass(frozen=True)
class Agent:
    """One editable prompt, located by a path and a place in that file, which may hold several."""

    name: str
    path: str
    place: str  # empty where the agent is the whole file
    text: str  # what an edit may change, with plain newlines
    fields: dict[str, Any] = field(default_factory=dict)  # its front matter
    describes: bool = False  # a tool or a field, so it is offered to a model and instructs none
    # The next two follow from the code around the text.
    dialect: DialectName | None = field(default=None, compare=False)  # if its own file shows it
    expressions: frozenset[str] = field(default=frozenset(), compare=False)  # of an f-string


class NoPrompt(InputError):
    """A file, or a place in it, holds no prompt that sgpo can edit."""


class AgentFormat(Protocol):
    """One kind of file that holds prompts.

    Each method raises `InputError`, and nothing else, for a file or a text that it cannot take.
    """

    def read(self, path: str, source: str, place: str) -> list[Agent]:
        """Return the agents in a file.

        Args:
            path: The file's path in the harness.
            source: The file's text.
            place: A variable or key that names one agent, or "" for all that can be found.

        Raises:
            NoPrompt: The file is sound, and has no such agent.
        """

    def write(self, source: str, agent: Agent, text: str) -> str:
        """Return the file with one agent's text replaced, and every other byte as it was.

        Args:
            source: The file's text.
            agent: An agent that `read` found in it.
            text: The agent's new text, with plain newlines.
        """

    def protected_parts(self, source: str, agents: list[Agent]) -> object:
        """Return a value that stands for all of the file that no edit may change.

        Two versions of a file give equal values if they differ only in what is editable.

        Args:
            source: The file's text.
            agents: The editable agents in it; at least one.
        """
