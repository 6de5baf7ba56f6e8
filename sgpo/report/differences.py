"""Paired differences between conditions, with the seed as the unit.

Each difference gets a paired Student's t interval. The Bonferroni correction (Dunn, 1961) widens
the intervals, so that all of them hold together with probability 1 - `ALPHA`.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from statistics import fmean, stdev
from typing import NamedTuple

from scipy.special import stdtrit

from sgpo.store.records import Record
from sgpo.store.studies import Outcome

ALPHA, POWER = 0.05, 0.8
NEGLIGIBLE = 0.01  # of the scorer's range: a difference that would not be worth finding


class Measure(NamedTuple):
    """Something that conditions are compared on."""

    label: str
    sign: int = 1  # -1 where less is better


MEASURES = {
    "adaptation": Measure("mean score on the new family"),
    "final": Measure("final score"),
    "forgetting": Measure("loss on the old family", -1),
    "equal_tokens": Measure("score at equal tokens"),
    "test_gain": Measure("gain on the test split"),
    "validation_gain": Measure("gain on validation"),
}


def measure_of(name: str) -> Measure:
    """Return a measure's label and sign. A scorer's metric is named with its sign, as `-steps`."""
    return MEASURES.get(name) or Measure(name[1:].replace("_", " "), -1 if name[0] == "-" else 1)


class Difference(Record):
    """How far one condition is ahead of another on one measure."""

    measure: str
    first: str  # the one that did better
    second: str
    seeds: int
    difference: float
    deviation: float | None = None  # these need two seeds
    interval: tuple[float, float] | None = None
    distinguishable: bool = False
    seeds_needed: int | None = None


def by_seed(outcomes: Sequence[Outcome], measure: str) -> dict[str, dict[int, float]]:
    """Return each condition's score on each seed.

    Both orders of a seed's phases share their random draws, so they are averaged and count as one.
    """
    values = defaultdict[str, dict[int, list[float]]](lambda: defaultdict(list))
    for outcome in outcomes:
        values[outcome.entrant.condition][outcome.entrant.seed].append(outcome.scores[measure])
    return {name: {seed: fmean(v) for seed, v in seeds.items()} for name, seeds in values.items()}


def differences(
    outcomes: Sequence[Outcome], measures: Sequence[str], span: float
) -> list[Difference]:
    """Return the difference between every two conditions, on every measure.

    Args:
        outcomes: The runs' scores.
        measures: Keys of each outcome's `scores`.
        span: The width of the scorer's range, which sets what is negligible.
    """
    found = []
    for measure in measures:
        scores = by_seed(outcomes, measure)
        scale = (
            span
            if measure in MEASURES
            else max([1e-9, *(abs(o.scores[measure]) for o in outcomes)])
        )
        least = _least_deviation(outcomes, measure, scale)
        comparisons = math.comb(len(scores), 2) * len(measures)
        for one, other in combinations(scores, 2):
            gaps = [
                n - scores[other][seed] for seed, n in scores[one].items() if seed in scores[other]
            ]
            gap = (
                fmean(gaps) if gaps else fmean(scores[one].values()) - fmean(scores[other].values())
            )
            if gap * measure_of(measure).sign < 0:
                one, other, gap = other, one, -gap
            plain = Difference(
                measure=measure, first=one, second=other, seeds=len(gaps), difference=gap
            )
            found.append(
                _with_interval(plain, gaps, scale, least, comparisons) if len(gaps) > 1 else plain
            )
    return found


def minimum_detectable_difference(deviation: float, seeds: int, comparisons: int) -> float:
    """Return the true difference that a paired t test would find with probability `POWER`.

    Args:
        deviation: The standard deviation of one seed's difference.
        seeds: The number of paired seeds, at least two.
        comparisons: How many comparisons share `ALPHA`.
    """
    errors = _critical_t(seeds, comparisons) + float(stdtrit(seeds - 1, POWER))
    return errors * deviation / math.sqrt(seeds)


def _least_deviation(outcomes: Sequence[Outcome], measure: str, span: float) -> float:
    """Return a floor for the standard deviation: pass/fail scores may agree exactly by luck."""
    orders = len({outcome.entrant.order for outcome in outcomes}) or 1
    return max([span * 1e-6, *(o.steps.get(measure, o.step) / orders / 2 for o in outcomes)])


def _with_interval(
    plain: Difference, gaps: list[float], span: float, least: float, comparisons: int
) -> Difference:
    deviation = max(stdev(gaps), least)
    gap, seeds = plain.difference, len(gaps)
    margin = _critical_t(seeds, comparisons) * deviation / math.sqrt(seeds)
    needed = None
    if abs(gap) <= margin:
        needed, sought = seeds + 1, max(abs(gap), NEGLIGIBLE * span)
        while minimum_detectable_difference(deviation, needed, comparisons) > sought:
            needed += 1 + needed // 20
    return plain.replace(
        deviation=deviation,
        interval=(gap - margin, gap + margin),
        distinguishable=needed is None,
        seeds_needed=needed,
    )


def _critical_t(seeds: int, comparisons: int) -> float:
    return float(stdtrit(seeds - 1, 1 - ALPHA / comparisons / 2))
