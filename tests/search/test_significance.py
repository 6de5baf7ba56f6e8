import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgpo.common.significance import confidence, sign_flip_test, tasks_needed


def singles(differences):
    return [[difference] for difference in differences]


@pytest.mark.parametrize(
    ("differences", "p_value"),
    [([1] * 5, 1 / 32), ([1] * 3 + [0] * 7, 1 / 8), ([1] * 7 + [-1], 9 / 256), ([0] * 6, 1)],
)
def test_pass_fail_results_get_the_exact_sign_test(differences, p_value):
    assert sign_flip_test(singles(differences), 0.05, 1).p_value == pytest.approx(p_value)


def test_the_group_is_the_unit():
    assert sign_flip_test([[1] * 15, [1] * 15], 0.05, 1) == (1, (-1, 1), 0.25)


@given(
    st.lists(
        st.lists(st.sampled_from([-1, -0.3, 0, 0.1, 0.2, 0.5, 1, 1]), min_size=1, max_size=3),
        min_size=1,
        max_size=20,
    )
)
def test_the_interval_agrees_with_the_test(groups):
    gain, (low, high), p_value = sign_flip_test(groups, 0.05, 1)
    assert (low > 0) == (p_value <= 0.05)
    assert low - 1e-9 <= gain <= high + 1e-9


def test_noise_is_rarely_confirmed_and_intervals_hold_the_truth():
    rng = np.random.default_rng(1)
    results = [sign_flip_test(singles(rng.normal(size=10)), 0.05, 10) for _ in range(2_000)]
    assert 0.035 < np.mean([result.p_value <= 0.05 for result in results]) < 0.065
    held = np.mean([low < 0 < high for _, (low, high), _ in results])
    assert held == pytest.approx(confidence(0.05), abs=0.015)


def test_tasks_needed_follows_the_usual_power_formula():
    assert tasks_needed(30, 0.5085, 0.05, 0.05) == 640
    assert tasks_needed(30, 0.5085, 0, 0.05) is None
