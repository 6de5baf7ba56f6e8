"""The best gain wins, if it is enough. Both rules end this way."""

from sgpo.common.text import count
from sgpo.search.context import Search
from sgpo.store.records import Candidate

LEAST_GAIN = 0.01  # of the scorer's range: 0.05 on the paper's scale of 0 to 5
CUT_SHORT = "the budget ended before it was fully replayed"
# A winner whose release test could not be paid for would be of no use.
TOO_COSTLY = "budget.{cap} has no room left for its release test"


def least_gain(search: Search) -> float:
    if search.config.tasks.single:  # there is no noise to stay clear of
        return 1e-9 * search.config.scorer.span
    return LEAST_GAIN * search.config.scorer.span * (1 + 1e-9)


def is_enough(search: Search, gain: float | None) -> bool:
    return gain is not None and gain > least_gain(search)


def judge(search: Search, candidates: list[Candidate]) -> list[Candidate]:
    """Gives each its outcome. At most one is admitted, and a tie keeps the incumbent."""
    enough = [c for c in candidates if is_enough(search, c.gain)]
    best = max(enough, key=lambda candidate: candidate.gain or 0, default=None)
    judged, unit = [], " of reward" * (search.config.search.reward != "score")
    for candidate in candidates:
        if candidate.gain is None:
            reason = candidate.reason or CUT_SHORT
        else:
            rollouts = count(candidate.rollouts, "rollout")
            reason = (
                f"{candidate.gain:+z.3f}{unit} on validation against the incumbent, in {rollouts}"
            )
            if candidate not in enough:
                reason += f"; needs {least_gain(search):+g}" * (not search.config.tasks.single)
            elif candidate is not best:
                reason += ", and another did better"
        outcome = "admitted" if candidate is best else "rejected"
        judged.append(candidate.replace(stage="done", outcome=outcome, reason=reason))
    return judged
