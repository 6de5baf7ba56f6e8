import re

import pytest

from sgpo.errors import InputError
from sgpo.search.costs import estimate_fixed
from sgpo.search.sizes import fit_sizes
from sgpo.store.progress import progress_of
from sgpo.store.records import Cost, Rollout, Run
from tests.support.provider import Reply


def with_tasks(sim, number, **columns):
    sim.tasks({"input": f"alpha {n}", "target": "yes", **columns} for n in range(number))
    return sim.appending("handle alpha")


@pytest.mark.parametrize("admission", ["race", "full"])
def test_five_thousand_long_tasks_leave_most_of_the_default_budget_to_the_search(sim, admission):
    with_tasks(sim, 5_000).set(search={"admission": admission, "replays": 3}, release={"replays": 3})  # fmt: skip
    with sim.project() as project:
        config, cost = project.config, Cost(tokens=3_000)
        sizes = fit_sizes(config, config.budget, project.splits, cost)
    assert (sizes.test, sizes.replays) == (666, 1)
    assert estimate_fixed(config, cost, sizes).tokens <= 0.35 * config.budget.tokens


def test_a_run_searches_and_tests_on_samples_and_says_so(sim):
    with_tasks(sim, 800).costing(100).set(budget={"tokens": 50_000}, release={"replays": 3})
    summary = sim.run(rounds=1)
    assert (summary["verdict"], summary["test"]["tasks"], sim.rollouts("test")) == ("confirmed", 50, 100)  # fmt: skip
    assert len({r.task for r in sim.stored(Rollout) if r.purpose == "validation"}) == 50
    assert "the budget allowed 50 validation tasks and 50 test tasks" in sim.sgpo("show").out


def test_a_result_that_costs_several_times_the_baseline_gets_a_smaller_test(sim):
    with_tasks(sim, 400).costing(100, once_taught=500).set(budget={"tokens": 100_000})
    summary = sim.set(search={"proposals": 1}).run(rounds=1)
    assert (summary["verdict"], summary["test"]["tasks"]) == ("confirmed", 33)
    assert summary["spent"]["tokens_by_purpose"]["test"] <= 25_000


def test_a_must_pass_task_outside_the_sample_still_runs(sim):
    sim.tasks({"input": f"alpha {n}", "target": "yes", "must_pass": n % 40 == 0} for n in range(800))  # fmt: skip
    sim.appending("handle alpha").set(budget={"rollouts": 400}).run(rounds=1)
    with sim.project() as project:
        vetoes = {task.id for task in project.splits.everything() if task.must_pass}
    assert vetoes <= {r.task for r in sim.stored(Rollout) if r.purpose == "test"}


@pytest.mark.parametrize(("cap", "amount"), [("tokens", 9_000), ("usd", 0.009), ("rollouts", 90)])
def test_a_budget_for_no_round_is_refused_after_a_few_rollouts_with_one_that_works(sim, cap, amount):  # fmt: skip
    with_tasks(sim, 400).costing(100).set(budget={cap: amount})
    with pytest.raises(InputError, match=f"covers no round.*Raise budget.{cap}") as refusal:
        sim.run()
    assert len(sim.stored(Rollout)) == 4
    needed = float(re.search(r"need about ([\d,.]+)", str(refusal.value))[1].replace(",", ""))
    assert sim.set(budget={cap: type(amount)(needed)}).run()["verdict"] == "confirmed"


def test_a_run_of_no_rounds_is_not_refused(sim):
    summary = with_tasks(sim, 400).costing(100).set(budget={"tokens": 9_000}).run(rounds=0)
    assert (summary["status"], summary["validation"]["baseline"]) == ("finished", 0)


def test_eval_at_a_cap_prints_its_partial_score_and_its_cost(toy, provider):
    toy.calling(provider, max_tokens=10).set(budget={"rollouts": 3})
    provider.answer = lambda request: Reply("yes")
    outcome = toy.sgpo("eval")
    assert (outcome.status, "Raise budget.rollouts" in outcome.err) == (1, True)
    assert "scores 1.000 on 3 validation tasks so far" in outcome.out
    assert "45 tokens" in outcome.out


def test_progress_leaves_out_what_a_call_in_flight_has_reserved(toy, provider):
    def answer(request):
        with toy.project() as project:
            (run,) = project.database.find(Run)
            shown.append(progress_of(project.database, run).tokens)
        return Reply("no")

    shown = []
    toy.calling(provider).one_edit().set(sandbox={"concurrency": 1})
    provider.answer = answer
    toy.run("--rounds", 0)
    assert shown == [0, 15]
