import pytest

from benchmarks.agentx_inline import inline
from benchmarks.agentx_tokens import write_example
from sgpo.store.records import Rollout
from tests.support.toy import cli

PAIR = "[conditions]\na = {}\nb.search.rounds = 1\n"


@pytest.mark.parametrize(
    ("text", "flags", "complaint"),
    [
        ("seeds = ", [], "study.toml cannot be read as TOML"),
        ("seed = 3\n" + PAIR, [], "Did you mean seeds?"),
        ("seeds = 1\n" + PAIR, [], "seeds: Input should be greater than or equal to 2"),
        ("[conditions]\na = {}", [], "two conditions or more"),
        (
            PAIR + "c.search.archiv = 'none'",
            [],
            "condition c, search.archiv is not a known key. Did you mean archive?",
        ),
        (PAIR + "c.search = 3", [], "condition c, search"),
        (PAIR + "c.scorer.kind = 'contains'", [], "conditions.c.scorer cannot differ"),
        (PAIR + "c.archive = 'none'", [], "as in search.archive"),
        (PAIR + "'<b>' = {}", [], "Name the condition"),
        (PAIR + "c.proposer = { kind = 'model' }", [], "condition c, proposer"),
        ("both_ways = true\n" + PAIR, [], "Add two [[phases]]"),
        (
            "phases = [{ family = 'x' }]\n" + PAIR,
            [],
            "needs family 'x', and the tasks have no families",
        ),
        ("based_on = 'e3'", [], "needs family 2"),
        ("based_on = 'e9'", [], "based_on must be one of archives, e1, e2, e3"),
        ("based_on = 'archives'", [], "only one domain"),
        ("based_on = 'archives'", ["--only", "domain,random"], "only one domain"),
        (PAIR, ["--only", "a,z"], "There is no condition 'z'. --only takes two or more of: a,b"),
        (PAIR, ["--only", "a"], "two or more"),
    ],
)
def test_a_mistake_is_named_before_anything_is_spent(toy, tmp_path, text, flags, complaint):
    toy.write("harness/app.sh", f"touch {tmp_path}/spent")
    outcome = toy.study(text, *flags)
    assert (outcome.status, outcome.out, (tmp_path / "spent").exists()) == (2, "", False)
    assert complaint in outcome.err


def test_an_unknown_study_lists_the_known_ones(toy):
    assert "archives, e1, e2, e3" in toy.sgpo("study", "archive").err


def test_only_leaves_out_the_condition_that_would_be_refused(toy):
    outcome = toy.sgpo("study", "archives", "--only", "none, random", "--dry-run", "--json")
    assert [own["name"] for own in outcome.json["conditions"]] == ["random", "none"]
    assert toy.stored(Rollout) == []


def test_the_papers_studies_have_the_papers_size(tmp_path, monkeypatch):
    monkeypatch.setattr("sgpo.study.forecast._sample_edits", lambda *_: {})  # it takes a minute
    config = write_example(tmp_path)
    with inline(tmp_path):
        plans = [
            cli("study", name, "-c", config, "--tokens", 10**10, "--dry-run", "--json").json[
                "forecast"
            ]
            for name in ("e1", "e2", "e3")
        ]
    assert [plan["runs"] for plan in plans] == [30, 30, 40]
    assert sum(plan["candidates"] for plan in plans) == 7_350 + 450  # with `aimed` in e2
