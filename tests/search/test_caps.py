import pytest

from tests.support.provider import Reply
from tests.support.toy import APP, obedient

USELESS = "echo handle alpha >> prompts/main.md; echo handle beta $SGPO_SEED >> prompts/main.md"


@pytest.mark.parametrize(
    ("rule", "cap", "amount"),
    [("race", "tokens", 2_000), ("full", "usd", 0.0018), ("race", "rollouts", 80), ("full", "rollouts", 62)],
)  # fmt: skip
def test_a_cap_ends_the_search_and_the_release_test_still_runs(toy, provider, rule, cap, amount):
    toy.calling(provider, max_tokens=20, usd_per_million=[1, 1])
    toy.set(search={"rounds": 30, "admission": rule}, budget={cap: amount})
    summary = toy.set(proposer={"command": USELESS}, release={"every": 1}).run()
    assert (summary["status"], summary["stopped_by"]) == ("finished", cap)
    assert summary["spent"][cap] <= amount
    assert summary["spent"]["tokens"] == provider.billed
    assert (summary["test"]["tasks"], summary["test"]["baseline"]) == (8, 0)
    assert summary["test"]["gain"] > 0


def test_a_round_cut_short_keeps_the_candidates_that_were_paid_for(sim):
    sim.set(
        search={"proposals": 2, "admission": "full"}, budget={"rollouts": 8 + 6 + 2 + 8 + 4 + 16}
    )
    summary = sim.appending("handle alpha\nhandle beta {seed}").run()
    first, second = summary["candidates"]
    assert first["outcome"] == "admitted"
    assert second["reason"] == "the budget ended before it was fully replayed"
    assert summary["test"]["tasks"] == 8


def test_the_release_share_grows_with_a_costlier_winner(toy, provider):
    def answer(request):
        costly = "handle" in request["messages"][0]["content"]
        return Reply(obedient(request), usage=(150 if costly else 10, 5))

    toy.calling(provider, max_tokens=20).set(search={"rounds": 30}, budget={"tokens": 6_000})
    provider.answer = answer
    summary = toy.set(proposer={"command": USELESS}).run()
    assert provider.billed <= 6_000
    assert summary["test"]["tasks"] == 8


def test_a_rollout_cut_by_the_clock_is_discarded(toy):
    toy.write("harness/app.sh", "grep -q handle prompts/* && sleep 600\n" + APP)
    summary = toy.set(budget={"minutes": 0.1}, sandbox={"timeout_seconds": 600}).run()
    assert (summary["stopped_by"], summary["verdict"]) == ("minutes", "unchanged")
    assert [candidate["outcome"] for candidate in summary["candidates"]] == ["rejected"] * 2


def test_a_budget_that_barely_covers_the_baseline_warns_and_goes_on(toy):
    outcome = toy.set(budget={"rollouts": 30}).attempt()
    assert (outcome.status, outcome.json["verdict"]) == (0, "unchanged")
    assert outcome.err.index("barely covers") < outcome.err.index("Round 1")


def test_a_budget_below_one_call_finishes_with_nothing_spent(toy, provider):
    summary = toy.calling(provider).run("--tokens", 50)
    assert (summary["stopped_by"], summary["verdict"], provider.requests) == (
        "tokens",
        "unchanged",
        [],
    )
    assert "budget.tokens" in summary["warnings"][0]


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
