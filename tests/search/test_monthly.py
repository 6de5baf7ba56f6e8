import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from sgpo.errors import CapReached, RunBlocked
from sgpo.models.budget import Budget, Demand
from sgpo.store import ledger, months
from sgpo.store.ledger import Ledger
from sgpo.store.records import Spent
from sgpo.store.studies import Study
from tests.support.in_memory import obey

STUDY = """seeds = 2
parallel = 1
search = { rounds = 1, proposals = 1, admission = "full" }
conditions = { one = {}, same = {} }
"""


def spend(budget, tokens):
    with budget.reserve(Demand(tokens, 0, 0, 0), "validation", "model"):
        pass


def budget_of(project, account):
    return Budget(Ledger(project.database, account), project.config.budget)


def month_left(project):
    caps = months.Amount(project.config.budget.monthly_tokens)
    return months.Month(project.database, "").room(caps).now.tokens


def set_month(monkeypatch, month):
    for module in (months, ledger):
        monkeypatch.setattr(module, "this_month", lambda: month)


def with_a_rival(sim, project, call):
    """At this call of the harness, another command spends all that it can get."""
    calls = []

    def harness(*arguments):
        calls.append(1)
        if len(calls) == call:
            rival = budget_of(project, "rival")
            with suppress(CapReached):
                for tokens in (2**power for power in range(20, -1, -1)):
                    if not rival.lacking(Spent(tokens=tokens)):
                        spend(rival, tokens)
        return obey(*arguments)

    sim.harness = harness


def test_a_monthly_cap_holds_across_runs_and_starts_again_with_the_month(sim, monkeypatch):
    sim.costing(15).set(budget={"monthly_tokens": 2_200}, search={"rounds": 20})
    first = sim.appending("handle alpha\nhandle beta\n{seed}").run()
    assert (first["stopped_by"], first["verdict"]) == ("monthly_tokens", "confirmed")
    assert "leaves this run only 2,200 tokens" in first["warnings"][0]
    with pytest.raises(RunBlocked, match="monthly_tokens"):
        [sim.run(fresh=True, seed=seed) for seed in range(1, 4)]
    with sim.project() as project:
        assert 0 <= month_left(project) < 1_100
    set_month(monkeypatch, "2999-01")
    assert sim.run(rounds=0)["status"] == "finished"


def test_a_monthly_cap_in_dollars_holds_too(sim):
    summary = sim.costing(15).set(budget={"monthly_usd": 0.0012}, search={"rounds": 20}).run()
    assert summary["stopped_by"] == "monthly_usd"
    assert summary["spent"]["usd"] <= 0.0012


def test_a_call_counts_in_the_month_in_which_it_was_made(sim, monkeypatch):
    with sim.set(budget={"monthly_tokens": 1_000}).project() as project:
        set_month(monkeypatch, "2999-01")
        budget = budget_of(project, "run")
        with budget.reserve(Demand(900, 0, 0, 0), "validation", "model") as charge:
            set_month(monkeypatch, "2999-02")
            charge.tokens = 700
        spend(budget, 950)
        assert (month_left(project), budget.spent().tokens) == (50, 1_650)
        with pytest.raises(CapReached, match=r"budget\.monthly_tokens.*next month"):
            spend(budget, 51)
        set_month(monkeypatch, "2999-01")
        assert month_left(project) == 300


def test_a_call_waits_for_what_another_commands_call_may_give_back(sim):
    with sim.set(budget={"monthly_tokens": 1_000}).project() as project:
        first, second, asked = budget_of(project, "a"), budget_of(project, "b"), threading.Event()
        name_cap = second.tightest_cap
        second.tightest_cap = lambda demand: (asked.set(), name_cap(demand))[1]
        with ThreadPoolExecutor(1) as thread:
            with first.reserve(Demand(900, 0, 0, 0), "validation", "model") as charge:
                waiting, charge.tokens = thread.submit(spend, second, 500), 100
                assert asked.wait(60)
            waiting.result()
        assert month_left(project) == 400


def test_a_run_keeps_its_release_test_when_another_command_spends_the_month(sim):
    sim.costing(15).set(budget={"monthly_tokens": 20_000}, release={"every": 1})
    sim.set(search={"rounds": 9, "proposals": 1, "admission": "full"})
    with sim.appending("handle alpha\nhandle beta\n{seed}").project() as project:
        with_a_rival(sim, project, call=30)
        summary = sim.run()
        assert (summary["stopped_by"], summary["verdict"]) == ("monthly_tokens", "confirmed")
        assert 0 <= month_left(project) < 200


def test_a_study_gives_its_result_when_another_command_spends_the_month(sim):
    with sim.costing(15).set(budget={"monthly_tokens": 20_000}).project() as project:
        with_a_rival(sim, project, call=60)
        summary = sim.study(STUDY)
        assert (summary["status"], summary["warnings"]) == ("finished", [])
        rival = Ledger(project.database, "rival").spent().tokens
        assert rival > 10_000
        assert month_left(project) == 20_000 - rival - summary["spent"]["tokens"] >= 0


def test_a_study_that_the_month_stops_names_that_cap_and_goes_on_later(sim):
    def lower_the_month(*arguments):
        if sim.stored(Study) and not rival.spent().tokens:  # opening the project frees its hold
            spend(rival, month_left(project) - 100)
        return obey(*arguments)

    with sim.costing(15).set(budget={"monthly_tokens": 20_000}).project() as project:
        rival, sim.harness = budget_of(project, "rival"), lower_the_month
        with pytest.raises(RunBlocked, match=r"Raise budget\.monthly_tokens"):
            sim.study(STUDY)
    sim.set(budget={"monthly_tokens": 50_000}).harness = obey
    summary = sim.study(STUDY)
    assert (summary["status"], summary["warnings"], len(sim.stored(Study))) == ("finished", [], 1)


def test_shares_that_the_month_set_are_named_for_it(sim):
    sim.costing(15).appending("{seed}").set(budget={"monthly_tokens": 5_000})
    warnings = " ".join(sim.study(STUDY, rounds=30)["warnings"])
    assert "early (budget.monthly_tokens)" in warnings
    assert "budget.tokens" not in warnings


def test_what_a_killed_run_held_is_given_back(sim):
    with sim.set(budget={"monthly_tokens": 1_000}).project() as project:
        with project.lock.as_runner():
            budget_of(project, "run").set_aside(Spent(tokens=600))
            with sim.project() as other:
                assert month_left(other) == 400
        with sim.project() as other:
            assert month_left(other) == 1_000


def test_a_resumed_run_is_held_to_the_monthly_cap_as_it_is_now(sim):
    with sim.set(budget={"monthly_tokens": 9_000}).started() as run:
        settings = run.state.run().settings
    with sim.set(budget={"monthly_tokens": 100}).project() as project:
        assert project.config.overridden(**settings).budget.monthly_tokens == 100
