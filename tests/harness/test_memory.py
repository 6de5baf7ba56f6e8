import io
import json

import pytest

from sgpo.harness.bank import experiences, recall
from sgpo.harness.episode import Episode
from sgpo.harness.memory import Memory
from tests.support.provider import tool_call

BANK = """\
Remarks on the lamp are no entries.
## facts
- The lamp is at the chapel.
- The rope is at the quay.
* The salt is at the market.
- The ink is at the school.
## Archived
- The lamp is at the mill.
"""


class World(io.StringIO):
    """Its lines are written in advance."""

    def __init__(self, lines):
        super().__init__("".join(f"{line}\n" for line in lines))
        self.actions = []

    def write(self, line):
        self.actions.append(json.loads(line)["action"])


@pytest.fixture
def play(tmp_path):
    (bank := tmp_path / "bank.md").write_text(BANK)

    def play(mode, replies, limit=20):
        prompts, trace, said = [], [], iter(replies)
        first = json.dumps({"observation": "A hall.", "facts": {"code": 42, "door": "shut"}})
        world = World([first, *(f"Room {n}." for n in range(1, len(replies)))])

        def traced(**event):
            trace.append(event)

        episode = Episode(
            "Fetch the lamp.", world, Memory(mode, str(bank), traced), traced, history=2
        )
        episode.play(lambda prompt: prompts.append(prompt) or next(said), limit)
        return world.actions, prompts, trace

    return play


def test_recall_gives_the_three_most_relevant_and_nothing_archived():
    found = recall(experiences(BANK), "where is the LAMP")
    assert (len(found), found[0]) == (3, "The lamp is at the chapel.")
    assert ("mill" in str(experiences(BANK)), recall(experiences(BANK), "dragons")) == (False, [])


def test_on_demand_each_memory_action_costs_a_step(play):
    plan = "; ".join(f"goal{n}" for n in range(1, 11))
    replies = [
        "track code",
        "Hmm.\nRecall: rope",
        f"commit {plan}",
        "note Doors stick.",
        "`go north`",
        "wait",
    ]
    actions, prompts, trace = play("on-demand", replies)
    assert actions == [None, None, None, None, "go north", "wait"]
    assert ["code: 42" in prompt for prompt in prompts] == [False, True, True, False, False, False]
    assert ("door" in prompts[1], "at the quay" in prompts[1], "at the quay" in prompts[2]) == (
        False,
        False,
        True,
    )
    assert ("- goal8\n</plan>" in prompts[5], "step 6 of" in prompts[5]) == (True, True)
    assert {"memory": "note", "note": "Doors stick."} in trace


def test_always_on_shows_all_three_stores_and_costs_no_step(play):
    actions, prompts, trace = play(
        "always",
        ["commit find rope\nnote Halls echo.\nCommit to it.\n**Action:** go north", "wait"],
    )
    assert actions == ["go north", "wait"]
    assert ("code: 42" in prompts[0], "at the chapel" in prompts[0]) == (True, True)
    assert "<plan>\n- find rope" in prompts[1]
    assert "<experience>\n- The rope is at the quay." in prompts[1]
    assert "go north: Room 1." in prompts[1]
    assert {"memory": "note", "note": "Halls echo."} in trace


def test_without_memory_its_words_are_ordinary_actions_and_the_limit_holds(play):
    actions, prompts, _ = play("none", ["recall lamp", "track", "wait"], limit=2)
    assert actions == ["recall lamp", "track"]
    assert not any(word in prompts[1] for word in ("<memory>", "chapel", "42"))


def test_without_an_environment_the_actions_are_tools(toy, provider):
    def answer(request):
        last = request["messages"][-1]
        return tool_call("recall", query="lamp") if last["role"] == "user" else last["content"]

    provider.answer = answer
    toy.write("harness/bank.md", BANK)
    toy.tasks({"input": f"task {n}", "target": "- The lamp is at the chapel."} for n in range(20))
    harness = {"command": None, "memory": "on-demand", "bank": "bank.md"}
    assert (
        toy.one_edit()
        .set(harness=harness, models={"agent": provider.model()})
        .sgpo("eval", "--json")
        .json["score"]
        == 1
    )
    assert [tool["function"]["name"] for tool in provider.requests[0]["tools"]] == [
        "track",
        "commit",
        "recall",
        "note",
    ]
