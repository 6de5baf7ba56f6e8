"""What YAML, JSON and TOML files share: each string is found by its path of keys."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from sgpo.common.text import trim
from sgpo.errors import InputError
from sgpo.harness.formats import Agent, NoPrompt
from sgpo.harness.formats.frameworks import is_prose

Keys = tuple[str | int, ...]


class Value(NamedTuple):
    """One string in a file, and where it is written, quotes included."""

    keys: Keys
    start: int
    end: int
    text: str
    anchored: bool = False

    @property
    def place(self) -> str:
        return ".".join(map(str, self.keys))


class KeyedFile(ABC):
    """An `AgentFormat` in which a place is a key path, and `*` in it stands for any one key."""

    @abstractmethod
    def values(self, path: str, source: str) -> list[Value]:
        """Return every string in the file, in order."""

    @abstractmethod
    def _encodings(self, source: str, value: Value, text: str) -> Iterator[str]:
        """Yield ways to write a value's new text, the most like its old form first."""

    def read(self, path: str, source: str, place: str) -> list[Agent]:
        values = {value.place: value for value in self.values(path, source)}
        prose = [place for place, value in values.items() if is_prose(value.text)]
        wanted = re.compile(re.escape(place).replace(r"\*", "[^.]*"))
        places = [place] if place in values else list(filter(wanted.fullmatch, prose))
        if not places:
            lacks = f"has no text at {place}" if place else "is data, and no prompt as a whole"
            raise NoPrompt(
                f"{path} {lacks}. Name a key path, as {path}:KEY. "
                f"It has text at: {trim(', '.join(prose), 400) or 'none'}."
            )
        return [
            Agent(p, path, p, values[p].text, describes=values[p].keys[-1] == "description")
            for p in places
        ]

    def write(self, source: str, agent: Agent, text: str) -> str:
        values = self._held_by(source, agent)
        for value, new in reversed(
            list(zip(values, self._texts(agent, text, values), strict=True))
        ):
            if new != value.text:
                source = self._with_text(source, agent.path, value, new)
        return source

    def protected_parts(self, source: str, agents: list[Agent]) -> object:
        spans = {(v.start, v.end) for agent in agents for v in self._held_by(source, agent)}
        edges = [0, *(edge for span in sorted(spans) for edge in span), len(source)]
        return [source[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]

    def _held_by(self, source: str, agent: Agent) -> list[Value]:
        """Return the strings that make up an agent. Of a repeated key, the last counts."""
        return [v for v in self.values(agent.path, source) if v.place == agent.place][-1:]

    def _texts(self, agent: Agent, text: str, values: list[Value]) -> list[str]:
        return [text]

    def _with_text(self, source: str, path: str, value: Value, text: str) -> str:
        """Return the file with the first encoding that reads back as this text and no more."""
        for encoding in self._encodings(source, value, text):
            edited = source[: value.start] + encoding + source[value.end :]
            # Only the words are compared, since a block of YAML keeps its own spacing at its ends.
            wanted = value.keys, value.start, value.start + len(encoding), text.split()
            with suppress(InputError):
                if wanted in ((*v[:3], v.text.split()) for v in self.values(path, edited)):
                    return edited
        raise InputError(f"That text cannot be stored in {path}.")


def located_strings(
    source: str, tokens: re.Pattern[str], parse: Callable[[str], Any], decode: Callable[[str], str]
) -> Iterator[Value]:
    """Yield a file's strings with their positions, by a parser that reports none.

    The file is parsed with each string replaced by its number.

    Args:
        source: The file's text, which must be valid.
        tokens: Matches the strings, and any comments, since a quote in one starts no string.
        parse: Parses a file.
        decode: Returns the text of one quoted string.
    """
    strings: list[re.Match[str]] = []

    def numbered(token: re.Match[str]) -> str:
        if token[0][0] not in "\"'":
            return token[0]
        strings.append(token)
        return f'"#{len(strings) - 1}"'

    def walk(node: Any, keys: Keys) -> Iterator[Value]:
        if isinstance(node, dict):
            for key, value in node.items():
                name = decode(strings[int(key[1:])][0]) if key.startswith("#") else key
                yield from walk(value, (*keys, name))
        elif isinstance(node, list):
            for position, item in enumerate(node):
                yield from walk(item, (*keys, position))
        elif isinstance(node, str) and keys:
            string = strings[int(node[1:])]
            yield Value(keys, *string.span(), decode(string[0]))

    return walk(parse(tokens.sub(numbered, source).removeprefix("\ufeff")), ())
