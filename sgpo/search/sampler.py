"""The adaptive sampler: an operation is drawn more often as it gains more for what it costs."""

from collections.abc import Iterable, Mapping, Sequence

from sgpo.store.records import Candidate, Payoff

FLOOR = 0.3  # the share of the draws that stays uniform
PRIOR_TRIES = 2  # every operation starts with this many tries of average gain and cost
DECAY = 0.98  # of the record each round, since an operation that paid may be used up


def operation_probabilities(
    payoffs: Mapping[str, Payoff], operations: Sequence[str]
) -> list[float]:
    """Return the chance of drawing each of `operations`, which are the feasible ones."""
    tries, gain, effort = map(sum, zip(Payoff(), *payoffs.values(), strict=True))
    weights = []
    for own in (payoffs.get(operation, Payoff()) for operation in operations):
        # Both are in average tries. Even a try that spends nothing takes a place in a round.
        gained = own.gain / gain * tries if gain else 0
        spent = (own.tries + (own.effort / effort * tries if effort else own.tries)) / 2
        weights.append(((gained + PRIOR_TRIES) / (spent + PRIOR_TRIES)) ** 2)
    return [FLOOR / len(weights) + (1 - FLOOR) * weight / sum(weights) for weight in weights]


def updated_payoffs(
    payoffs: Mapping[str, Payoff], candidates: Iterable[Candidate], rollout_tokens: float
) -> dict[str, Payoff]:
    """Return the payoffs after one more round.

    Args:
        payoffs: Each operation's record so far.
        candidates: Those of the round that were found invalid or measured.
        rollout_tokens: The baseline's tokens for one rollout. Effort is counted in tokens, reused
            ones included, or in rollouts if this is zero.
    """
    totals = {name: Payoff(*(DECAY * part for part in old)) for name, old in payoffs.items()}
    for candidate in candidates:
        if operation := candidate.request.operation:
            effort = float(candidate.rollouts)
            if rollout_tokens:
                each = candidate.cost.tokens if candidate.cost else 0
                effort = candidate.proposal_tokens + candidate.rollouts * each
            old = totals.get(operation, Payoff())
            gain = max(candidate.gain or 0, 0)
            totals[operation] = Payoff(old.tries + 1, old.gain + gain, old.effort + effort)
    return totals
