"""The paper's `full` rule: paired replays of every validation task, then the best gain wins."""

from sgpo.errors import CapReached
from sgpo.replay.replayer import Replay, mean_cost, mean_score
from sgpo.search.allowance import set_release_aside
from sgpo.search.context import Search
from sgpo.store.records import Candidate

LEAST_GAIN = 0.01  # of the scorer's range: 0.05 on the paper's scale of 0 to 5


def evaluate(search: Search, candidate: Candidate) -> Candidate:
    assert candidate.snapshot
    rivals = [other.cost for other in search.candidates(candidate.round)]
    replays: list[Replay] = []
    for number in range(search.config.search.replays):
        replays += search.validate(candidate.snapshot, [number])
        # A winner whose release test could not be paid for would be of no use.
        if cap := set_release_aside(search, mean_cost(replays), *rivals):
            raise CapReached(cap)
    gain = mean_score(replays) - mean_score(search.validate(search.run().incumbent))
    standing, cost = search.standing(replays), mean_cost(replays)
    return candidate.but(stage="evaluated", gain=gain, standing=standing, cost=cost)


def judge(search: Search, candidates: list[Candidate]) -> list[Candidate]:
    """Gives each its outcome. At most one is admitted, and a tie keeps the incumbent."""
    least = LEAST_GAIN * search.config.scorer.span
    enough = [c for c in candidates if c.gain is not None and c.gain > least * (1 + 1e-9)]
    best = max(enough, key=lambda candidate: candidate.gain or 0, default=None)
    judged = []
    for candidate in candidates:
        if candidate.gain is None:
            reason = "the budget ended before it was fully replayed"
        else:
            reason = f"{candidate.gain:+.3f} on validation against the incumbent"
            if candidate is not best:
                reason += (
                    ", and another did better" if candidate in enough else f"; needs {least:+g}"
                )
        outcome = "admitted" if candidate is best else "rejected"
        judged.append(candidate.but(stage="done", outcome=outcome, reason=reason))
    return judged
