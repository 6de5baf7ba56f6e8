"""The seam between agents and the files that hold them."""

from dataclasses import dataclass, field
from typing import Any, Protocol


@dataclass(frozen=True)
class Agent:
    """A path plus a place in that file, since one file may hold several."""

    name: str
    path: str
    place: str  # empty where the agent is the whole file
    text: str  # what an edit may change, with plain newlines
    fields: dict[str, Any] = field(default_factory=dict)


class AgentFormat(Protocol):
    """Each method raises InputError, and nothing else, for a file or a text that it cannot take."""

    def read(self, path: str, source: str, place: str) -> list[Agent]:
        """The agent at that place; or with none, all that can be found."""

    def write(self, source: str, agent: Agent, text: str) -> str:
        """The file with the agent's text replaced, and every other byte as it was."""

    def protected_parts(self, source: str, agents: list[Agent]) -> object:
        """All that is protected in the file. No edit may change this value."""
