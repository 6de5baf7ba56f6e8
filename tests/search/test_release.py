import re

import pytest

from sgpo.config import ReleaseConfig
from sgpo.search.release.looks import ALPHAS, HoldoutBudget, PowerEstimate, holdout_budget
from sgpo.store.records import Look, Rollout
from tests.support.evaluator import Play
from tests.support.in_memory import MAIN


def marks(start, stop):
    return list(map(str, range(start, stop)))


def after(looks, tasks, renews=False):
    level = HoldoutBudget.of(tasks, len(tasks), looks).alpha
    return [*looks, Look.model_construct(run=str(len(looks)), tasks=tasks, level=level, renews=renews)]  # fmt: skip


def test_all_looks_at_one_split_share_five_percent():
    looks = []
    while HoldoutBudget.of(marks(0, 30), 30, looks).alpha:
        looks = after(looks, marks(0, 30))
    assert [look.level for look in looks] == list(ALPHAS)
    assert sum(ALPHAS) == pytest.approx(0.05)


def test_a_split_is_renewed_once_half_of_it_is_unseen_and_going_back_renews_nothing():
    looks = after(after([], marks(0, 30)), marks(0, 30))
    assert HoldoutBudget.of(marks(0, 59), 59, looks).alpha == ALPHAS[2]
    assert HoldoutBudget.of(marks(0, 59), 59, looks).fresh_tasks_needed == 1
    assert HoldoutBudget.of(marks(0, 60), 60, looks).alpha == ALPHAS[0]
    assert HoldoutBudget.of(marks(15, 45), 30, looks).alpha == ALPHAS[0]
    assert HoldoutBudget.of(marks(0, 30), 30, after(looks, marks(0, 60))).alpha is None


def test_a_new_gain_earns_back_what_was_spent_and_no_more():
    looks = after(after(after([], marks(0, 30)), marks(0, 30), True), marks(0, 30), True)
    assert HoldoutBudget.of(marks(0, 30), 30, looks).levels == list(ALPHAS)


@pytest.mark.parametrize(
    ("prospect", "waited", "looks"),
    [
        (PowerEstimate(0.1, 0.05, 30, None), 1, True),
        (PowerEstimate(0.08, 0.05, 30, None), 6, False),
        (PowerEstimate(0.08, 0.05, 30, None), 7, True),
        (PowerEstimate(0.1, 0.3 / 30**0.5, 30, None), 1, False),  # three tasks fixed in thirty
        (PowerEstimate(0.3, 0.05, 30, 0.28), 1, False),
        (PowerEstimate(0.3, 0.05, 30, 0.2), 1, True),
    ],
)
def test_a_look_needs_a_fair_chance_and_progress_or_a_long_wait(prospect, waited, looks):
    assert prospect.deserves_a_look(0.04, ReleaseConfig(), waited) == looks


def rows(split, kinds, **columns):
    return [
        {"input": f"{kind} {split} {n}", "target": "yes", "split": split, **columns}
        for n, kind in enumerate(kinds)
    ]


def nightly(sim, validation=("alpha",) * 8, test=("alpha",) * 6, more=()):
    fixed = rows("optimisation", ["alpha"] * 8) + rows("validation", validation)
    sim.tasks([*fixed, *rows("test", test), *more])
    return sim.set(search={"rounds": 1, "proposals": 1}).appending("handle alpha\n{seed}")


def test_the_schedule_survives_fresh_until_the_split_is_worn_and_new_tasks_renew_it(sim):
    nightly(sim).set(release={"every": 1})
    first, second, third = (sim.run(fresh=True, seed=seed) for seed in range(3))
    assert [(s["verdict"], s["test"]["level"]) for s in (first, second)] == [("confirmed", 0.04)] * 2  # fmt: skip
    # The second was no better than the first, and six tasks can never reach the next level.
    assert (first["release"]["worn"], second["release"]["worn"]) == (False, True)
    assert (third["verdict"], third["test"]) == ("unconfirmed", None)
    assert "worn" in sim.sgpo("check", "--offline").out
    needed = int(re.search(r"or (\d+) with", third["warnings"][0])[1])
    more = [{"input": f"alpha new {n}", "target": "yes", "split": "test"} for n in range(needed)]
    with nightly(sim, more=more[1:]).project() as project:
        assert holdout_budget(project).alpha == ALPHAS[1]
    renewed = nightly(sim, more=more).run(rounds=0)
    assert (renewed["verdict"], renewed["test"]["level"]) == ("confirmed", 0.04)


@pytest.mark.parametrize("merges", [True, False])
def test_a_real_gain_every_night_never_wears_the_split(sim, merges):
    nightly(sim).set(search={"admission": "full", "archive": "none"})
    sim.harness = lambda prompts, *_: Play(prompts[MAIN].count("handle") / 20)
    for _ in range(len(ALPHAS) + 2):
        summary = sim.run()
        assert (summary["verdict"], summary["warnings"]) == ("confirmed", [])
        if merges:
            sim.write(f"harness/{MAIN}", sim.prompt(summary["incumbent"]))


def test_a_warning_comes_three_looks_before_the_split_is_worn(sim):
    nightly(sim, test=["beta"] * 11).set(release={"every": 1}, search={"admission": "full"})
    warnings = [" ".join(sim.run(fresh=True, seed=n)["warnings"]) for n in range(len(ALPHAS))]
    assert not any(warnings[:-4])
    assert [w.split(",")[0].split(":")[0] for w in warnings[-4:]] == [
        *(f"The test split has {left} left" for left in ("3 looks", "2 looks", "1 look")),
        "The test split is worn",
    ]


def test_the_same_pair_is_never_tested_twice(sim):
    first = nightly(sim).run()
    again = sim.set(release={"every": 1, "replays": 2}).run(fresh=True)
    assert (again["verdict"], again["test"]) == ("confirmed", first["test"])
    assert (again["release"]["look"], again["release"]["looks"]) == ("earlier", 1)
    assert again["spent"]["rollouts"] == 0


def test_a_small_gain_waits_for_its_look_until_one_is_due(sim):
    nightly(sim, validation=["alpha"] + ["beta"] * 11).set(release={"every": 3})
    first, second = sim.run(), sim.run()
    assert (first["verdict"], first["test"], second["test"]) == ("unconfirmed", None, None)
    assert first["release"]["tasks_needed"] > 6
    assert "one is due in 1 run" in sim.sgpo("show").out
    assert len({r.task for r in sim.stored(Rollout)}) <= 8 + 12  # none of the test split
    assert sim.run()["verdict"] == "confirmed"


@pytest.mark.parametrize(("split", "fixed"), [("test", 12), ("validation", 3)])
def test_the_summary_names_a_domain_that_got_worse_with_or_without_a_look(sim, split, fixed):
    refunds = [
        {"input": f"alpha x{n}", "target": "no", "split": split, "domain": "refunds"}
        for n in range(2)
    ]
    nightly(sim, validation=["alpha"] * fixed + ["beta"] * 4, test=["alpha"] * 12, more=refunds)
    assert sim.run()["worse_domains"] == {"refunds": [1, 0]}
    assert f"refunds: 1.000 → 0.000 on {split}" in sim.sgpo("show").out


def test_the_summary_shows_what_the_gain_costs_in_each_rollout(sim):
    summary = nightly(sim).costing(15, once_taught=30).run()
    assert summary["tokens_per_rollout"] == {"baseline": 15, "incumbent": 30}
    assert "15 → 30 a rollout (+100%)" in sim.sgpo("show").out


def test_eval_on_the_test_split_counts_as_a_look_once_for_each_version(toy):
    def next_level():
        return toy.sgpo("check", "--offline", "--json").json["next_level"]

    toy.tasks(rows("optimisation", ["alpha"] * 8) + rows("validation", ["alpha"] * 4) + rows("test", ["alpha"] * 9))  # fmt: skip
    assert (toy.sgpo("eval").status, next_level()) == (0, ALPHAS[0])
    assert "counts as a look" in toy.sgpo("eval", "--split", "test").err
    assert (toy.sgpo("eval", "--split", "test").status, next_level()) == (0, ALPHAS[1])
    toy.write(f"harness/{MAIN}", "Answer it.\n")
    toy.sgpo("eval", "--split", "test")
    summary = toy.set(release={"every": 1}, search={"proposals": 1}).run("--rounds", 1)
    assert (summary["test"]["level"], summary["release"]["looks"]) == (ALPHAS[2], 3)
