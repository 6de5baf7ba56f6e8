from collections import Counter
from random import Random
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgpo.errors import CapReached
from sgpo.search.racing.estimate import estimate
from sgpo.search.racing.pooled import (
    MOST_CELLS,
    REPEATS,
    difficulties,
    domain_scores,
    initial_state,
)
from sgpo.search.racing.race import FRESH_CELLS, Race, RaceSettings
from sgpo.store.records import Belief

TASKS = 30


def noisy(*gains, seed=0, own=0.16, shared=0.0):
    def score(arm, cell):
        luck = Random(f"{seed} {arm} {cell}").gauss(0, own) + Random(cell).gauss(0, shared)
        return 0.4 + (0, *gains)[arm] + luck

    return score


def raced(score, arms, form=None, tasks=TASKS, span=1, batch=16, allowed=70, parent=(0, 0)):
    """The finished race, and the (arm, cell) of each rollout."""
    form = form or initial_state([score(0, cell) for cell in range(tasks + REPEATS)], tasks, span)
    race = Race(
        form, [Belief(*parent)] * arms, RaceSettings(0.01 * span, batch, allowed), Random(0)
    )
    steps = race.run(lambda pulls: lambda: [score(*pull) for pull in pulls])
    return race, [pull for step in steps for pull in step]


def rollouts(paid):
    return Counter(arm for arm, _ in paid)


def test_the_estimate_is_the_textbook_one_where_the_incumbent_is_known():
    residuals = np.array([[np.nan, 0.51]] * 16)
    found = estimate(residuals, np.array([0.04] * 2), 0, [Belief(0.5, 1e-12), Belief(0, 0)], 0.0025)
    # The prior and the 16 scores each have a precision of 400.
    assert found.gain(1) == pytest.approx((0.005, 1 / 800))


def test_a_hopeless_candidate_is_dropped_at_once_and_a_close_call_gets_more():
    spent = [rollouts(raced(noisy(-0.3, 0.01, -0.3, seed=s), 3, allowed=150)[1]) for s in range(20)]
    hopeless = [counts[arm] for counts in spent for arm in (1, 3)]
    assert (max(hopeless) < 10, fmean(hopeless) < 7) == (True, True)
    assert fmean(counts[2] for counts in spent) > 30


def test_a_winner_is_measured_again_on_fresh_seeds_and_only_those_judge_the_next_race():
    score = noisy(0.3)
    race, paid = raced(score, 1)
    fresh, form = [cell for _, cell in paid[-FRESH_CELLS:]], race.next_state()
    assert race.leader == 1
    assert min(fresh) >= MOST_CELLS
    assert (form.start, form.scores) == (fresh[0], [score(1, cell) for cell in fresh])


def test_a_leader_that_was_only_lucky_loses_on_the_fresh_seeds():
    def lucky(arm, cell):
        return noisy(0.1 if cell < MOST_CELLS else -0.15)(arm, cell)

    race, paid = raced(lucky, 1)
    assert any(cell >= MOST_CELLS for _, cell in paid)
    assert race.leader == 0


def test_luck_that_both_sides_share_cancels():
    wins = [
        sum(raced(noisy(0.03, -0.01, seed=s, **luck), 2)[0].leader == 1 for s in range(30))
        for luck in ({"own": 0.01, "shared": 0.2}, {"own": 0.2})
    ]
    assert wins[0] >= 28 > 22 > wins[1]


def test_difficulty_is_learned_from_candidates_too():
    truth = 0.15 * (-1) ** np.arange(TASKS)

    def hard_and_easy(seed):
        return lambda arm, cell: noisy(0, 0, 0, seed=seed)(arm, cell) + truth[cell % TASKS]

    first = form = initial_state([hard_and_easy(0)(0, c) for c in range(TASKS + REPEATS)], TASKS, 1)
    for seed in range(1, 13):
        form = raced(hard_and_easy(seed), 3, form)[0].next_state()
    before, after = (np.abs(difficulties(f) - truth).mean() for f in (first, form))
    assert after < 0.6 * before


def test_a_score_from_few_rollouts_is_shrunk():
    race, _ = raced(noisy(-0.15, 0, 0), 3)
    raw = fmean(race.differences(1))
    assert raw < race.gain(1).mean < 0
    assert race.mean_score(1).variance > 0


def test_a_child_of_a_weak_parent_costs_little_unless_it_is_exceptional():
    assert len(raced(noisy(-0.15, -0.15, -0.15), 3, parent=(-0.15, 0.001))[1]) == 16
    assert raced(noisy(0.35, -0.15, -0.15), 3, parent=(-0.15, 0.001))[0].leader == 1


def steady(*fixed):
    return lambda arm, cell: float(cell % TASKS < 10 or cell % TASKS in ((), *fixed)[arm])


@pytest.mark.parametrize("task", [10, 17, 29])
def test_a_steady_harness_is_judged_exactly_in_one_pass_and_a_rare_fix_is_found(task):
    race, paid = raced(steady((), (task,)), 2)
    assert (race.leader, race.gain(1), race.gain(2)) == (2, (0, 0), pytest.approx((1 / TASKS, 0)))
    assert rollouts(paid) == {1: TASKS, 2: TASKS + 8}
    form, domains = race.next_state(), ["easy"] * 10 + ["hard"] * 20
    assert (form.steady, form.score) == (True, pytest.approx(11 / TASKS))
    assert domain_scores(form, form.score, race.seen(2), domains) == {"easy": 1, "hard": 0.05}


def test_a_harness_stops_being_steady_once_a_winner_depends_on_the_seed():
    race, _ = raced(lambda arm, cell: float(arm and Random(cell).random() < 0.6), 1)
    assert (race.leader, race.next_state().steady) == (1, False)
    assert race.next_state().level.variance > 0.001  # its one pass is no longer taken as exact


def test_edits_that_change_nothing_are_soon_dropped_and_do_not_make_luck_look_small():
    def tie(arm, cell):
        return noisy()(0, cell)

    first, paid = raced(tie, 3)
    assert max(rollouts(paid).values()) <= TASKS + 16
    assert (first.leader, first.gain(1).mean) == (0, 0)
    assert raced(tie, 3, first.next_state())[0].next_state().own_luck.mean > 0.01


def test_the_scorers_scale_changes_nothing():
    score = noisy(0.04, -0.02, 0.02)
    assert raced(score, 3)[1] == raced(lambda *at: 200 * score(*at) - 100, 3, span=200)[1]


def test_rollouts_are_dearer_when_the_budget_ends_before_the_rounds():
    spent = [
        sum(len(raced(noisy(0, 0, seed=s), 2, allowed=n)[1]) for s in range(20))
        for n in (0, 90, 150, 10_000)
    ]
    assert spent == sorted(set(spent))


@given(
    tasks=st.sampled_from([1, 5, 30, 240]),
    batch=st.sampled_from([1, 16, 300]),
    gains=st.lists(st.sampled_from([-0.2, 0, 0.01, 0.3]), min_size=1, max_size=4),
    own=st.sampled_from([0, 0.16]),
    allowed=st.sampled_from([0, 10_000]),
)
def test_any_race_ends_pays_for_nothing_twice_and_keeps_its_pairs(
    tasks, batch, gains, own, allowed
):
    race, paid = raced(
        noisy(*gains, own=own), len(gains), tasks=tasks, batch=batch, allowed=allowed
    )
    assert len(set(paid)) == len(paid)
    incumbents = {*range(tasks + REPEATS), *(cell for arm, cell in paid if not arm)}
    assert {cell for _, cell in paid if cell < MOST_CELLS} <= incumbents
    assert all(
        0 < rollouts(paid)[arm] <= MOST_CELLS + FRESH_CELLS for arm in range(1, len(gains) + 1)
    )
    assert np.isfinite(race.next_state().score)


def close_race(allowed):
    state = initial_state([noisy()(0, cell) for cell in range(TASKS + REPEATS)], TASKS, 1)
    return Race(state, [Belief(0, 0)] * 2, RaceSettings(0.01, 16, allowed), Random(0))


@pytest.mark.parametrize(("allowed", "window"), [(0, 16), (256, 32), (10_000, 48)])
def test_a_window_stays_outstanding_and_is_read_in_the_order_of_submission(allowed, window):
    submitted, read, outstanding = [], [], []

    def submit(pulls):
        submitted.extend(pulls)
        return lambda: [noisy(0.02, 0.03)(*pull) for pull in pulls]

    for step in close_race(allowed).run(submit):
        outstanding.append(len(submitted) - len(read))
        read += step
    assert read == submitted
    assert window <= max(outstanding) <= window + 1  # a step does not split a pair
    assert min(outstanding[:3]) > window - 4


def test_after_a_refusal_the_outstanding_scores_are_read_and_nothing_more_is_asked_for():
    asked, read = [], []

    def submit(pulls):
        asked.append(pulls)
        if len(asked) == 3:
            raise CapReached("rollouts")
        return lambda: [0.5] * len(pulls)

    with pytest.raises(CapReached):
        read.extend(close_race(0).run(submit))
    assert (len(asked), read) == (3, asked[:2])
