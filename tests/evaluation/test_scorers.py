import pytest

from sgpo.config import ScorerConfig
from sgpo.evaluation.matching import MATCHES
from sgpo.store.records import Score
from sgpo.tasks.task import Task


@pytest.mark.parametrize(
    ("kind", "settings", "target", "output", "share"),
    [
        ("exact", {}, "Paris", " paris\n", 1),
        ("exact", {}, "Paris", "Paris, France", 0),
        ("contains", {}, "Paris", "It is PARIS.", 1),
        ("contains", {}, "Paris", "Lyon", 0),
        ("regex", {}, r"^\d+$", "42", 1),
        ("regex", {"pattern": r"Answer: (\w)"}, "B", "Hm. Answer: b", 1),
        ("regex", {"pattern": r"Answer: (\w)"}, "B", "Answer: C", 0),
        ("number", {}, "2 + 3 = 5\n#### 1,200", "It costs $1200.00.", 1),
        ("number", {}, -3, "10-3 is wrong; it is −3", 1),
        ("number", {}, 3, "pages 1-3", 1),
        ("number", {}, 5, "5, no wait, 6", 0),
        ("number", {}, 5, "five", 0),
        ("number", {"tolerance": 0.01}, 0.333, "about .33", 1),
        ("json", {}, {"a": 1, "b": [2]}, 'Sure:\n```json\n{"b": [2], "a": 1}\n```', 1),
        ("json", {}, '{"a": 1, "b": 2}', '{"a": true, "b": 2}', 0.5),
        ("json", {}, [1, 2], "[1, 2", 0),
    ],
)
def test_comparisons(kind, settings, target, output, share):
    given, feedback = MATCHES[kind](ScorerConfig(**settings), Task("1", "", target), output)
    assert (given, bool(feedback)) == (share, share < 1)


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("print('NaN')", "must give a number"),
        ("print('great')", "It printed 'great'"),
        ("pass", "must give a number"),
        ("print(7)", "7 is outside scorer.range"),
        ("import time; time.sleep(60)", "time limit"),
    ],
)
def test_a_broken_scorer_is_an_error_that_names_it_and_the_task(toy, script, problem):
    outcome = toy.scoring(script, timeout_seconds=1 if problem == "time limit" else 60).attempt()
    assert (outcome.status, outcome.json["status"], toy.stored(Score)) == (1, "failed", [])
    assert "score.py` failed on task #" in outcome.err
    assert problem in outcome.err


def test_a_failed_run_goes_on_once_the_scorer_is_corrected(toy):
    assert toy.one_edit().scoring("1 / 0").attempt().status == 1
    toy.scoring("print(int(case['output'] == case['task']['target']))")
    assert toy.sgpo("resume", "--no-prefect", "--json").json["verdict"] == "confirmed"


def test_a_judge_that_gives_no_score_is_an_error_and_not_a_zero(toy, provider):
    outcome = toy.set(scorer={"kind": "rubric"}, models={"agent": provider.model()}).sgpo("eval")
    assert (outcome.status, toy.stored(Score)) == (1, [])
    assert "The judge replied 'ok'" in outcome.err
