"""The release's paired test. The task group is its unit.

With no true gain, each group's difference is as likely to be negative as positive, so the test
flips signs. Unlike a t-test, it keeps its error rate on a few pass/fail tasks. Inverted, it gives
an interval that always agrees with it: the quantiles of the gain over subsets of the groups.
"""

import math
from collections.abc import Iterable, Sequence
from statistics import NormalDist, fmean, stdev
from typing import NamedTuple

import numpy as np

SUBSET_BITS = 14  # every subset of up to this many groups is tried; beyond, as many at random
POWER = 0.8


class Comparison(NamedTuple):
    gain: float
    interval: tuple[float, float]  # each end is a one-sided bound at the test's level
    p_value: float


def compare(groups: Sequence[Sequence[float]], level: float, span: float) -> Comparison:
    """`groups` holds each task's difference. `span` is the width of the scorer's range."""
    totals = np.array([math.fsum(group) for group in groups])
    sizes = np.array([len(group) for group in groups])
    means = np.sort(_subset_means(totals, sizes))
    subsets = len(means) + 1  # with the empty one, which stands for the signs as observed
    p_value = (1 + int(np.sum(means <= 1e-12 * span))) / subsets
    rank = math.floor(level * subsets + 1e-9)
    low, high = (means[rank - 1], means[-rank]) if rank else (-span, span)
    return Comparison(float(totals.sum() / sizes.sum()), (float(low), float(high)), p_value)


def _subset_means(totals: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    chosen: Iterable[np.ndarray]
    if len(totals) <= SUBSET_BITS:
        chosen = [np.arange(1, 2 ** len(totals))[:, None] >> np.arange(len(totals)) & 1]
    else:
        rng = np.random.default_rng(0)
        chosen = (rng.integers(2, size=(256, len(totals))) for _ in range(2**SUBSET_BITS // 256))
    sums = np.concatenate([rows @ np.stack([totals, sizes], axis=1) for rows in chosen])
    sums = sums[sums[:, 1] > 0]
    return np.asarray(sums[:, 0] / sums[:, 1])


def tasks_needed(groups: Sequence[Sequence[float]], gain: float, level: float) -> int | None:
    """About how many test tasks would show a true gain of this size, four times in five."""
    if gain <= 0:
        return None
    spread = stdev(map(fmean, groups)) if len(groups) > 1 else 0
    z = NormalDist().inv_cdf(1 - level) + NormalDist().inv_cdf(POWER)
    # These tasks did not settle it, so however little they vary, it takes more.
    needed = max((z * spread / gain) ** 2, -math.log2(level), 1.5 * len(groups))
    return math.ceil(needed * fmean(map(len, groups)))
