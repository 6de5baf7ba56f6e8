import json

import pytest

from sgpo.evaluation.scorers.assertions import complaint_about
from sgpo.evaluation.scorers.choose import scorer_identity
from sgpo.store.records import Rollout, Score
from sgpo.tasks.assertions import read_assertions

SCHEMA = {"type": "object", "required": ["id"]}


@pytest.mark.parametrize(
    ("cell", "good", "bad", "complaint"),
    [
        ("equals: Yes", " Yes\n", "yes", "must be exactly 'Yes'"),
        ([{"type": "equals", "value": {"a": 1}}], '{ "a":1 }', '{"a": 2}', "must be the JSON"),
        ("contains: bill", "billing", "Billing", "must contain 'bill'"),
        ([{"icontains": "É"}], "e\u0301", "e", "in any case"),
        ("not-icontains: sorry", "No.", "Sorry!", "must not contain 'sorry'"),
        ("contains-any: a1, b2", "b2", "c3", "'a1' or 'b2'"),
        ('[{"type": "contains-all", "value": ["a", 7]}]', "a 7", "a", "must contain '7'."),
        ("starts-with: Dear", "Dear Sam", "Oh Dear", "must start with"),
        (r"regex: ^(?<code>\d+)$", "42", "x42", "must match"),
        ("is-json", "[1]", "NaN", "must be JSON and nothing else"),
        ({"type": "contains-json", "value": SCHEMA}, 'See {"id": 1}', "See {}", "'id' is a required"),
    ],
)  # fmt: skip
def test_an_assertion_passes_one_output_and_says_what_another_lacks(cell, good, bad, complaint):
    (assertion,) = read_assertions(cell)
    assert complaint_about(good, assertion) == ""
    assert complaint in complaint_about(bad, assertion)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("contain: x", "'contain' is no type"),
        ("javascript: true", "'javascript' is no type"),
        ("regex: (", "no regular expression"),
        ("contains: a\nbe kind", "'be kind' is no assertion"),
        ('[{"type": "contains"', "not valid JSON"),
        ({"type": "contains", "value": "x", "wieght": 2}, "unknown key 'wieght'"),
        ({"type": "contains", "value": "x", "weight": 0}, "no assertion has a weight"),
        ({"type": "is-json", "value": {"$ref": "other.json"}}, "refers to another file"),
    ],
)
def test_a_malformed_assertion_is_refused(cell, message):
    with pytest.raises(ValueError, match=message):
        read_assertions(cell)


def echoing(toy, rows):
    toy.write("harness/app.sh", "cat")
    toy.tasks({"id": name, **row} for name, row in rows.items())
    return toy.set(tasks={"single": True})


def scores_of(toy):
    outcome = toy.sgpo("eval")
    assert outcome.status == 0, outcome.err
    tasks = {rollout.key: rollout.task for rollout in toy.stored(Rollout)}
    return {tasks[score.rollout]: score for score in toy.stored(Score)}


def test_each_task_of_a_mixed_file_is_scored_by_what_it_has(toy, provider):
    either = {"type": "assert-set", "threshold": 0.5, "assert": ["contains: s", "contains: z"]}
    heavy = {"type": "contains", "value": "z", "weight": 3}
    rows = {
        "target": {"input": "t", "target": "t", "rubric": "Unused beside a target."},
        "both": {"input": "b", "target": "b", "assertions": "contains: z"},
        "weighted": {"input": "w", "assertions": ["contains: w", heavy]},
        "set": {"input": "s", "target": "", "assertions": [either]},
        "rubric": {"input": "r", "Rubric": "Be kind."},
    }
    asked = []
    provider.answer = lambda r: asked.append(json.dumps(r)) or '{"feedback": "Curt.", "score": 0.2}'
    scores = scores_of(echoing(toy, rows).set(models={"judge": provider.model()}))
    values = {name: score.value for name, score in scores.items()}
    assert values == {"target": 1, "both": 0.5, "weighted": 0.25, "set": 1, "rubric": 0.2}
    assert scores["both"].feedback == "The answer must contain 'z'."
    assert scores["rubric"].feedback == "By the rubric 'Be kind.': Curt."
    assert len(asked) == 1 and "<rubric>Be kind.</rubric>" in asked[0]


def test_a_command_keeps_a_column_of_its_own_and_meets_no_task_without_a_target(toy):
    rows = {
        "own": {"input": "a", "target": "a", "assertions": [{"type": "python", "value": "f()"}]},
        "ours": {"input": "b", "assertions": "contains: b"},
    }
    echoing(toy, rows).scoring('print(len(case["task"]["target"]) / 2)')
    assert {name: score.value for name, score in scores_of(toy).items()} == {"own": 0.5, "ours": 1}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({}, "Nothing can score 1 task (odd)"),
        ({"rubric": "Be kind."}, "A judge is needed for the rubrics of 1 task (odd)"),
        ({"assertions": "contain: b"}, "Task odd cannot be scored: 'contain' is no type"),
    ],
)
def test_a_task_that_cannot_be_scored_is_named_before_any_rollout(toy, row, message):
    echoing(
        toy, {"fine": {"input": "a", "assertions": "contains: a"}, "odd": {"input": "b", **row}}
    )
    outcome = toy.sgpo("eval")
    assert (outcome.status, toy.stored(Rollout)) == (2, [])
    assert message in outcome.err


def test_a_note_is_no_assertion_and_check_says_so(toy):
    rows = [{"input": f"q{n}", "target": "a", "assertions": "Be kind"} for n in range(24)]
    toy.tasks(rows)
    assert "does not check the assertions of #" in toy.sgpo("check", "--offline").out


def test_the_judge_is_part_of_a_scores_identity_only_if_a_task_needs_it(sim):
    def identities(**cells):
        sim.tasks([{"input": "a", **cells}, {"input": "b", "target": "b"}])
        for name in ("openai/one", "openai/two"):
            with sim.set(tasks={"single": True}, models={"judge": {"name": name}}).project() as p:
                yield scorer_identity(p)

    assert len(set(identities(assertions="contains: a"))) == 1
    assert len(set(identities(rubric="Be kind."))) == 2
