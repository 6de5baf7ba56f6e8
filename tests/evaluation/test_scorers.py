import pytest

from sgpo.evaluation.scorers import choose
from sgpo.store.records import Rollout, Score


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


@pytest.mark.parametrize("command", [["eval"], ["run", "--no-prefect"], ["check"]])
@pytest.mark.parametrize(
    ("kind", "usual", "odd", "said"),
    [
        ("contains", "60", ["60", "60%"], ['"any"', '"all"', "scorer.list_target"]),
        ("number", "60", "3:30", ["cannot be read as one number"]),
        ("tools", [{"name": "a"}], [{"name": "a", "argument": {}}], ["'argument'"]),
    ],
)
def test_one_unusable_target_is_refused_before_any_call(
    toy, provider, command, kind, usual, odd, said
):
    toy.tasks({"input": f"alpha {n}", "target": odd if n == 20 else usual} for n in range(32))
    outcome = toy.calling(provider).set(scorer={"kind": kind}).sgpo(*command)
    printed = " ".join((outcome.out + outcome.err).split())
    assert outcome.status != 0 and provider.requests == []
    assert all(words in printed for words in ["task #21", *said])


def test_a_changed_rule_scores_the_stored_rollouts_again(toy, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(choose, "RULE_VERSIONS", {})
        assert toy.sgpo("eval").status == 0
    rollouts = toy.stored(Rollout)
    assert toy.sgpo("eval").status == 0
    assert (toy.stored(Rollout), len(toy.stored(Score))) == (rollouts, 2 * len(rollouts))


def identity(toy):
    with toy.project() as project:
        return choose.scorer_identity(project)


def test_a_rule_that_did_not_change_keeps_its_identity(toy):
    assert identity(toy.set(scorer={"kind": "json"})) == "edc114c9b61c3c3aab878183db3d5ee2"


@pytest.mark.parametrize(
    ("kind", "same", "other"), [("label", "**1200**", "other"), ("number", "7", "3,5")]
)
def test_a_target_that_changes_how_others_are_read_changes_the_identity(toy, kind, same, other):
    identities = []
    for last in ("1200", same, other):
        toy.tasks({"input": f"q {n}", "target": "1200" if n else last} for n in range(32))
        identities.append(identity(toy.set(scorer={"kind": kind})))
    assert identities[0] == identities[1] != identities[2]
