import json
from random import Random

import pytest

from sgpo.edits.aiming import aimed_requests
from sgpo.edits.change import compare
from sgpo.edits.diagnosis import Cause, read_diagnosis
from sgpo.edits.operations import VOCABULARY
from sgpo.edits.request import feasible_requests
from sgpo.edits.titles import title_of
from tests.support.trees import TEAM, harness_of

CAUSE = {"cause": "It lacks queues.", "cases": [1], "agents": ["main"], "operations": ["add_rule"]}
CAUSES = json.dumps({"causes": [CAUSE]})


def aimed(level, *causes):
    feasible = feasible_requests(harness_of(), level, VOCABULARY, Random(0))
    causes = [Cause("why", [], agents, operations) for agents, operations in causes]
    return list(map(str, aimed_requests(causes, feasible)))


def test_each_cause_gets_a_request_before_any_gets_two():
    causes = (["vet"], ["add_rule", "rewrite"]), (["find", "lead"], ["align_fields"])
    assert aimed(2, *causes) == ["add_rule vet", "align_fields lead, find", "rewrite vet"]


@pytest.mark.parametrize(
    ("level", "agents", "operations"),
    [(1, ["vet"], ["add_rule"]), (2, ["vet"], ["remove_agent"]), (3, ["app.py"], ["rewrite"]), (3, ["vet"], ["delete_all"])],
)  # fmt: skip
def test_a_diagnosis_cannot_aim_beyond_what_the_round_permits(level, agents, operations):
    assert aimed(level, (agents, operations)) == []


@pytest.mark.parametrize(
    "reply",
    [CAUSES, f"Here:\n```json\n{CAUSES}\n```", json.dumps([CAUSE]), CAUSES[:-2] + ', {"cause": "cut',
     json.dumps({"cause": "It lacks queues.", "cases": ["1"], "agent": "main", "operation": "add_rule"})],
)  # fmt: skip
def test_causes_are_read_in_the_shapes_that_models_give(reply):
    assert read_diagnosis(reply, True).causes == [Cause(*CAUSE.values())]


def test_a_diagnosis_in_prose_is_a_gradient_that_aims_nothing():
    assert read_diagnosis("It lacks queues.", True) == ("It lacks queues.", [])


@pytest.mark.parametrize(("method", "aimed_ones"), [("aimed", 2), ("robust", 0)])
def test_most_requests_are_aimed_and_the_title_names_the_edit(toy, provider, method, aimed_ones):
    causes = json.dumps({"causes": [CAUSE | {"operations": ["add_rule", "rewrite", "prune"]}]})
    edit = '<title>Define the queues</title><append target="main">handle alpha</append>'
    provider.answer = lambda r: edit if "<request " in r["messages"][0]["content"] else causes
    toy.model_proposer(provider).one_edit().set(search={"proposals": 3, "method": method})
    summary = toy.committed().run()
    with_cause = [c["operation"] for c in summary["candidates"] if c["cause"] == CAUSE["cause"]]
    assert with_cause == ["add_rule", "rewrite"][:aimed_ones]
    toy.sgpo("promote")
    message = toy.git("log", "--format=%B", f"sgpo/{summary['run']}")
    assert ("1. main: Define the queues" in message) == (method == "aimed")


@pytest.mark.parametrize(
    ("text", "said", "title"),
    [
        ("Find facts.\nCite them.\nBe brief.\n", "", 'find: add "Be brief."'),
        ("Find facts.\n", "", 'find: remove "Cite them."'),
        ("Find facts.\n", "Drop citations.", "find: Drop citations"),
        ("Find facts.\n", "Ask @ops\n[now](http://x) #1", "find: Ask ops now (http: x) 1"),
    ],
)
def test_a_title_is_one_plain_line_that_says_what_changed(text, said, title):
    parent = harness_of(TEAM)
    child = harness_of(parent.with_agent_text("find", text))
    assert title_of(compare(parent, child), said) == title
