"""The adaptive sampler: categories are drawn more often as they pay for what they cost."""

from collections.abc import Iterable, Mapping, Sequence

from sgpo.store.records import Candidate, Payoff

FLOOR = 0.3  # the share of the draws that stays uniform
DOUBT = 2  # every category starts with this many tries of average luck
FADING = 0.98  # each round, since a category that paid may be used up


def chances(payoffs: Mapping[str, Payoff], operations: Sequence[str]) -> list[float]:
    """Of each operation that is feasible now."""
    tries, gain, effort = map(sum, zip(Payoff(), *payoffs.values(), strict=True))
    weights = []
    for own in (payoffs.get(operation, Payoff()) for operation in operations):
        # In average tries. Even one that spends nothing takes a place in a round.
        brought = own.gain / gain * tries if gain else 0
        took = (own.tries + (own.effort / effort * tries if effort else own.tries)) / 2
        weights.append(((brought + DOUBT) / (took + DOUBT)) ** 2)
    return [FLOOR / len(weights) + (1 - FLOOR) * weight / sum(weights) for weight in weights]


def learned(
    payoffs: Mapping[str, Payoff], candidates: Iterable[Candidate], rollout_tokens: float
) -> dict[str, Payoff]:
    """Effort is in tokens, reused ones included; in rollouts where the harness calls no model."""
    totals = {name: Payoff(*(FADING * part for part in old)) for name, old in payoffs.items()}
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
