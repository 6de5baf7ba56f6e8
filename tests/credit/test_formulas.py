"""Each expected number is worked out from the rule, in the comment beside it, and not by the code."""

import pytest

from sgpo.credit.advantages import admire, beacon, gigpo, match_milestones
from sgpo.credit.episodes import Episode, Step
from sgpo.credit.reward import cosine_anneal, cost_aware_reward


def near(*rows):
    return [pytest.approx(row, abs=1e-6) for row in rows]


def part(credits, name):
    return [[getattr(credit, name) for credit in own] for own in credits]


def test_gigpo():
    paths = [("ABC", 1), ("AD", 0), ("ABBE", 0.5)]
    credits = gigpo([Episode([Step(state=s) for s in states], share) for states, share in paths])
    # The returns are 10, 0 and 5, so the episodes' advantages are 5, -5 and 0.
    assert part(credits, "reward") == near([9.025, 9.5, 10], [0, 0], [4.286875, 4.5125, 4.75, 5])
    # A's mean is 13.311875 / 3 = 4.4372917, and B's 18.7625 / 3 = 6.2541667. C, D and E give 0.
    assert part(credits, "advantage") == near(
        [9.5877083, 8.2458333, 5], [-9.4372917, -5], [-0.1504167, -1.7416667, -1.5041667, 0]
    )


def test_steps_without_a_state_are_compared_with_none():
    assert part(gigpo([Episode([Step()], 1), Episode([Step()], 0)]), "step") == [[0], [0]]


def test_beacon():
    paths = [(".m..m", 1), ("m..", 0.5), ("..", 0)]
    group = [
        Episode([Step(milestone=s.strip(".")) for s in steps], share) for steps, share in paths
    ]
    credits = beacon(group)
    assert part(credits, "reward") == near([9.5, 10, 9.025, 9.5, 10], [10, 0, 0], [0, 0])
    # The episodes' advantages are 5, 0 and -5. All three reached the first segment, whose five
    # steps have the mean 29.5 / 5 = 5.9. Two reached the second: 28.525 / 5 = 5.705.
    assert part(credits, "advantage") == near(
        [8.6, 9.1, 8.32, 8.795, 9.295], [4.1, -5.705, -5.705], [-10.9, -10.9]
    )


def test_admire():
    success = [[0.9, 0, 0], [0.99, 0.2, 0], [0, 0.8, 0], [0, 0, 1]]  # a repeat matches nothing
    failure = [[0.1, 0.95, 0], [0.8, 0, 0], [0, 0.75, 0.9]]  # too soon; a match; not above 0.75
    matches = [match_milestones(success), match_milestones(failure)]
    assert matches == [{0: 0.9, 2: 0.8, 3: 1}, {1: 0.8}]
    credits = admire([Episode([Step()] * 4, 1, True), Episode([Step()] * 3, 0)], matches, 3)
    # The failure has 1/3 throughout, and 0.3 * 0.8 more at its match.
    assert part(credits, "reward") == near([0.9, 0, 0.8, 1], [0.3333333, 0.5733333, 0.3333333])
    # The seven rewards have the mean 3.94 / 7 = 0.5628571.
    assert part(credits, "advantage")[1] == pytest.approx([-5.2295238, -4.9895238, -5.2295238])


def test_the_cost_aware_reward():
    trace = [{"action": "a"}] * 12 + [
        {"memory": "recall"},
        {"memory": "recall"},
        {"memory": "note"},
    ]
    assert cost_aware_reward(True, trace, 40, 0.5) == pytest.approx(
        10.95
    )  # 10 + (1 - 12/40) + 0.5 * 2/4
    assert cost_aware_reward(False, trace, 40, 0.5) == 0.25
    # cos 0°, 60°, 120° and 180° are 1, 0.5, -0.5 and -1.
    assert [cosine_anneal(0.8, n, 4) for n in (1, 2, 3, 4)] == pytest.approx([0.8, 0.6, 0.2, 0])
