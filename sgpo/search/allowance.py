"""The share of the budget that is kept for the release test."""

import math

from sgpo.config import SearchConfig
from sgpo.search.context import Search
from sgpo.search.testing import release_tasks
from sgpo.store.records import Cost, Spent

RACED_ROLLOUTS = 25  # for a candidate, with its share of measuring the incumbent
MARGIN = 1.25  # test tasks may cost more than the validation tasks that were measured


def cost_of(search: Search, rollouts: int, *costs: Cost) -> Spent:
    """That many rollouts at each of these costs, with room for one call's worst case."""
    each = rollouts * MARGIN
    lanes = min(search.config.sandbox.concurrency, len(search.splits.validation))
    return Spent(
        tokens=math.ceil(
            each * sum(c.tokens for c in costs) + max(c.reserved_tokens for c in costs)
        ),
        usd=each * sum(c.usd for c in costs) + max(c.reserved_usd for c in costs),
        rollouts=rollouts * len(costs),
        seconds=each * MARGIN * sum(c.seconds for c in costs) / lanes,  # time varies most
    )


def set_release_aside(search: Search, *contenders: Cost | None) -> str | None:
    """Enough to test the costliest snapshot that could end as the incumbent.

    Returns the cap under which that no longer fits, if any.
    """
    run = search.run()
    if run.baseline_cost is None:
        return None
    costs = [cost for cost in (run.incumbent_cost or run.baseline_cost, *contenders) if cost]
    costliest = Cost(**{name: max(getattr(c, name) for c in costs) for name in Cost.model_fields})
    rollouts = _release_rollouts(search)
    return search.budget.set_aside(cost_of(search, rollouts, run.baseline_cost, costliest))


def rollouts_a_round(settings: SearchConfig, tasks: int) -> int:
    """With this many validation tasks. For a race it is a typical figure, and no bound."""
    each = RACED_ROLLOUTS if settings.admission == "race" else tasks * settings.replays
    return settings.sample * settings.sample_replays + settings.proposals * (1 + each)


def rollouts_for_search(search: Search) -> float:
    """About how many the caps allow in all. Not from what is left, which a kill would change."""
    caps, cost = search.budget.caps, search.run().baseline_cost or Cost()
    limits = ((caps.rollouts, 1), (caps.tokens, cost.tokens), (caps.usd, cost.usd))
    affordable = min((cap / each for cap, each in limits if cap and each), default=math.inf)
    return affordable - 2 * _release_rollouts(search)


def _release_rollouts(search: Search) -> int:
    """For each of the two snapshots."""
    if search.test_rollouts is not None:
        return search.test_rollouts
    return len(release_tasks(search)) * search.config.release.replays if search.wear.level else 0
