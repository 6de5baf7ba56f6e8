from collections import Counter
from random import Random

import pytest

from sgpo.edits.compiler import compile_edit, targets_for_proposer
from sgpo.edits.operations import VOCABULARY
from sgpo.edits.request import draw_request
from sgpo.harness.layout import load_harness
from sgpo.harness.tree import read_text, with_text
from tests.support.trees import TEAM, harness_of


def draws(harness, level, operations=VOCABULARY, times=1_300):
    return [draw_request(harness, level, operations, Random(seed)) for seed in range(times)]


@pytest.mark.parametrize(("level", "categories"), [(1, 6), (2, 10), (3, 13)])
def test_feasible_categories_are_drawn_uniformly(level, categories):
    counts = Counter(request.operation for request in draws(harness_of(), level))
    assert len(counts) == categories
    assert all(0.7 < count * categories / 1_300 < 1.3 for count in counts.values())


def test_level_one_keeps_to_the_designated_agent():
    assert {tuple(r.names) for r in draws(harness_of(designated="vet"), 1)} == {("vet",)}


def test_a_lone_named_file_has_only_single_edits():
    harness = harness_of({"a.md": "Go."}, agents=["a.md"])
    assert {request.scope for request in draws(harness, 3)} == {"single"}


def test_the_entry_and_the_designated_agent_are_never_removed():
    requests = draws(harness_of(designated="find"), 3, ["remove_agent"], 20)
    assert {tuple(request.names) for request in requests} == {("vet", "routing.yaml")}


def test_where_routing_lives_in_prompts_the_caller_is_a_target():
    harness = harness_of({"agents/a.md": "Ask b.", "agents/b.md": "Answer."})
    assert draws(harness, 3, ["remove_agent"], 1)[0].names == ["b", "a"]
    added = draws(harness, 3, ["add_agent"], 1)[0]
    assert [t.name for t in targets_for_proposer(harness, added)] == [
        f"after-{added.after}",
        added.after,
    ]


def test_the_compiler_names_and_connects_a_new_agent_whatever_the_proposer_put_on_top():
    parent = harness_of()
    request = next(r for r in draws(parent, 3, ["add_agent"], 20) if r.after == "find")
    (new,) = targets_for_proposer(parent, request)
    draft = with_text(parent.tree, new.path, "---\nname: boss\ntools: shell\n---\nSort facts.")
    tree = compile_edit(parent, request, draft)
    assert read_text(tree, new.path) == "---\nname: after-find\n---\nSort facts.\n"
    assert load_harness(parent.config, tree).routing.handoffs["lead"] == [
        "find",
        "after-find",
        "vet",
    ]


def test_the_compiler_removes_an_agent_with_no_proposer():
    parent = harness_of(designated="vet")
    request = draws(parent, 3, ["remove_agent"], 1)[0]
    assert targets_for_proposer(parent, request) == []
    tree = compile_edit(parent, request, parent.tree)
    assert "agents/find.md" not in tree
    assert read_text(tree, "routing.yaml") == TEAM["routing.yaml"].replace("find, ", "")
