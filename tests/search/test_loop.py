import json
import subprocess

import pytest

from sgpo.config import METHODS
from sgpo.search.racing.form import REPEATS
from sgpo.store.records import Round
from tests.support.toy import APP, EDIT, KINDS

ONE = {"rounds": 1, "proposals": 1}


def appending(toy, line):
    return toy.set(proposer={"command": f"echo {line} >> prompts/main.md"})


def test_a_true_gain_is_confirmed_and_its_patch_applies_in_a_subfolder_of_a_repository(toy):
    subprocess.run(["git", "init", "-q", toy.folder], check=True)
    summary = toy.run()
    assert (summary["status"], summary["stopped_by"]) == ("finished", "rounds")
    assert summary["verdict"] == "confirmed"
    test = summary["test"]
    assert (test["tasks"], test["baseline"], test["incumbent"], test["gain"]) == (8, 0, 1, 1)
    assert [c["round"] for c in summary["candidates"] if c["outcome"] == "admitted"] == [1, 2]
    assert toy.sgpo("eval", "--json").json["score"] == 0  # the user's files are untouched
    patch = toy.sgpo("diff").out.encode()
    subprocess.run(["git", "apply"], input=patch, cwd=toy.folder / "harness", check=True)
    assert toy.sgpo("eval", "--json").json["score"] == 1


def test_a_tie_keeps_the_incumbent_and_nothing_is_tested(toy):
    summary = appending(toy, "$SGPO_SEED").run()
    assert {candidate["outcome"] for candidate in summary["candidates"]} == {"rejected"}
    assert (summary["verdict"], summary["test"]) == ("unchanged", None)
    assert summary["incumbent"] == summary["baseline"]
    assert toy.sgpo("diff").out == ""


def fixed_splits(toy, test_kind, must_pass=()):
    kinds = {"optimisation": "alpha", "validation": "alpha", "test": test_kind}
    rows = [
        {"input": f"{k} {s} {n}", "target": "yes", "split": s}
        for s, k in kinds.items()
        for n in range(8)
    ]
    toy.tasks([*rows, *must_pass])
    return toy.set(search=ONE)


def test_a_gain_on_validation_alone_is_unconfirmed_and_says_what_would_settle_it(toy):
    summary = fixed_splits(toy, "beta").run()
    assert (summary["verdict"], summary["test"]["gain"]) == ("unconfirmed", 0)
    assert summary["test"]["tasks_needed"] > 8
    assert "would settle it" in toy.sgpo("show").out


def test_a_gain_below_min_gain_is_unconfirmed(toy):
    assert fixed_splits(toy, "alpha").set(release={"min_gain": 1}).run()["verdict"] == "unconfirmed"


@pytest.mark.parametrize("split", ["optimisation", "test"])
def test_a_must_pass_task_vetoes(toy, split):
    vital = {"id": "vital", "input": "alpha x", "target": "no", "split": split, "must_pass": True}
    summary = fixed_splits(toy, "alpha", [vital]).run()
    assert summary["test"]["p_value"] < 0.05
    assert (summary["verdict"], summary["test"]["regressed"]) == ("unconfirmed", ["vital"])


def test_a_tree_that_was_tried_is_invalid_and_spends_no_rollout(toy):
    summary = appending(toy, "useless").set(search={"rounds": 1, "proposals": 3}).run()
    assert [c["fault"] for c in summary["candidates"]] == [None, "already tried", "already tried"]
    assert summary["spent"]["rollouts"] == 8 + 6 + 1 + REPEATS + 8


def test_the_baselines_own_tree_is_never_a_candidate(toy):
    toggle = "grep -q alpha prompts/main.md && sed -i 2d prompts/main.md || echo handle alpha >> prompts/main.md"
    summary = toy.set(
        proposer={"command": toggle}, search={"proposals": 1, "archive": "none"}
    ).run()
    assert summary["candidates"][1]["reason"] == "already tried: this is the baseline again"


def test_five_invalid_rounds_end_the_run_and_name_the_cause(toy):
    summary = toy.set(proposer={"command": "true"}, search={"rounds": 30, "proposals": 1}).run()
    assert (summary["stopped_by"], summary["rounds"], summary["verdict"]) == (
        "invalid",
        5,
        "unchanged",
    )
    assert "5 times in 5, was no change" in summary["warnings"][0]


def test_a_patch_that_breaks_the_harness_fails_the_execution_check(toy):
    toy.write("harness/app.sh", "grep -q handle prompts/* && { echo boom >&2; exit 1; }; echo no")
    (candidate,) = toy.set(search=ONE).run()["candidates"]
    assert candidate["reason"] == "execution: The harness exited with status 1: boom"


@pytest.mark.parametrize(("app", "invoked"), [("", False), ("all", True)])
def test_a_new_agent_must_really_be_invoked(toy, app, invoked):
    tracing = 'for f in prompts/*; do echo "{\\"agent\\": \\"$(basename $f .md)\\"}"; done >> $SGPO_TRACE\n'
    toy.write("harness/app.sh", tracing * bool(app) + APP)
    toy.set(search={"rounds": 1, "proposals": 10, "schedule": [3]})
    added = [c for c in toy.run()["candidates"] if c["operation"] == "add_agent"]
    assert ("never invoked" not in added[0]["reason"]) == invoked
    assert added[0]["targets"] == ["after-main", "main"]


@pytest.mark.parametrize("method", METHODS)
def test_each_method_adds_its_part(toy, method):
    toy.write("harness/prompts/other.md", "Help.\n")
    toy.write(
        "edit.py",
        EDIT.replace(
            'request["targets"]', '[{"path": f"prompts/{n}.md"} for n in ("main", "other")]'
        ),
    )
    summary = toy.set(search={"method": method, "schedule": [2], "proposals": 4}).run()
    rank, candidates = METHODS.index(method), summary["candidates"]
    assert any(c["scope"] == "single" for c in candidates) == (rank >= 1)
    assert any(c["fault"] == "targets" for c in candidates) == (rank >= 2)
    assert bool(summary["archive"]) == (rank == 4)


@pytest.mark.parametrize("policy", ["category", "domain", "random"])
def test_rejected_candidates_become_parents_and_must_still_beat_the_incumbent(toy, policy):
    toy.tasks(
        {"input": f"{KINDS[n % 4]} {n}", "target": "yes", "domain": KINDS[n % 4]} for n in range(32)
    )
    summary = toy.set(search={"archive": policy, "rounds": 4}).run()
    assert [r.parent_source for r in toy.stored(Round)] == ["incumbent", "archive"] * 2
    best = summary["validation"]["baseline"]
    for opened in toy.stored(Round):
        scores = [c["score"] or 0 for c in summary["candidates"] if c["round"] == opened.number]
        assert opened.score == (best := max(best, *scores))


def test_the_next_run_builds_on_the_last_unless_it_is_fresh(toy):
    first = toy.set(search=ONE).run()
    second = toy.run()
    assert second["candidates"][0]["parent"] == first["incumbent"]
    assert len(second["edits"]) == 2
    assert toy.run("--fresh")["candidates"][0]["parent"] == first["baseline"]


def test_the_archive_is_rescored_when_the_scorer_changes(toy):
    toy.set(search=ONE).run()
    toy.scoring("print(0.25)").run()
    assert {e.standing.score for r in toy.stored(Round) for e in r.archive.slots.values()} > {0.25}
    with toy.project() as project:
        latest = project.database.find(Round, run=toy.sgpo("show", "--json").json["run"])[0]
    assert {entry.standing.score for entry in latest.archive.slots.values()} == {0.25}


def test_a_perfect_baseline_is_a_warning(toy):
    toy.write("harness/app.sh", "echo yes")
    outcome = toy.attempt()
    assert (outcome.status, outcome.json["rounds"]) == (0, 2)
    assert outcome.err.index("already perfect") < outcome.err.index("Round 1")


def test_a_baseline_that_always_fails_stops_the_run_with_its_error(toy):
    toy.write("harness/app.sh", "echo 'no module named crew' >&2; exit 1")
    outcome = toy.attempt()
    assert (outcome.status, outcome.json["status"], outcome.json["candidates"]) == (1, "failed", [])
    assert "no module named crew" in outcome.err


def test_logs_are_bound_to_run_round_and_candidate(toy):
    run = toy.run()["run"]
    lines = map(json.loads, (toy.folder / f".sgpo/logs/{run}.jsonl").read_text().splitlines())
    admitted = [line for line in lines if "admitted" in line["event"]]
    assert [(line["run"], line["round"]) for line in admitted] == [(run, 1), (run, 2)]
    assert all(line["candidate"] in (1, 2) for line in admitted)


def test_running_again_buys_the_same_pair_no_second_chance(toy):
    toy.write(
        "harness/app.sh", APP.replace("echo yes", "[ $((SGPO_SEED % 2)) = 0 ] && echo yes; true")
    )
    first = toy.set(release={"every": 1}).run()
    assert first["test"] and (
        first["test"]
        == toy.run("--rounds", 0)["test"]
        == toy.run("--rounds", 0, "--seed", 9)["test"]
    )


def test_an_edit_rejected_under_another_scorer_may_be_tried_again(toy):
    appending(toy, "handle alpha").scoring("print(0)").set(search=ONE).run()
    assert toy.run()["candidates"][0]["fault"] == "already tried"
    toy.scoring("print(int(case['output'] == 'yes'))")
    assert toy.run()["candidates"][0]["outcome"] == "admitted"
