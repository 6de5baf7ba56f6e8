import pytest

from sgpo.errors import InputError
from sgpo.harness.routing import connect, disconnect, parse_routing
from tests.support.trees import TEAM, harness_of

FLOW = TEAM["routing.yaml"]
BLOCK = "entry: lead\r\nhandoffs:\r\n  lead:\r\n    - find  # first\r\n    - vet"


def test_a_chain_starts_and_ends_at_its_caller():
    assert harness_of().pairs() == [("lead", "find"), ("find", "vet"), ("vet", "lead")]


@pytest.mark.parametrize("text", [FLOW, BLOCK])
@pytest.mark.parametrize(("after", "place"), [("lead", 0), ("find", 1), ("vet", 2)])
def test_connecting_then_disconnecting_restores_every_byte(text, after, place):
    connected = connect(text, "new", after)
    assert parse_routing(connected, "r").handoffs["lead"].index("new") == place
    assert disconnect(connected, "new") == text


def test_the_callees_of_a_removed_agent_move_up():
    text = disconnect("entry: a\nhandoffs:\n  a: [b, e]\n  b: [c, d]\n", "b")
    assert parse_routing(text, "r").handoffs == {"a": ["c", "d", "e"]}


@pytest.mark.parametrize(
    ("routing", "message"),
    [
        ("entry: nobody", "'nobody', which is no agent"),
        ("entry: lead\nhandoffs: {lead: [vet], vet: [lead]}", "lead > vet > lead"),
        ("entry: [", "not valid YAML"),
        ("start: lead", "not a routing file"),
    ],
)
def test_broken_routing_does_not_load(routing, message):
    with pytest.raises(InputError, match=message):
        harness_of(TEAM | {"routing.yaml": routing}, command=None)


def test_a_command_may_keep_routing_in_its_own_form():
    harness = harness_of(TEAM | {"routing.yaml": "steps: [a, b]"})
    assert harness.routing is None
    assert len(harness.pairs()) == 3
