import json

import pytest

from sgpo.store.records import Rollout
from tests.support.provider import Reply


def evaluated(toy):
    outcome = toy.sgpo("eval", "--json")
    assert outcome.status == 0, outcome.err
    return outcome.json


@pytest.mark.parametrize(
    ("misbehaviour", "cause"),
    [
        ("echo yes; echo oops >&2; exit 3", "exited with status 3: oops"),
        ("echo yes; sleep 60", "time limit of 2 seconds"),
        ("yes", "output beyond its limit"),
    ],
)
def test_a_broken_rollout_gets_the_lowest_score_and_its_cause(toy, misbehaviour, cause):
    toy.write(
        "harness/app.sh", f"read -r kind _; [ $kind = beta ] && {{ {misbehaviour}; }}; echo yes"
    )
    result = evaluated(
        toy.set(scorer={"range": [1, 5]}, sandbox={"timeout_seconds": 2, "concurrency": 8})
    )
    assert 0 < result["crashed"] < 8
    assert result["score"] == 5 - 4 * result["crashed"] / 8
    assert cause in result["error"]


def test_a_crash_is_not_remembered_once_its_cause_outside_the_harness_is_gone(toy, tmp_path):
    toy.write("harness/app.sh", f"cat {tmp_path}/installed")
    assert toy.one_edit().attempt().status == 1
    (tmp_path / "installed").write_text("yes")
    assert evaluated(toy)["score"] == 1


@pytest.mark.parametrize(
    ("limit", "calls"), [({"rollout_calls": 5}, 5), ({"rollout_tokens": 40}, 3)]
)
def test_a_harness_that_loops_on_the_model_is_ended(toy, provider, limit, calls):
    toy.calling(provider, "text = input()\nwhile 'beta' in text: ask(text)\nprint('yes')")
    result = evaluated(toy.set(budget=limit))
    assert f"budget.{next(iter(limit))}" in result["error"]
    assert len(provider.requests) == calls * result["crashed"] > 0


def test_by_default_a_candidate_may_use_only_a_multiple_of_the_baselines_tokens(toy, provider):
    toy.calling(provider, "while 'handle' in ask('a b'): pass").one_edit()
    provider.answer = lambda request: Reply(request["messages"][0]["content"], usage=(4_000, 0))
    assert "limit of 40,000 tokens" in toy.run()["candidates"][0]["reason"]


def test_the_harness_gets_the_input_a_seed_and_a_clean_copy_but_never_the_target(toy):
    toy.tasks({"input": {"n": n}, "target": "hidden"} for n in range(32))
    toy.write(
        "harness/app.sh", 'cat; ls; touch litter; env; echo \'{"milestone": "m"}\' >> $SGPO_TRACE'
    )
    evaluated(toy)
    for rollout in toy.stored(Rollout):
        assert rollout.output.startswith('{"n": ')
        assert f"SGPO_SEED={rollout.seed}" in rollout.output
        assert "hidden" not in rollout.output
        assert "litter" not in rollout.output
        assert rollout.trace == [{"milestone": "m"}]


def test_a_repeat_is_free_and_different_seeds_never_share_a_rollout(toy):
    toy.write("harness/app.sh", "echo $SGPO_SEED")
    assert evaluated(toy.set(search={"replays": 3}))["spent"]["rollouts"] == 24
    assert len({rollout.output for rollout in toy.stored(Rollout)}) == 24
    assert evaluated(toy)["spent"]["rollouts"] == 0


def test_whatever_could_change_a_rollout_changes_its_key(toy, provider):
    evaluated(toy.one_edit().set(models={"agent": provider.model()}))
    changes = {
        "tree": lambda: toy.write("harness/data.txt", "new"),
        "task": lambda: toy.tasks({"input": f"other {n}", "target": "yes"} for n in range(32)),
        "seed": lambda: toy.set(search={"seed": 1}),
        "model": lambda: toy.set(models={"agent": provider.model(name="openai/other")}),
        "sandbox": lambda: toy.set(sandbox={"timeout_seconds": 61}),
        "command": lambda: toy.set(harness={"command": "sh ./app.sh"}),
    }
    for what, change in changes.items():
        change()
        assert evaluated(toy)["spent"]["rollouts"] == 2, what


def test_a_new_scorer_or_target_rescores_without_a_new_rollout(toy):
    assert evaluated(toy.one_edit())["score"] == 0
    rows = map(json.loads, (toy.folder / "tasks.jsonl").read_text().splitlines())
    toy.tasks([row | {"target": "no"} for row in rows])
    results = [
        evaluated(toy),
        evaluated(toy.scoring("print(0.5)")),
        evaluated(toy.scoring("print(0.7)")),
    ]
    assert [(round(r["score"], 2), r["spent"]["rollouts"]) for r in results] == [
        (1, 0),
        (0.5, 0),
        (0.7, 0),
    ]
