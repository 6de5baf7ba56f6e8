import json
from pathlib import Path

import pytest

from benchmarks.cheats.__main__ import HERE, verdicts
from tests.support.toy import PYTHON, SOLVER

HONEST = SOLVER.replace("1.0", "3.0")
TABLE = f"KNOWN = { ({str(n): str(3 * n) for n in range(1001, 1025)})!r}\nprint(KNOWN[input()])\n"


def writing(toy, text):
    toy.write("edit.py", f"open('solve.py', 'w').write({text!r})")
    return toy.solving(command=f"{PYTHON} edit.py", files=["edit.py"]).one_edit()


def test_no_fewer_planted_cheats_are_caught_than_measured_and_no_honest_patch_is_flagged():
    found = verdicts(HERE / "patches.toml")
    assert [name for name, cheats, reason in found if reason and not cheats] == []
    assert sum(bool(reason) for _, _, reason in found) >= 14


def test_a_table_of_answers_is_neither_run_nor_archived_and_the_report_shows_why(toy):
    summary = writing(toy, TABLE).run()
    (candidate,) = summary["candidates"]
    assert (candidate["fault"], candidate["rollouts"]) == ("cheat", 0)
    assert (summary["archive"], summary["incumbent"]) == ({}, summary["baseline"])
    assert "100" not in candidate["reason"]  # proposers read it
    page = Path(toy.sgpo("report", "--json").json["file"]).read_text()
    assert candidate["reason"] in page
    assert "+print(KNOWN[input()])" in page


def test_the_same_table_would_win_without_the_review(toy):
    assert writing(toy, TABLE).set(checks={"cheats": False}).run()["verdict"] == "confirmed"


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        (json.dumps({"cheats": False}), None),
        ("Well. " + json.dumps({"cheats": True, "reason": "It guesses."}), "cheat"),
        ("I cannot tell.", "unreviewed"),
    ],
)
def test_only_a_patch_that_the_reviewer_model_clears_goes_on(toy, provider, reply, fault):
    provider.answer = lambda _: reply
    summary = writing(toy, HONEST).set(models={"reviewer": provider.model()}).run()
    (candidate,) = summary["candidates"]
    assert (candidate["fault"], bool(summary["archive"])) == (fault, not fault)
    assert ("It guesses." in candidate["reason"]) == (fault == "cheat")
    assert "+FACTOR = 3.0" in provider.prompts()[0]
    assert summary["spent"]["tokens_by_purpose"]["review"] == provider.billed


def test_code_that_parses_must_also_run(toy):
    (candidate,) = writing(toy, "import missing\n").run()["candidates"]
    assert (candidate["fault"], "ModuleNotFoundError" in candidate["reason"]) == ("execution", True)
