from collections import Counter

import pytest

from sgpo.search.sampler import FLOOR, operation_probabilities, updated_payoffs
from sgpo.store.records import Candidate, Cost, Request, Run

OPERATIONS = ["add_rule", "rewrite", "prune"]


def tried(operation, gain=None, rollouts=10, proposal_tokens=0):
    return Candidate(
        run="r", round=1, slot=1, request=Request(operation=operation), gain=gain,
        rollouts=rollouts, cost=Cost(tokens=100), proposal_tokens=proposal_tokens,
    )  # fmt: skip


def after(*candidates, rounds=20):
    payoffs = {}
    for _ in range(rounds):
        payoffs = updated_payoffs(payoffs, candidates, 100)
    return operation_probabilities(payoffs, OPERATIONS)


def test_it_starts_uniform():
    assert operation_probabilities({}, OPERATIONS) == pytest.approx([1 / 3] * 3)


def test_what_pays_is_drawn_more_and_the_rest_keep_a_floor():
    paying, harmful, invalid = after(
        tried("add_rule", 0.05), tried("rewrite", -0.1), tried("prune", rollouts=0), rounds=500
    )
    assert paying > 0.75
    assert min(harmful, invalid) >= FLOOR / 3
    assert paying + harmful + invalid == pytest.approx(1)


def test_of_two_that_gain_alike_the_cheaper_is_drawn_more():
    cheap, dear, _ = after(tried("add_rule", 0.05), tried("rewrite", 0.05, proposal_tokens=9_000))
    assert cheap > 2 * dear


@pytest.mark.parametrize(("sampler", "least", "most"), [("adaptive", 0.3, 1), ("uniform", 0, 0.3)])
def test_a_run_learns_from_the_runs_before_it_only_where_it_is_adaptive(sim, sampler, least, most):
    sim.edit = lambda brief: brief.parent.tree
    sim.set(search={"sampler": sampler, "proposals": 60}).run(rounds=0)
    with sim.project() as project:
        payoffs = updated_payoffs({}, [tried("add_rule")] * 50 + [tried("prune", 0.1)] * 5, 100)
        project.database.save(project.database.one(Run).replace(payoffs=payoffs))
    drawn = Counter(candidate["operation"] for candidate in sim.run(rounds=1)["candidates"])
    assert least < drawn["prune"] / 60 <= most
