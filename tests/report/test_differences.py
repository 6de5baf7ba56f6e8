import math

import numpy as np
import pytest
from scipy import stats

from sgpo.report.differences import differences, minimum_detectable_difference
from sgpo.store.studies import Outcome, StudyRun

TRIALS = 600


def compared(table, measure="final", tasks=1_000):
    """A row for each condition, and a column for each seed."""
    outcomes = [
        Outcome(
            entrant=StudyRun(condition=str(row), seed=seed),
            baseline=0,
            step=1 / tasks,
            scores={measure: score},
        )
        for (row, seed), score in np.ndenumerate(table)
    ]
    return differences(outcomes, [measure], 1)


def test_an_interval_is_the_paired_t_at_a_share_of_the_risk():
    table = np.array([[0.5, 0.7, 0.6, 0.9], [0.4, 0.5, 0.55, 0.6], [0.5, 0.1, 0.2, 0.3]])
    expected = stats.ttest_rel(table[0], table[1]).confidence_interval(1 - 0.05 / 3)
    assert compared(table)[0].interval == pytest.approx(tuple(expected))


def test_where_less_is_better_the_lower_comes_first():
    (found,) = compared(np.array([[0.3, 0.4], [0.1, 0.1]]), "forgetting")
    assert (found.first, found.difference) == ("1", pytest.approx(-0.25))


@pytest.mark.parametrize("seeds", [2, 3, 5])
@pytest.mark.parametrize("tasks", [8, 1_000])
def test_among_like_conditions_a_false_difference_is_rare(seeds, tasks):
    tables = np.random.default_rng(0).binomial(tasks, 0.8, (TRIALS, 4, seeds)) / tasks
    false = [any(d.distinguishable for d in compared(table, tasks=tasks)) for table in tables]
    assert np.mean(false) < 0.05 + 2 * math.sqrt(0.05 * 0.95 / TRIALS)


def test_the_smallest_difference_is_found_four_times_in_five():
    gap = minimum_detectable_difference(0.05 * math.sqrt(2), seeds=6, comparisons=1)
    tables = np.random.default_rng(1).normal([[gap], [0]], 0.05, (TRIALS, 2, 6))
    assert 0.75 < np.mean([compared(table)[0].distinguishable for table in tables]) < 0.85


def test_the_seeds_that_it_asks_for_would_settle_it():
    (open_,) = compared(np.array([[0.5, 0.6, 0.4], [0.5, 0.5, 0.41]]))
    gaps = np.random.default_rng(2).normal(
        open_.difference, open_.deviation, (TRIALS, open_.seeds_needed)
    )
    assert 0.75 < np.mean(stats.ttest_1samp(gaps, 0, axis=1).pvalue < 0.05) < 0.88


def test_a_small_steady_difference_shows_unless_scores_move_in_larger_steps():
    table = np.array([[0.502, 0.603, 0.402], [0.5, 0.6, 0.4]])
    assert [compared(table, tasks=n)[0].distinguishable for n in (10, 10**6)] == [False, True]
