import time
from itertools import count

import pytest

from sgpo.common.text import keep_secret
from sgpo.evaluation.evaluator import Trial
from sgpo.evaluation.resources import open_resources
from sgpo.models import clients
from sgpo.store.records import Reply, Rollout
from tests.support.provider import Reply as Answer

# The first call leaves the prompt out, as an early agent would, and is made twice.
TWO_AGENTS = """\
task = input()
early = [ask("", messages=[{"role": "user", "content": "the same for every task"}]) for _ in "ab"]
print(*early, ask(task))
"""


@pytest.fixture
def two_agents(toy, provider):
    toy.calling(provider, TWO_AGENTS)
    numbers = count()
    provider.answer = lambda request: str(next(numbers))
    return toy


def spent(toy):
    return toy.sgpo("eval", "--json").json["spent"]


def edited(toy):
    toy.write("harness/prompts/main.md", "Answer it well.\n")
    return toy


def test_an_edit_to_a_late_agent_pays_only_for_that_agent(two_agents, provider):
    first, second = spent(two_agents), spent(edited(two_agents))
    assert (first["tokens"], first["reused_tokens"]) == (8 * 3 * 15, 0)
    assert (second["tokens"], second["reused_tokens"]) == (8 * 15, 8 * 2 * 15)
    assert provider.billed == first["tokens"] + second["tokens"]
    rollouts = two_agents.stored(Rollout)
    early = {(rollout.task, *rollout.output.split()[:2]) for rollout in rollouts}
    assert len(early) == 8  # both snapshots got the same replies, in the same order
    assert (
        len({reply for _, *replies in early for reply in replies}) == 16
    )  # no task or repeat shared
    assert {rollout.cost.tokens for rollout in rollouts} == {45}


@pytest.mark.parametrize("change", [{"search": {"seed": 1}}, {"search": {"reuse": False}}, "model"])
def test_nothing_is_reused_for_another_seed_or_model_or_when_it_is_off(
    two_agents, provider, change
):
    spent(two_agents)
    other = {"models": {"agent": provider.model(name="openai/other")}}
    assert (
        spent(edited(two_agents).set(**other if change == "model" else change))["reused_tokens"]
        == 0
    )


def test_twins_in_flight_together_pay_once(two_agents, provider):
    answer = provider.answer
    provider.answer = lambda request: time.sleep(0.05) or answer(request)
    two_agents.set(
        search={"rounds": 1, "proposals": 2},
        proposer={"command": "echo $SGPO_SEED >> prompts/main.md"},
        sandbox={"concurrency": 8},
    )
    two_agents.run()
    cells = {(rollout.task, rollout.seed) for rollout in two_agents.stored(Rollout)}
    assert sum("for every task" in prompt for prompt in provider.prompts()) == 2 * len(cells)


def test_a_reply_that_holds_a_secret_is_not_stored(toy, provider):
    keep_secret("hunter2-hunter2")
    toy.calling(provider)
    provider.answer = lambda request: "it is hunter2-hunter2"
    assert spent(toy)["tokens"] == 8 * 15
    assert toy.stored(Reply) == []


def test_time_spent_waiting_for_a_twins_outage_is_never_scored(toy, provider):
    toy.calling(
        provider,
        'ask("", messages=[{"role": "user", "content": "early"}]); print("yes")',
        retries=2,
    )
    toy.set(sandbox={"timeout_seconds": 3})
    busy = Answer("busy", 503, headers={"Retry-After": 4})
    provider.answer = lambda request: busy if len(provider.requests) == 1 else "ok"
    with toy.project() as project, open_resources(project, "test") as resources:
        baseline = project.snapshot_baseline()
        other = project.snapshots.commit(
            project.own_harness.with_agent_text("main", "Other.\n"), baseline, ""
        )
        batch = [Trial(snapshot, project.splits.test[0], 1) for snapshot in (baseline, other)]
        assert [replay.score.value for replay in resources.evaluator.evaluate(batch, "test")] == [
            1,
            1,
        ]


def test_replies_that_broke_the_judge_are_not_served_again(toy, provider):
    toy.set(scorer={"kind": "rubric"}, models={"judge": provider.model()})
    provider.answer = lambda request: ""
    assert toy.sgpo("eval").status == 1
    provider.answer = lambda request: '{"score": 1}'
    assert toy.sgpo("eval", "--json").json["score"] == 1


def test_nothing_that_an_older_gateway_stored_is_used(two_agents, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr(clients, "GATEWAY_VERSION", clients.GATEWAY_VERSION - 1)
        first = spent(two_agents)["tokens"]
        assert spent(two_agents)["tokens"] == 0
    assert spent(two_agents)["tokens"] == first > 0
