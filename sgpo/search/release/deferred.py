"""No release test within the run. A study scores its runs together, once all have ended."""

from dataclasses import dataclass

from sgpo.search.release import ReleaseTest, finish
from sgpo.search.state import RunState


@dataclass(frozen=True)
class DeferredTest(ReleaseTest):
    """Keeps room in the budget for later scoring, and finishes the run without a verdict."""

    state: RunState
    rollouts: int

    def rollouts_needed(self) -> int:
        return self.rollouts

    def decide(self) -> None:
        finish(self.state)
