import re

import pytest

from sgpo.harness.merge import Conflict, merge
from tests.support.trees import tree_of


def added(toy):
    return re.findall(r"(?m)^\+(handle \w+)", toy.sgpo("diff").out)


@pytest.mark.parametrize("number", [1, 2])
def test_the_rest_is_kept_and_needs_a_verdict_of_its_own(finished, number):
    toy = finished
    lines = added(toy)
    del lines[number - 1]
    summary = toy.sgpo("reject", "--edit", number, "--reason", "Against policy", "--json").json
    assert (summary["verdict"], summary["test"], added(toy)) == ("unconfirmed", None, lines)
    assert "--force" in toy.sgpo("promote").err
    retested = toy.run("--rounds", 0)
    assert retested["incumbent"] == summary["incumbent"]
    assert 0 < retested["test"]["gain"] < 1


def test_a_later_run_cannot_bring_the_refused_text_back(finished):
    refused = added(finished)[1]
    finished.sgpo("reject", "--edit", 2, "--reason", "Against policy")
    finished.set(proposer={"command": f"echo {refused} >>prompts/main.md"}, search={"proposals": 1})
    later = finished.run("--rounds", 1)
    assert refused not in added(finished)
    assert any(
        "a reviewer refused this text: Against policy" in c["reason"] for c in later["candidates"]
    )


def test_proposers_see_the_reason_from_then_on(toy, provider):
    toy.run("--rounds", 1)
    assert (
        toy.sgpo("reject", "--edit", 1, "--reason", "Too curt", "--json").json["verdict"]
        == "unchanged"
    )
    by_command = toy.set(proposer={"command": "tail -c 200 >&2; exit 1"}).run("--rounds", 1)
    assert "Too curt" in by_command["candidates"][0]["reason"]
    toy.model_proposer(provider).run("--rounds", 1, "--fresh")
    assert provider.prompts()
    assert all("<reason>Too curt</reason>" in prompt for prompt in provider.prompts())


def test_a_bad_request_changes_nothing(finished):
    toy, summary = finished, finished.summary
    assert "has 2 edits" in toy.sgpo("reject", "--edit", 3, "--reason", "x").err
    assert "--reason" in toy.sgpo("reject", "--edit", 1, "--reason", " ").err
    toy.run("--rounds", 0)
    assert (
        "builds on this result"
        in toy.sgpo("reject", summary["run"], "--edit", 1, "--reason", "x").err
    )
    assert toy.sgpo("show", summary["run"], "--json").json == summary


@pytest.mark.parametrize(
    ("without_first", "with_first", "with_both", "second_alone"),
    [
        ("a\n", "a\nb\n", "a\nb\nc\n", "a\nc\n"),
        ("a", "a\nb", "a\nb\nc", "a\nc"),
        ('P = "a"\n', 'P = "a\\nb"\n', 'P = "a\\nb\\nc"\n', 'P = "a\\nc"\n'),
        ("one two\n", "ONE two\n", "ONE TWO\n", "one TWO\n"),
        ("a\n", "a\n<e>\nb\n</e>\n", "a\n<e>\nb\n</e>\n<e>\nc\n</e>\n", "a\n<e>\nc\n</e>\n"),
    ],
)
def test_edits_that_touch_come_apart(without_first, with_first, with_both, second_alone):
    trees = (tree_of({"f": text}) for text in (with_first, without_first, with_both))
    assert merge(*trees) == tree_of({"f": second_alone})


@pytest.mark.parametrize("ours", [{"f": "a\n"}, {}])
def test_an_edit_to_the_refused_text_is_a_conflict(ours):
    with pytest.raises(Conflict):
        merge(tree_of({"f": "a\nb c d\n"}), tree_of(ours), tree_of({"f": "a\nb C d\n"}))


def test_an_earlier_run_that_holds_the_refused_edit_is_not_promoted(sim):
    first, _ = sim.committed().run(), sim.run(rounds=0)
    sim.sgpo("reject", "--edit", 1, "--reason", "Against policy")
    refused = sim.sgpo("promote", first["run"])
    assert (first["verdict"], refused.status, "Against policy" in refused.err) == ("confirmed", 2, True)  # fmt: skip
    assert sim.sgpo("promote", first["run"], "--force").status == 0
