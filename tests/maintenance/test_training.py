import json

import pytest

from sgpo.store.records import Rollout
from tests.support.provider import Provider
from tests.support.toy import KINDS, Toy, obedient

pytestmark = pytest.mark.xdist_group("training")
FORMS = ("sft", "preference", "steps")
TASKS = [
    {"input": f"{KINDS[n % 2]} [{n}]", "target": "yes", "split": split}
    for n, split in enumerate(["train"] * 10 + ["dev"] * 4 + ["test"] * 6)
]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with Provider() as provider:
        toy = Toy(tmp_path_factory.mktemp("training")).calling(provider)
        toy.tasks(TASKS)
        assert toy.set(
            release={"every": 1}, search={"rounds": 3, "proposals": 1, "admission": "full"}
        ).run()["test"]
        toy.sgpo("eval", "--split", "test")
        provider.answer = lambda request: (
            obedient(request) if request["messages"][1:] else '["yes"]'
        )
        yield toy.set(models={"embedding": provider.model()})
        provider.shutdown()


def rows(toy, form, *flags):
    outcome = toy.sgpo("export", "--format", form, "-o", "-", *flags)
    assert outcome.status == 0, outcome.err
    return [json.loads(line) for line in outcome.out.splitlines()]


def test_sft_holds_whole_conversations_that_succeeded(trained):
    found = rows(trained, "sft")
    assert {tuple(m["role"] for m in row["messages"]) for row in found} == {
        ("system", "user", "assistant")
    }
    assert {row["messages"][-1]["content"] for row in found} == {"yes"}
    assert all("handle " in row["messages"][0]["content"] for row in found)
    assert len(rows(trained, "sft", "--min-score", 0)) > len(found)


def test_a_pair_shares_its_prompt_and_prefers_the_higher_score(trained):
    pairs = {
        (r["chosen"][0]["content"], r["rejected"][0]["content"], r["prompt"][-1]["role"])
        for r in rows(trained, "preference")
    }
    assert pairs == {("yes", "no", "user")}


@pytest.mark.parametrize("credit", ["beacon", "gigpo"])
def test_steps_have_advantages_within_their_task(trained, credit):
    steps = rows(trained, "steps", "--credit", credit)
    assert {(row["action"], row["advantage"] > 0) for row in steps if row["advantage"]} == {
        ("yes", True),
        ("no", False),
    }
    assert sum(row["advantage"] for row in steps) == pytest.approx(0)
    assert {row["credit"] for row in steps} == {credit}


def test_admire_distils_from_successes_and_embeds_through_litellm(trained):
    steps = rows(trained, "steps", "--credit", "admire")
    solved = [row for row in steps if row["score"] == 1]
    assert {(row["milestone"], round(row["reward"], 6)) for row in solved} == {("yes", 1)}


@pytest.mark.parametrize("form", FORMS)
def test_nothing_of_validation_or_test_is_exported_even_after_a_task_has_moved_there(trained, form):
    def inputs():
        text = json.dumps(rows(trained, form, "--min-score", 0))
        return [task for task in TASKS if task["input"] in text]

    assert (trained.rollouts("validation") > 0, trained.rollouts("test") > 0) == (True, True)
    assert {r.purpose for r in trained.stored(Rollout) if r.transcript} > {"optimisation"}
    assert {task["split"] for task in inputs()} == {"train"}
    moved = inputs()[0]
    trained.tasks(task | {"split": "test"} if task is moved else task for task in reversed(TASKS))
    try:
        assert moved not in inputs()
    finally:
        trained.tasks(TASKS)


def test_an_empty_export_says_what_it_needs(toy):
    toy.run("--rounds", 0)
    assert "--min-score lowers that bar" in toy.sgpo("export", "--format", "sft").out
