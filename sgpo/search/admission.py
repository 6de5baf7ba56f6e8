"""The paper's `full` rule: paired replays of every validation task, then the best gain wins."""

from sgpo.replay.replayer import Replay, mean_cost, mean_score
from sgpo.search.allowance import set_release_aside
from sgpo.search.context import Search
from sgpo.store.records import Candidate, Cost

LEAST_GAIN = 0.01  # of the scorer's range: 0.05 on the paper's scale of 0 to 5


def evaluate(search: Search, candidate: Candidate) -> Candidate:
    assert candidate.snapshot
    rivals, passes = contenders(search, candidate.round), search.config.search.replays
    incumbent = mean_score(search.validate(search.run().incumbent))
    replays: list[Replay] = []
    for number in range(passes):
        replays += search.validate(candidate.snapshot, [number])
        gain, cost = mean_score(replays) - incumbent, mean_cost(replays)
        may_win = number + 1 < passes or _is_enough(search, gain)
        # A winner whose release test could not be paid for would be of no use.
        if may_win and (cap := set_release_aside(search, cost, *rivals)):
            reason = f"budget.{cap} has no room left for its release test"
            return candidate.but(stage="evaluated", reason=reason)
    return candidate.but(stage="evaluated", gain=gain, standing=search.standing(replays), cost=cost)


def contenders(search: Search, number: int) -> list[Cost | None]:
    """What the round's possible winners cost."""
    return [c.cost for c in search.candidates(number) if _is_enough(search, c.gain)]


def _is_enough(search: Search, gain: float | None) -> bool:
    return gain is not None and gain > LEAST_GAIN * search.config.scorer.span * (1 + 1e-9)


def judge(search: Search, candidates: list[Candidate]) -> list[Candidate]:
    """Gives each its outcome. At most one is admitted, and a tie keeps the incumbent."""
    least = LEAST_GAIN * search.config.scorer.span
    enough = [c for c in candidates if _is_enough(search, c.gain)]
    best = max(enough, key=lambda candidate: candidate.gain or 0, default=None)
    judged = []
    for candidate in candidates:
        if candidate.gain is None:
            reason = candidate.reason or "the budget ended before it was fully replayed"
        else:
            reason = f"{candidate.gain:+.3f} on validation against the incumbent"
            if candidate is not best:
                reason += (
                    ", and another did better" if candidate in enough else f"; needs {least:+g}"
                )
        outcome = "admitted" if candidate is best else "rejected"
        judged.append(candidate.but(stage="done", outcome=outcome, reason=reason))
    return judged
