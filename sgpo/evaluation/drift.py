"""Notices that a model has changed behind its name, by running a few stored trials again."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import islice

from sgpo.common.significance import sign_flip_test
from sgpo.common.text import count
from sgpo.evaluation.evaluator import Evaluator, Trial
from sgpo.store.scored import ScoredRollout, mean_score

RECHECKED = 24
RECENT = timedelta(hours=1)  # what an `eval` measured so recently is trusted
FALSE_ALARM = 0.01  # which costs only the stored results


def recheck_models(
    evaluator: Evaluator,
    trials: Iterable[Trial],
    made_before: datetime,
    occasion: str,
    is_deterministic: bool = False,
) -> str | None:
    """If the models answer otherwise than they did, void all stored results and return a warning.

    Args:
        evaluator: It pays for the rollouts that are made again.
        trials: Some that may be stored. Those that called no model are passed over.
        made_before: Newer rollouts are passed over too.
        occasion: Names this check, so that it is paid for once.
        is_deterministic: No score depended on the seed, so any two that differ show a change.

    Raises:
        CapReached: The budget does not cover the check.
    """

    def is_evidence(trial: Trial) -> bool:
        found = evaluator.stored(trial)
        if not found or found.rollout.error or found.rollout.made_at >= made_before:
            return False
        return bool(found.rollout.cost.tokens or (found.score and found.score.cost.tokens))

    old = list(islice(filter(is_evidence, trials), RECHECKED))
    again = [trial._replace(occasion=occasion) for trial in old]
    results = evaluator.evaluate([*old, *again], "recheck")
    pairs = zip(results[: len(old)], results[len(old) :], strict=True)
    scored = [pair for pair in pairs if not any(result.unscored for result in pair)]
    if not scored or not (sign := _sign_of_change(scored, is_deterministic)):
        return None
    evaluator.void_results()
    return f"A model has changed since it was last used: {sign}. Stored results are not reused."


def _sign_of_change(
    pairs: Sequence[tuple[ScoredRollout, ScoredRollout]], is_deterministic: bool
) -> str | None:
    before, after = zip(*pairs, strict=True)
    old, new = _versions(before), _versions(after)
    for name in sorted(old.keys() & new.keys()):
        if old[name].isdisjoint(new[name]):  # a router may pick among several
            return f"{name} was {min(old[name])}, and is now {min(new[name])}"
    moves = [b.score.value - a.score.value for a, b in pairs]
    span = max(map(abs, moves))
    low, high = sign_flip_test([[move] for move in moves], 0.8 * FALSE_ALARM, span).interval
    if low > 0 or high < 0 or (is_deterministic and sum(map(bool, moves)) > 1):
        again = f"{sum(map(bool, moves))} of {count(len(moves), 'rollout')} scored otherwise"
        return f"run again, {again}, {mean_score(before):.3f} → {mean_score(after):.3f} in the mean"
    return None


def _versions(results: Sequence[ScoredRollout]) -> dict[str, set[str]]:
    """Return, for each name that was asked for, the models that the provider says answered."""
    versions = defaultdict(set)
    for event in (event for result in results for event in result.rollout.trace):
        if "call" in event and isinstance(event.get("answered_by"), str):
            versions[str(event.get("model"))].add(event["answered_by"])
    return versions
