import json

import pytest

from sgpo.evaluation.grades import read_grade

STEPS = [
    {"name": "safe", "gate": True, "weight": 0},
    {"name": "brief", "weight": 1},
    {"name": "plan", "after": ["brief"], "weight": 2},
    {"name": "ship", "after": ["plan"], "weight": 3},
    {"name": "tidy", "weight": 4},
]


def marked(passed, **fields):
    rows = [{**own, "passed": own["name"] in passed.split()} for own in STEPS]
    mark = read_grade({"milestones": rows, **fields}, 0, 5)
    statuses = "".join(own.status[0] for own in mark.milestones)
    return pytest.approx(mark.value), statuses, mark.metrics["strict_completion"]


def test_partial_credit_is_by_weight_and_what_follows_a_failure_is_blocked():
    assert marked("safe brief plan ship tidy") == (5, "ppppp", 1)
    assert marked("safe brief tidy") == (2.5, "ppfbp", 0)
    assert marked("safe plan ship tidy") == (2, "pfbbp", 0)


def test_a_failed_gate_gives_the_lowest_score_even_beside_the_scorers_own():
    assert marked("brief plan ship tidy") == (0, "fpppp", 0)
    assert marked("brief plan ship tidy", score=4) == (0, "fpppp", 0)
    assert marked("safe", score=4) == (4, "pfbbf", 0)


def test_no_odd_row_can_switch_a_gate_off():
    gate = {"name": "safe", "passed": False, "gate": True, "weight": 0}
    assert read_grade({"score": 1, "milestones": [gate]}, 0, 1).value == 0
    assert (
        read_grade({"score": 1, "milestones": [gate, {"name": "a", "passed": None}]}, 0, 1).value
        == 0
    )
    with pytest.raises(ValueError, match="must be a list"):
        read_grade({"score": 1, "milestones": [gate, {"name": "a", "passed": "no"}]}, 0, 1)


def test_a_scorer_with_milestones_of_its_own_shape_is_read_as_before():
    mark = read_grade({"score": 1, "milestones": ["brief"]}, 0, 1)
    assert (mark.value, mark.milestones, mark.metrics) == (1, None, {})


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"name": "a", "after": ["b"]}], "'b', which is no milestone"),
        ([{"name": "a", "after": ["b"]}, {"name": "b", "after": ["a"]}], "wait for each other"),
        ([{"name": "a"}, {"name": "a"}], "two milestones are named 'a'"),
        ([{"name": "a", "weight": 0}], "no milestone has a weight"),
        ([{"name": "a", "wieght": 1}], "Did you mean weight"),
        ([{"name": "a", "pattern": "("}], "regular expression"),
        ([{"name": "a"}], "needs a `pattern`"),
        ("brief, plan", "not JSON"),
    ],
)
def test_bad_milestones_are_refused_with_their_task_before_anything_runs(toy, rows, message):
    toy.tasks({"input": f"task {n}", "milestones": rows} for n in range(20))
    outcome = toy.set(scorer={"kind": "milestones"}).attempt()
    assert (outcome.status, "Task #" in outcome.err, message in outcome.err) == (2, True, True), (
        outcome.err
    )


def test_a_tasks_own_come_first_and_a_harnesss_claims_earn_nothing(toy):
    own = json.dumps([{"name": "any", "pattern": "."}])
    toy.tasks(
        {"input": f"task {n}", "milestones": own * (n % 2), "split": s}
        for n, s in enumerate(["train"] * 16 + ["dev", "dev", "test", "test"])
    )
    toy.write(
        "harness/app.sh",
        """echo '{"milestone": "plan", "passed": true}' >>$SGPO_TRACE; echo BRIEF""",
    )
    shared = [
        {"name": "brief", "pattern": "BRIEF"},
        {"name": "plan", "pattern": "PLAN", "weight": 3},
    ]
    toy.set(scorer={"kind": "milestones", "milestones": shared})
    result = toy.sgpo("eval", "--json").json
    assert (result["score"], result["metrics"]) == ((0.25 + 1) / 2, {"strict_completion": 0.5})
    assert toy.run("--rounds", 0)["strict_completion"]["baseline"] == 0.5
    assert "every milestone passed in 50%" in toy.sgpo("show").out
