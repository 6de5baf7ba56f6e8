import json
from collections import Counter

import pytest

from sgpo.credit.blame import MilestoneGraph, loss_by_agent, targeting_probabilities
from sgpo.credit.embeddings import embed
from sgpo.credit.episodes import Episode, steps_of
from sgpo.store.records import Round
from tests.support.services import missing
from tests.support.toy import KINDS, PYTHON

AGENTS = ("plan", "draft", "check")
# Only `draft` ever fails. It calls no model, so its trace is all that there is.
CHAIN = """\
import json, os
kind, ok = input().split()[0], True
with open(os.environ["SGPO_TRACE"], "w") as trace:
    for agent in ("plan", "draft", "check"):
        state = f"{agent} {ok}"
        if agent == "draft":
            ok = f"handle {kind}" in open("prompts/draft.md").read() or int(os.environ["SGPO_SEED"]) % 2
        line = {"agent": agent, "state": state, "action": f"{agent} {'works' if ok else 'flounders'}"}
        print(json.dumps(line | ({"milestone": agent} if ok and MILESTONES else {})), file=trace)
print("yes" if ok else "no")
"""


def episode(text, share=0):
    """A letter is an agent's step, and a digit a milestone."""
    return Episode(steps_of([{"milestone" if c.isdigit() else "agent": c} for c in text]), share)


@pytest.mark.parametrize(
    ("failed", "others", "losses"),
    [
        ("a1bcd", ["a1b2c3d4"], {"b": 1}),
        ("a1bc3d4", ["a1b2c3d4"], {"b": 1}),  # those after it did their own parts
        ("a1bbcd", ["a1bc2d3"], {"b": 2 / 3, "c": 1 / 3}),
        ("a1bcd", [], {"b": 4 / 7, "c": 2 / 7, "d": 1 / 7}),  # nobody has got further
        ("a1b2c", ["a1b9"], {"c": 1}),  # another task has another second milestone
        ("abcd", ["a1b2c3d4"], {"a": 1}),
        ("ab", [], {"a": 0.5, "b": 0.5}),
    ],
)
def test_the_loss_goes_to_the_segment_that_others_completed(failed, others, losses):
    own, stages = episode(failed), MilestoneGraph([*map(episode, [*others, failed])])
    assert loss_by_agent(own, stages.failing_steps(own)) == pytest.approx(losses)


def test_every_agent_keeps_a_floor_and_a_stranger_gets_nothing():
    assert targeting_probabilities({"a": 3, "b": 1, "gone": 9}, "abcd") == pytest.approx(
        {"a": 0.65, "b": 0.25, "c": 0.05, "d": 0.05}
    )
    assert targeting_probabilities({"gone": 9}, "abcd") == {}


def test_model_calls_are_the_steps_where_a_harness_says_no_more_than_who_is_at_work():
    call = {"call": 1, "agent": "a", "model": "m", "input": "seen", "reply": "said"}
    assert [step[:3] for step in steps_of([call, {"agent": "a"}])] == [("a", "seen", "said")]
    assert [step[:3] for step in steps_of([call, {"agent": "a", "action": 7}])] == [
        ("a", None, "7")
    ]


def test_a_line_with_only_a_milestone_marks_its_agents_last_call():
    calls = [{"call": 1, "agent": a, "model": "m", "input": "", "reply": a} for a in "aab"]
    for line, marks in (({"agent": "a"}, [None, "m", None]), ({}, [None] * 3)):
        assert [step.milestone for step in steps_of([*calls, line | {"milestone": "m"}])] == marks


def chain(toy, provider, credit):
    (toy.folder / "harness/prompts/main.md").unlink()
    for agent in AGENTS:
        toy.write(f"harness/prompts/{agent}.md", f"You {agent}.\n")
    toy.write("harness/app.py", f"MILESTONES = {credit == 'beacon'}\n{CHAIN}")
    toy.tasks({"input": f"{KINDS[n % 4]} {n}", "target": "yes"} for n in range(20))
    provider.answer = lambda request: json.dumps(["plan works", "draft works", "check works"])
    search = {"targeting": "blame", "credit": credit, "schedule": [2], "rounds": 1, "proposals": 1}
    return toy.set(
        harness={"command": f"{PYTHON} app.py"},
        search=search | {"admission": "full"},
        models={"proposer": provider.model()},
    )


def local_model():
    try:
        embed(["ready"], None)
    except Exception as error:
        missing(f"The local embedding model is not at hand: {error}")


@pytest.mark.parametrize("credit", ["beacon", "gigpo", "admire"])
def test_each_rule_finds_the_weak_agent_from_trace_lines_alone(toy, provider, credit):
    if credit == "admire":
        local_model()
    chain(toy, provider, credit).run()
    (opened,) = toy.stored(Round)
    losses = Counter(opened.blame.losses)
    assert losses["draft"] > losses.total() / 2
    if credit == "beacon":
        diagnosis = provider.prompts()[0]
        assert ("draft flounders" in diagnosis, "check flounders" in diagnosis) == (True, False)


def test_most_edits_go_to_the_agent_that_is_blamed(toy, provider):
    chain(toy, provider, "beacon").set(search={"proposals": 30})
    # No example fits in one character, so each candidate is requested and nothing more.
    toy.set(proposer={"kind": "examples", "command": None}, checks={"added_characters": 1})
    candidates = toy.run()["candidates"]
    targets = Counter(c["targets"][0] for c in candidates if c["scope"] == "single")
    assert targets["draft"] > 0.7 * targets.total()


def test_an_agent_that_the_scorer_names_is_blamed_whatever_the_harness_claims(toy, provider):
    rows = [{"name": "done", "pattern": "yes", "agent": "plan"}]
    chain(toy, provider, "beacon").set(scorer={"kind": "milestones", "milestones": rows}).run()
    assert list(toy.stored(Round)[0].blame.losses) == ["plan"]


@pytest.mark.service
def test_the_local_model_tells_a_paraphrase_from_another_action():
    local_model()
    take, pick, leave = embed(["take the lamp", "pick up the lamp", "go to the mill"], None)
    assert take @ pick > 0.75 > take @ leave
