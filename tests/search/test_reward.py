from tests.support.evaluator import Play
from tests.support.in_memory import MAIN


def dawdling(prompts, kind, seed):
    """Always right, and an edit only saves it steps."""
    return Play(1, trace=[{"action": "think"}] * (2 if "handle" in prompts[MAIN] else 8))


def test_the_reward_guides_the_search_and_the_release_keeps_to_the_users_score(sim):
    sim.harness = dawdling
    search = {"admission": "full", "rounds": 1, "proposals": 1}
    sim.set(harness={"steps": 10}, search=search, release={"every": 1})
    summary = sim.set(search={"reward": "cost-aware"}).run()
    assert summary["edits"][0]["reason"].startswith("+0.060 of reward")
    assert (summary["verdict"], summary["test"]["gain"]) == ("unconfirmed", 0)
    assert summary["validation"] == {"baseline": 1, "incumbent": 1}


def test_a_race_cannot_use_it(toy):
    outcome = toy.set(search={"reward": "cost-aware"}).attempt()
    assert (outcome.status, 'set admission = "full"' in outcome.err) == (2, True)
