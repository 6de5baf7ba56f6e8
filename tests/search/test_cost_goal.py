import pytest

from sgpo.common.significance import groups_for_margin, no_worse_test
from sgpo.errors import InputError
from tests.support.evaluator import Play
from tests.support.in_memory import MAIN


def trimming(sim, play, test_tasks=70, **search):
    """Each edit adds a line, and `play` gets their number."""
    sizes = {"optimisation": 6, "validation": 20, "test": test_tasks}
    sim.tasks({"input": f"{split}{n}", "target": "yes", "split": split} for split, size in sizes.items() for n in range(size))  # fmt: skip
    sim.harness = lambda prompts, task, seed: play(prompts[MAIN].count("edit"), task)
    settings = {"goal": "cost", "rounds": 1, "proposals": 1, "archive": "none", **search}
    return sim.appending("edit {seed}").set(search=settings, budget={"tokens": 10**9})


def cheaper(edits, task):
    return Play(1, tokens=70 if edits else 996)


@pytest.mark.parametrize("admission", ["race", "full"])
def test_a_cheaper_version_at_the_same_score_is_confirmed(sim, admission):
    summary = trimming(sim, cheaper, admission=admission).run()
    assert (summary["verdict"], summary["goal"]) == ("confirmed", "cost")
    cost = summary["test"]["cost"]
    assert (cost["unit"], cost["incumbent"] / cost["baseline"]) == ("usd", pytest.approx(70 / 996))
    assert "cheaper, and no worse" in sim.sgpo("show").out


def test_small_losses_do_not_add_up_beyond_the_margin(sim):
    summary = trimming(sim, lambda n, _: Play(0.9 - 0.02 * n, tokens=1_000 - 100 * n), rounds=6).run()  # fmt: skip
    assert len(summary["edits"]) == 2
    assert "may lose more than release.max_loss" in summary["candidates"][-1]["reason"]


def test_a_loss_that_only_the_test_split_shows_is_not_confirmed(sim):
    def play(edits, task):
        return Play(not (edits and task in ("test1", "test2")), tokens=70 if edits else 996)

    assert trimming(sim, play).run()["verdict"] == "unconfirmed"
    assert "does not rule out a loss of 0.05" in " ".join(sim.sgpo("show").out.split())


def test_a_saving_that_only_validation_shows_is_not_confirmed(sim):
    summary = trimming(sim, lambda n, task: cheaper(n and "test" not in task, task)).run()
    assert (summary["verdict"], summary["test"]["p_value"] < 0.04) == ("unconfirmed", True)


def test_a_test_split_too_small_for_the_margin_is_named_and_spends_no_look(sim):
    summary = trimming(sim, cheaper, test_tasks=30).run()
    assert (summary["verdict"], summary["test"], summary["release"]["looks"]) == ("unconfirmed", None, 0)  # fmt: skip
    assert "30 test groups cannot show a loss below 5%" in summary["warnings"][0]
    assert sim.set(release={"max_loss": 0.11}).run(rounds=0)["verdict"] == "confirmed"


def test_a_harness_that_calls_no_model_has_nothing_to_save(sim):
    with pytest.raises(InputError, match="nothing to save"):
        trimming(sim, lambda *_: Play(1)).run()


@pytest.mark.parametrize("margin", [0.02, 0.05, 0.2])
def test_ties_show_the_margin_from_the_binomial_count_on(margin):
    needed = groups_for_margin(margin, 0.04)
    p_values = [no_worse_test([[0]] * n, 0.04, 1, margin).p_value for n in (needed * 9 // 10, needed * 11 // 10)]  # fmt: skip
    assert p_values[0] > 0.04 >= p_values[1]


@pytest.mark.parametrize("admission", ["race", "full"])
@pytest.mark.parametrize(("bound", "verdict"), [(0.25, "unchanged"), (0.5, "confirmed")])
def test_a_gain_may_cost_only_so_much_more(sim, admission, bound, verdict):
    trimming(sim, lambda n, _: Play(n, tokens=100 + 40 * n), goal="quality", admission=admission)
    summary = sim.set(release={"max_cost_increase": bound}).run()
    assert summary["verdict"] == verdict
    assert ("costs 40% more" in summary["candidates"][0]["reason"]) == (verdict == "unchanged")


def test_a_gain_that_costs_too_much_on_the_test_split_is_not_confirmed(sim):
    trimming(sim, lambda n, task: Play(n, tokens=100 + 40 * n * ("test" in task)), goal="quality")
    assert sim.set(release={"max_cost_increase": 0.25}).run()["verdict"] == "unconfirmed"
    assert "costs more than" in " ".join(sim.sgpo("show").out.split())
