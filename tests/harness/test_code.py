import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgpo.harness.code.numbers import tunable_numbers, with_positions
from sgpo.harness.code.structure import depth, skeleton

AWKWARD = """\
A = [-1.5, 2, 1e-3]  # sgpo:tune -4 4
b = A[0] - 0.5 ** 2.0 * -3.0  # sgpo:tune -1 1
text = "0.25 # sgpo:tune 0 1"
def f(x=1_000): return -0.0  # sgpo:tune 0.001 5000
"""


@pytest.mark.parametrize(
    ("path", "source", "values"),
    [
        ("a.py", "A = 1.0\nb = f(2, -0.5)  # sgpo:tune -9 9\n", [2, -0.5]),
        ("a.py", "SIZE = 8\nRATE: float = 0.1\nx = 0.7\n", [8, 0.1]),
        ("a.py", "x = y[1] * 0.7  # 0.9\nz = '0.8'\n", [0.7]),
        ("a.py", "A = 1.5\n# sgpo:keep\nLIMIT = 9\n# sgpo:end\n", [1.5]),
        ("a.js", "const RATE = 0.1;\nlet v2 = 3; // sgpo:tune 1 9\n", [3]),
    ],
)
def test_marked_numbers_come_before_named_ones_and_those_before_fractions(path, source, values):
    assert [knob.value for knob in tunable_numbers(path, source)] == values


@given(st.lists(st.floats(0, 1), min_size=20, max_size=20))
def test_any_setting_parses_stays_in_range_and_changes_nothing_but_numbers(positions):
    knobs = tunable_numbers("a.py", AWKWARD)
    tuned = with_positions(AWKWARD, knobs, positions[: len(knobs)])
    ast.parse(tuned)
    assert skeleton("a.py", tuned) == skeleton("a.py", AWKWARD)
    assert '"0.25 # sgpo:tune 0 1"' in tuned
    for knob, position in zip(knobs, positions, strict=False):
        assert knob.low <= float(knob.text_at(position)) <= knob.high


def test_a_whole_number_stays_whole_and_a_wide_range_is_searched_by_ratios():
    steps, rate = tunable_numbers("a.py", "N = 3  # sgpo:tune 1 9\nR = 0.1  # sgpo:tune 0.0001 1\n")
    assert (steps.text_at(0.52), rate.text_at(0.5), rate.position) == (
        "5",
        "0.01",
        pytest.approx(0.75),
    )


@pytest.mark.parametrize(
    ("path", "before", "after", "tuning"),
    [
        ("a.py", "x = f(1, 2.0)", "x = f(-7,\n 3e5)  # better", True),
        ("a.py", "x = y - 1", "x = y + 1", False),
        ("a.py", "x = True", "x = False", False),
        ("a.py", "x = '1'", "x = '2'", False),
        ("a.js", "x = f(1);", "x = f(-2.5); // better", True),
        ("a.js", "x = y - 1;", "x = y + 1;", False),
    ],
)
def test_an_edit_is_tuning_when_only_numbers_change(path, before, after, tuning):
    assert (skeleton(path, before) == skeleton(path, after)) == tuning


def test_depth_counts_blocks_and_an_elif_is_no_deeper_than_its_if():
    chain = "def f():\n if a: pass\n elif b: pass\n elif c:\n  for x in y: pass\n"
    assert [depth("a.py", "x = 1"), depth("a.py", chain)] == [0, 3]
    assert depth("a.js", "function f() { if (a) { s = '{{{'; } }") == 2
