import pytest

from sgpo.harness.code.structure import skeleton
from tests.support.toy import SOLVER


def test_it_finds_the_number_on_optimisation_tasks(toy):
    summary = toy.solving(kind="tune", rollouts=20, tasks=1).one_edit().run()
    assert (summary["verdict"], summary["spent"]["tokens"]) == ("confirmed", 0)
    assert summary["test"]["incumbent"] > 0.85
    assert toy.rollouts("optimisation") <= 4 + 20 + 1
    tuned = toy.files(summary["incumbent"])["solve.py"]
    assert skeleton("a.py", tuned) == skeleton("a.py", SOLVER)


def test_the_cap_on_optimisation_rollouts_holds_and_leaves_room_for_the_release(toy):
    toy.solving(kind="tune", rollouts=8, tasks=1).one_edit()
    summary = toy.set(search={"rounds": 9}, budget={"optimisation_rollouts": 15}).run()
    assert toy.rollouts("optimisation") <= 15
    assert (summary["stopped_by"], summary["verdict"]) == ("optimisation_rollouts", "confirmed")


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ("print(input())\n", {}, "There is no number to tune in solve.py"),
        ("A = 1  # sgpo:tune 5\n", {}, "solve.py, line 1: sgpo:tune needs the lowest"),
        (SOLVER, {"rollouts": 5}, "Set proposer.rollouts to 6 or more"),
        (SOLVER, {"operations": {"fix": "tune"}}, "The tune proposer cannot write fix"),
        (SOLVER, {"operations": {"polish": "tune"}}, "polish is no operation"),
        (SOLVER, {"operations": {"fix": "agent"}}, "The agent proposer needs a model"),
    ],
)
def test_what_cannot_be_tuned_is_refused_before_anything_runs(toy, source, settings, message):
    toy.solving(kind="tune", **settings).write("harness/solve.py", source)
    outcome = toy.attempt()
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err
