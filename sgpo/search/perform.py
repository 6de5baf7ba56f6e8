"""How a step is run: by a plain call, or as a task of an orchestrator."""

from collections.abc import Callable
from typing import Protocol


class Perform(Protocol):
    """Runs a step's work to its end, and lets its errors through."""

    def __call__(self, name: str, title: str, work: Callable[[], None], /) -> None:
        """Run `work`.

        Args:
            name: The kind of step, such as "generate".
            title: This step for a reader, such as "round 2 · generate · add_rule idea".
            work: Keeps its own result in the store, so the orchestrator handles no data.
        """


def directly(name: str, title: str, work: Callable[[], None]) -> None:
    """Run a step with a plain call."""
    work()
