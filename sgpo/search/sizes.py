"""Fits the baseline and the release test to the budget, so that most of it goes to the search."""

import math
from statistics import fmean

from sgpo.config import BudgetConfig, Config
from sgpo.search.admission.choose import choose_admission
from sgpo.search.costs import MARGIN, estimate_rollouts
from sgpo.search.spec import SearchSpec
from sgpo.store.records import Cost, Run, Sizes
from sgpo.tasks.split import Splits

BASELINE_SHARE, RELEASE_SHARE = 0.1, 0.25  # of the budget, at most
LEAST_ROLLOUTS = 30  # of one snapshot, whatever share that is: fewer would show too little


def fit_sizes(config: Config, caps: BudgetConfig, splits: Splits, cost: Cost) -> Sizes:
    """Return how many tasks a run uses, if one rollout has this cost.

    The test gives up replays before tasks, since a new task tells more than a repeated one.
    """
    validation, test, replays = len(splits.validation), len(splits.final), config.release.replays
    each = estimate_rollouts(config, cost, 1)._asdict()
    limits = [getattr(caps, c) / one for c, one in each.items() if one and getattr(caps, c)]
    whole = Sizes(validation=validation, test=test, replays=replays)
    if config.tasks.single or not limits:
        return whole
    rule, search = choose_admission(config.search), config.search
    if rule.baseline_rollouts(search, validation) > (most := BASELINE_SHARE * min(limits)):
        passes = rule.baseline_rollouts(search, 2) - rule.baseline_rollouts(search, 1)
        validation = min(validation, max(math.floor(most / passes), LEAST_ROLLOUTS))
    most = max(math.floor(RELEASE_SHARE * min(limits) / (2 * MARGIN)), LEAST_ROLLOUTS)
    replays = min(max(most // test, 1), replays)
    sizes = Sizes(validation=validation, test=min(test, most), replays=replays)
    return sizes.replace(is_sample=sizes != whole)


def sizes_with(spec: SearchSpec, caps: BudgetConfig, run: Run, result: Cost | None) -> Sizes | None:
    """Return a run's sizes, with a release test that keeps to its share though the result is dear.

    Otherwise a tight budget could admit no edit that makes a rollout much longer.
    """
    if not (run.sizes and run.baseline_cost and result):
        return run.sizes
    both = run.baseline_cost, result
    mean = Cost(tokens=fmean(cost.tokens for cost in both), usd=fmean(cost.usd for cost in both))
    fit = fit_sizes(spec.config, caps, spec.splits, mean)
    if fit.test * fit.replays >= run.sizes.test * run.sizes.replays:
        return run.sizes
    return run.sizes.replace(test=fit.test, replays=fit.replays, is_sample=True)
