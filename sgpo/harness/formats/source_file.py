"""What source files share. Only a string literal's text can change, so no edit becomes code."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress

from sgpo.common.text import trim
from sgpo.errors import InputError
from sgpo.harness.formats import Agent, NoPrompt
from sgpo.harness.formats.finder import Finder
from sgpo.harness.formats.outline import Literal


class SourceFile(ABC):
    """An `AgentFormat` in which each agent is a string literal, and all the code is protected."""

    @abstractmethod
    def findings(self, path: str, source: str) -> Finder:
        """Return the file's literals, and what it does with them."""

    @abstractmethod
    def _rewritings(self, path: str, source: str, literal: Literal, text: str) -> Iterator[str]:
        """Yield the file with a literal's new text, the most like its old form first."""

    @abstractmethod
    def _without(self, path: str, source: str, literals: list[Literal]) -> object:
        """Return the file's code apart from these literals."""

    def read(self, path: str, source: str, place: str) -> list[Agent]:
        literals = self.findings(path, source).found
        passed = [p for p, found in literals.items() if found.is_passed]
        if place in literals:
            places = [place]
        else:  # all the prompts in the file, or all those in one of its templates
            places = [p for p in passed if not place or p.startswith(f"{place}.")]
        if place and not places:
            raise NoPrompt(
                f"{path} has no string literal at {place}. "
                f"It has: {trim(', '.join(literals), 600) or 'none'}. Correct harness.agents."
            )
        return [
            Agent(
                p if place else literals[p].name or p,
                path,
                p,
                literals[p].literal.text,
                describes=literals[p].describes and not literals[p].is_passed,
                dialect=literals[p].dialect,
                expressions=literals[p].literal.expressions,
            )
            for p in places
        ]

    def write(self, source: str, agent: Agent, text: str) -> str:
        literal = self.findings(agent.path, source).found[agent.place].literal
        code = self.protected_parts(source, [agent])
        for edited in self._rewritings(agent.path, source, literal, text):
            # Reading it back is the proof: the same code, and exactly this text.
            with suppress(InputError, KeyError):
                found = self.findings(agent.path, edited).found[agent.place]
                if self.protected_parts(edited, [agent]) == code and found.literal.text == text:
                    return edited
        raise InputError(
            f"{agent.name} must stay a sentence, with its placeholders exactly as they are written."
        )

    def protected_parts(self, source: str, agents: list[Agent]) -> object:
        found = self.findings(agents[0].path, source).found
        literals = [found[agent.place].literal for agent in agents]
        expressions = [literal.expressions for literal in literals]
        return self._without(agents[0].path, source, literals), expressions
