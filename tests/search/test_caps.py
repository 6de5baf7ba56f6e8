import pytest

from tests.support.provider import Reply
from tests.support.toy import APP

TEACHING = "handle alpha\nhandle beta {seed}"
USELESS = "echo handle alpha >> prompts/main.md; echo handle beta $SGPO_SEED >> prompts/main.md"


def assert_ended_by(summary, cap, amount):
    assert (summary["status"], summary["stopped_by"]) == ("finished", cap)
    assert summary["spent"][cap] <= amount
    assert (summary["test"]["tasks"], summary["test"]["baseline"]) == (8, 0)
    assert summary["test"]["gain"] > 0


@pytest.mark.parametrize("rule", ["race", "full"])
@pytest.mark.parametrize(("cap", "amount"), [("tokens", 2_000), ("usd", 0.0018), ("rollouts", 80)])
def test_a_cap_ends_the_search_and_the_release_test_still_runs(sim, rule, cap, amount):
    sim.set(search={"rounds": 30, "admission": rule}, budget={cap: amount}, release={"every": 1})
    assert_ended_by(sim.costing(15).appending(TEACHING).run(), cap, amount)


def test_that_holds_with_calls_in_flight_and_by_the_providers_own_count(toy, provider):
    toy.calling(provider, max_tokens=20).set(search={"rounds": 30}, budget={"tokens": 2_000})
    summary = toy.set(proposer={"command": USELESS}, release={"every": 1}).run()
    assert_ended_by(summary, "tokens", 2_000)
    assert summary["spent"]["tokens"] == provider.billed


def test_a_round_cut_short_keeps_the_candidates_that_were_paid_for(sim):
    sim.set(
        search={"proposals": 2, "admission": "full"}, budget={"rollouts": 8 + 6 + 2 + 8 + 4 + 16}
    )
    summary = sim.appending(TEACHING).run()
    first, second = summary["candidates"]
    assert first["outcome"] == "admitted"
    assert second["reason"] == "the budget ended before it was fully replayed"
    assert summary["test"]["tasks"] == 8


def test_the_release_share_grows_with_a_costlier_winner(sim):
    sim.costing(15, once_taught=155).set(search={"rounds": 30}, budget={"tokens": 6_000})
    summary = sim.appending(TEACHING).run()
    assert summary["spent"]["tokens"] <= 6_000
    assert summary["test"]["tasks"] == 8


def test_a_rollout_cut_by_the_clock_is_discarded(toy):
    toy.write("harness/app.sh", "grep -q handle prompts/* && sleep 600\n" + APP)
    summary = toy.set(budget={"minutes": 0.1}, sandbox={"timeout_seconds": 600}).run()
    assert (summary["stopped_by"], summary["verdict"]) == ("minutes", "unchanged")
    assert [candidate["outcome"] for candidate in summary["candidates"]] == ["rejected"] * 2


def test_a_budget_that_barely_covers_a_round_warns_and_goes_on(toy):
    outcome = toy.set(budget={"rollouts": 75}).attempt()
    assert outcome.status == 0
    assert outcome.err.index("barely covers") < outcome.err.index("Round 1")


def test_a_budget_below_one_call_is_refused_with_nothing_spent(toy, provider):
    outcome = toy.calling(provider).attempt("--tokens", 50)
    assert (outcome.status, provider.requests) == (2, [])
    assert "budget.tokens does not cover" in outcome.err


def test_a_dollar_cap_needs_a_price(toy, provider):
    outcome = toy.calling(provider).set(budget={"usd": 5}).attempt()
    assert outcome.status == 2
    assert "models.agent.usd_per_million" in outcome.err


def test_a_candidate_too_costly_to_test_is_rejected_and_the_search_goes_on(toy, provider):
    def answer(request):
        return Reply("yes", usage=(450, 0)) if "handle" in str(request) else Reply("no")

    toy.calling(provider, max_tokens=200).set(budget={"tokens": 6_500})
    toy.set(search={"proposals": 1, "archive": "none"})
    provider.answer = answer
    summary = toy.run()
    assert "no room left for its release test" in summary["candidates"][0]["reason"]
    assert summary["rounds"] == 2


def test_a_retried_rollout_counts_once(toy, tmp_path):
    toy.write("harness/app.sh", f"mkdir {tmp_path}/once 2>/dev/null && exit 75\n{APP}")
    toy.set(search={"proposals": 1, "admission": "full"}, budget={"rollouts": 8 + 6 + 9 + 16})
    summary = toy.run()
    assert (summary["test"]["tasks"], summary["spent"]["rollouts"]) == (8, 39)
