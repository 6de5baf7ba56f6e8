"""The release's paired test. The task group is its unit.

With no true gain, each group's difference is as likely to be negative as positive, so the test
flips signs. Unlike a t-test, it keeps its error rate on a few pass/fail tasks. Inverted, it gives
an interval that always agrees with it: the quantiles of the gain over subsets of the groups.
"""

import math
from collections.abc import Iterable, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

SUBSET_BITS = 14  # every subset of up to this many groups is tried; beyond, as many at random
POWER = 0.8
UPPER_SHARE = 0.25  # the chance that the true gain lies above the interval, over that of below


class Comparison(NamedTuple):
    gain: float
    interval: tuple[float, float]  # its lower end is above zero exactly when the test passes
    p_value: float


def compare(groups: Sequence[Sequence[float]], level: float, span: float) -> Comparison:
    """`groups` holds each task's difference. `span` is the width of the scorer's range."""
    totals = np.array([math.fsum(group) for group in groups])
    sizes = np.array([len(group) for group in groups])
    means = np.sort(_subset_means(totals, sizes))
    means[abs(means) <= 1e-12 * span] = 0  # a tie that rounding has broken
    subsets = len(means) + 1  # with the empty one, which stands for the signs as observed
    p_value = (1 + int(np.sum(means <= 0))) / subsets
    below, above = (math.floor(tail * subsets + 1e-9) for tail in (level, UPPER_SHARE * level))
    low, high = means[below - 1] if below else -span, means[-above] if above else span
    return Comparison(float(totals.sum() / sizes.sum()), (float(low), float(high)), p_value)


def confidence(level: float) -> float:
    """Of the interval that goes with a test at this level."""
    return 1 - (1 + UPPER_SHARE) * level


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


def errors_needed(level: float) -> float:
    """How many standard errors a true gain must be, to show four times in five."""
    return NormalDist().inv_cdf(1 - level) + NormalDist().inv_cdf(POWER)


def tasks_needed(have: int, deviation: float, gain: float, level: float) -> int | None:
    """About how many independent tasks would show a true gain of this size, four times in five."""
    if gain <= 0:
        return None
    z = errors_needed(level)
    # Those that we have did not settle it, so however little they vary, it takes more.
    return math.ceil(max((z * deviation / gain) ** 2, -math.log2(level), 1.5 * have))
