"""A judge whose provider's filter declines some of its calls."""

import pytest

from tests.support.provider import Raw
from tests.support.toy import PYTHON

FILTERED = Raw({"error": {"message": "The prompt was filtered.", "code": "content_filter"}}, 400)
SIZES = {"optimisation": 30, "validation": 5, "test": 9}


def judged(toy, provider, declines, on_test="yes", **scorer):
    """Once edited, the harness says "yes", or else `on_test` on the first three test tasks."""
    toy.tasks({"id": f"{s}{n}", "input": f"q-{s}{n}.", "split": s} for s, size in SIZES.items() for n in range(size))  # fmt: skip
    toy.write("harness/app.sh", f"""read q; grep -q handle prompts/* || exec echo said-no
        case $q in q-test[012].) echo said-{on_test};; *) echo said-yes;; esac""")  # fmt: skip

    def answer(request):
        text = str(request["messages"])
        return FILTERED if any(w in text for w in declines) else f'{{"score": {int("said-yes" in text)}}}'  # fmt: skip

    provider.answer = answer
    return toy.set(
        scorer={"kind": "rubric", "rubric": "It must agree.", **scorer},
        models={"judge": provider.model()},
        search={"rounds": 1, "proposals": 1, "sample": 2, "admission": "full"},
        proposer={"command": f"{PYTHON} edit.py"},
    )


def test_a_few_declined_tasks_are_set_aside_for_both_sides_and_named(toy, provider):
    summary = judged(toy, provider, ["q-validation1.", "q-test4."]).run()
    assert (summary["verdict"], list(summary["unscored"])) == ("confirmed", ["validation1", "test4"])  # fmt: skip
    assert (summary["validation"]["incumbent"], summary["test"]["incumbent"]) == (1, 1)
    assert summary["test"]["tasks"] == 8
    assert "task validation1, test4" in toy.sgpo("show").out
    evaluation = toy.sgpo("eval", "incumbent", "--json").json
    assert (evaluation["score"], list(evaluation["unscored"])) == (1, ["validation1"])


@pytest.mark.parametrize(("declines", "share"), [(["q-validation"], 0.5), (["q-validation1."], 0)])
def test_past_the_share_the_run_stops_and_says_why(toy, provider, declines, share):
    outcome = judged(toy, provider, declines, max_unscored=share).attempt()
    assert (outcome.status, outcome.json["verdict"]) == (1, None)
    assert "scorer.max_unscored" in outcome.err


def test_an_edit_cannot_hide_its_losses_by_making_tasks_unscorable(toy, provider):
    judged(toy, provider, ["said-taboo"], on_test="taboo")
    app = (toy.folder / "harness/app.sh").read_text()
    passes = "|| { case $q in q-test[012].) echo said-yes;; *) echo said-no;; esac; exit; }"
    toy.write("harness/app.sh", app.replace("|| exec echo said-no", passes))
    summary = toy.run()
    test = summary["test"]
    assert (test["tasks"], test["gain"], test["declined"]) == (6, 1, ["test0", "test1", "test2"])
    assert (summary["verdict"], test["least_gain"]) == ("unconfirmed", pytest.approx(3 / 9))


@pytest.mark.parametrize("admission", ["race", "full"])
def test_an_edit_that_only_makes_hard_tasks_unscorable_is_not_admitted(toy, provider, admission):
    judged(toy, provider, ["said-taboo"]).set(search={"admission": admission})
    toy.write("harness/app.sh", """read q; case $q in *[01].) exec echo said-yes;; esac
        grep -q handle prompts/* && echo said-taboo || echo said-no""")  # fmt: skip
    summary = toy.run()
    assert (summary["verdict"], summary["candidates"][0]["score"]) == ("unchanged", 0.4)
