import re

import pytest

from sgpo.config import ReleaseConfig
from sgpo.search.release.looks import ALPHAS, HoldoutBudget, PowerEstimate
from sgpo.store.records import Look, Rollout


def marks(start, stop):
    return list(map(str, range(start, stop)))


def after(looks, tasks):
    budget = HoldoutBudget.of(tasks, len(tasks), looks)
    return [*looks, Look.model_construct(run=str(len(looks)), tasks=tasks, level=budget.alpha)]


def test_all_looks_at_one_split_share_ten_percent():
    looks = []
    while HoldoutBudget.of(marks(0, 30), 30, looks).alpha:
        looks = after(looks, marks(0, 30))
    assert [look.level for look in looks] == list(ALPHAS)
    assert sum(ALPHAS) == pytest.approx(0.1)


def test_a_split_is_renewed_once_half_of_it_is_unseen_and_going_back_renews_nothing():
    looks = after(after([], marks(0, 30)), marks(0, 30))
    assert HoldoutBudget.of(marks(0, 59), 59, looks).alpha == ALPHAS[2]
    assert HoldoutBudget.of(marks(0, 59), 59, looks).fresh_tasks_needed == 1
    assert HoldoutBudget.of(marks(0, 60), 60, looks).alpha == ALPHAS[0]
    assert HoldoutBudget.of(marks(15, 45), 30, looks).alpha == ALPHAS[0]
    assert (
        HoldoutBudget.of(marks(0, 30), 30, after(looks, marks(0, 60))).alpha is None
    )  # 4% + 2% + 4%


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
    assert [(s["test"]["level"], s["test"]["confidence"]) for s in (first, second)] == [
        (0.04, 0.95),
        (0.02, 0.975),
    ]
    # Six tasks can never reach the third look's 1%.
    assert (second["verdict"], second["release"]["worn"]) == ("confirmed", True)
    assert (third["verdict"], third["test"]) == ("unconfirmed", None)
    assert "worn" in sim.sgpo("check", "--offline").out
    needed = int(re.search(r"or (\d+) with", third["warnings"][0])[1])
    more = [{"input": f"alpha new {n}", "target": "yes", "split": "test"} for n in range(needed)]
    assert nightly(sim, more=more[1:]).run(rounds=0)["test"]["level"] < 0.04
    more += [{"input": f"alpha newer {n}", "target": "yes", "split": "test"} for n in range(10)]
    renewed = nightly(sim, more=more).run(rounds=0)
    assert (renewed["verdict"], renewed["test"]["level"]) == ("confirmed", 0.04)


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
