"""The admission seam: how a round's candidates are compared with the incumbent."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from sgpo.config import SearchConfig
from sgpo.evaluation.evaluator import Evaluator
from sgpo.search.spec import SearchSpec
from sgpo.search.state import RunState
from sgpo.search.validation import Validator
from sgpo.store.records import Candidate, Round, Run

if TYPE_CHECKING:
    from sgpo.search.reserve import ReleaseReserve

# The reasons why a valid candidate may have no gain.
CUT_SHORT = "the budget ended before it was fully replayed"
TOO_COSTLY = "budget.{cap} has no room left for its release test"


class Admission(Protocol):
    """A rule that spends validation rollouts to estimate each candidate's gain.

    The select step then admits the largest gain, if it is enough.

    Attributes:
        validator: The tasks and passes with which this rule measures one snapshot.
    """

    validator: Validator

    def __init__(
        self, spec: SearchSpec, state: RunState, evaluator: Evaluator, reserve: "ReleaseReserve"
    ) -> None: ...

    def evaluate(self, round_: Round, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Measure a round's valid candidates, and store them as evaluated.

        After an interruption, calling this again gives the same result and pays for nothing twice.

        Returns:
            The candidates in order, each with its `gain` over the incumbent and its `standing`.
            One whose release test could not be paid for has a `reason` in place of a gain.

        Raises:
            CapReached: The budget ended. The candidates that were measured well enough are stored.
        """

    def has_better_scores(self, run: Run) -> bool:
        """Return whether the run's stored scores rest on more than `validator` would measure."""

    @staticmethod
    def baseline_rollouts(settings: SearchConfig, tasks: int) -> int:
        """Return the rollouts that the baseline takes, with that many validation tasks."""

    @staticmethod
    def candidate_rollouts(settings: SearchConfig, tasks: int) -> int:
        """Return the rollouts that a typical candidate takes, with that many validation tasks."""
