"""The tools whose files can be imported, and which of them wrote a file."""

from collections.abc import Collection, Sequence
from typing import Protocol

from sgpo.tasks.exports import Harvest, Source, langfuse, langsmith, otel, promptfoo


class Reader(Protocol):
    """The module that reads one tool's files."""

    def recognises(self, source: Source) -> bool:
        """Return whether a file is surely this tool's."""

    def read(self, sources: Sequence[Source], harvest: Harvest, by_people: Collection[str]) -> None:
        """Add the files' tasks to `harvest`. `by_people` names further scores that people gave."""


READERS: dict[str, Reader] = {
    "promptfoo": promptfoo,
    "otel": otel,
    "langfuse": langfuse,
    "langsmith": langsmith,
}


def format_of(source: Source) -> str | None:
    """Return the name of the tool that wrote a file, or None if that is not clear."""
    return next((name for name, reader in READERS.items() if reader.recognises(source)), None)
