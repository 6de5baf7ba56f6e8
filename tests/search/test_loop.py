"""Whole searches. Those with `sim` run in memory, and those with `toy` start real processes."""

import json
import subprocess

import pytest

from sgpo.config import METHODS
from sgpo.errors import Outage, SgpoError
from sgpo.harness.tree import with_text
from sgpo.search.racing.pooled import REPEATS
from sgpo.store.records import Round
from tests.support.evaluator import Play
from tests.support.in_memory import MAIN, InMemoryToy, append, obey, obey_mostly, teach
from tests.support.toy import KINDS, essentials

ONE = {"rounds": 1, "proposals": 1}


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


def test_logs_are_bound_to_run_round_and_candidate_and_warnings_come_before_the_rounds(toy):
    toy.write("harness/app.sh", "echo yes")
    outcome = toy.set(search={"proposals": 1}).attempt()
    assert outcome.err.index("already perfect") < outcome.err.index("Round 1")
    run = outcome.json["run"]
    lines = map(json.loads, (toy.folder / f".sgpo/logs/{run}.jsonl").read_text().splitlines())
    outcomes = [line for line in lines if "rejected" in line["event"] or "invalid" in line["event"]]
    assert [(line["run"], line["round"], line["candidate"]) for line in outcomes] == [
        (run, 1, 1),
        (run, 2, 1),
    ]


def test_the_steps_are_performed_in_order_under_their_names(sim):
    performed = []

    def perform(name, title, work):
        performed.append(name)
        assert name in title
        work()

    sim.set(search=ONE).run(perform=perform)
    assert performed == [
        "baseline",
        "request",
        "generate",
        "check",
        "evaluate",
        "select",
        "release",
    ]


@pytest.mark.parametrize(("admission", "rollouts"), [("race", 130), ("race", None), ("full", 130)])
def test_a_run_that_is_paused_again_and_again_ends_as_an_undisturbed_one(
    sim, tmp_path, admission, rollouts
):
    calm, calls = InMemoryToy(tmp_path / "calm"), iter(range(1, 10_000))
    for own in (calm, sim):
        own.set(
            search={"admission": admission}, release={"every": 1}, budget={"rollouts": rollouts}
        )

    def flaky(*trial):
        if next(calls) % (9 if rollouts else 25) == 0:
            raise Outage("The provider is down.")
        return obey_mostly(*trial)

    calm.harness, sim.harness, pauses = obey_mostly, flaky, 0
    with pytest.raises(Outage):
        sim.run()
    while True:
        try:
            summary = sim.resume()
            break
        except Outage:
            pauses += 1
    expected = calm.run()
    assert pauses > 3
    assert essentials(summary) == essentials(expected)
    paid_twice = summary["spent"]["rollouts"] - expected["spent"]["rollouts"]
    assert paid_twice == sim.rollouts("test") - calm.rollouts("test") <= pauses  # halves of pairs


def test_a_tie_keeps_the_incumbent_and_nothing_is_tested(sim):
    summary = sim.appending("{seed}").run()
    assert {candidate["outcome"] for candidate in summary["candidates"]} == {"rejected"}
    assert (summary["verdict"], summary["test"]) == ("unchanged", None)
    assert summary["incumbent"] == summary["baseline"]
    assert sim.sgpo("diff").out == ""


def fixed_splits(sim, test_kind, must_pass=()):
    kinds = {"optimisation": "alpha", "validation": "alpha", "test": test_kind}
    rows = [
        {"input": f"{k} {s} {n}", "target": "yes", "split": s}
        for s, k in kinds.items()
        for n in range(8)
    ]
    sim.tasks([*rows, *must_pass])
    return sim.set(search=ONE)


def test_a_gain_on_validation_alone_is_unconfirmed_and_says_what_would_settle_it(sim):
    summary = fixed_splits(sim, "beta").run()
    assert (summary["verdict"], summary["test"]["gain"]) == ("unconfirmed", 0)
    assert summary["test"]["tasks_needed"] > 8
    assert "would settle it" in sim.sgpo("show").out


def test_a_gain_below_min_gain_is_unconfirmed(sim):
    assert fixed_splits(sim, "alpha").set(release={"min_gain": 1}).run()["verdict"] == "unconfirmed"


@pytest.mark.parametrize("split", ["optimisation", "test"])
def test_a_must_pass_task_vetoes(sim, split):
    vital = {"id": "vital", "input": "alpha x", "target": "no", "split": split, "must_pass": True}
    summary = fixed_splits(sim, "alpha", [vital]).run()
    assert summary["test"]["p_value"] < 0.05
    assert (summary["verdict"], summary["test"]["regressed"]) == ("unconfirmed", ["vital"])


def test_a_tree_that_was_tried_is_invalid_and_spends_no_rollout(sim):
    summary = sim.appending("useless").set(search={"rounds": 1, "proposals": 3}).run()
    assert [c["fault"] for c in summary["candidates"]] == [None, "already tried", "already tried"]
    assert summary["spent"]["rollouts"] == 8 + 6 + 1 + REPEATS + 8


def test_the_baselines_own_tree_is_never_a_candidate(sim):
    def toggle(brief):
        if "alpha" in brief.parent.agents["main"].text:
            return with_text(brief.parent.tree, MAIN, "Answer the question.\n")
        return append(brief.parent.tree, MAIN, "handle alpha")

    sim.edit = toggle
    summary = sim.set(search={"proposals": 1, "archive": "none"}).run()
    assert summary["candidates"][1]["reason"] == "already tried: this is the baseline again"


def test_five_invalid_rounds_end_the_run_and_name_the_cause(sim):
    sim.edit = lambda brief: brief.parent.tree
    summary = sim.set(search={"rounds": 30, "proposals": 1}).run()
    assert (summary["stopped_by"], summary["rounds"]) == ("invalid", 5)
    assert summary["verdict"] == "unchanged"
    assert "5 times in 5, was no change" in summary["warnings"][0]


def test_a_patch_that_breaks_the_harness_fails_the_execution_check(sim):
    sim.harness = lambda prompts, *_: Play(0, error="boom") if "handle" in prompts[MAIN] else "no"
    (candidate,) = sim.set(search=ONE).run()["candidates"]
    assert candidate["reason"] == "execution: boom"


@pytest.mark.parametrize("invoked", [False, True])
def test_a_new_agent_must_really_be_invoked(sim, invoked):
    def traced(prompts, *_):
        names = [path.removeprefix("prompts/").removesuffix(".md") for path in prompts]
        return Play(0, trace=[{"agent": name} for name in names if invoked or name == "main"])

    sim.harness = traced
    sim.set(search={"rounds": 1, "proposals": 10, "schedule": [3]})
    added = [c for c in sim.run()["candidates"] if c["operation"] == "add_agent"]
    assert ("never invoked" not in added[0]["reason"]) == invoked
    assert added[0]["targets"] == ["after-main", "main"]


@pytest.mark.parametrize("method", METHODS)
def test_each_method_adds_its_part(sim, method):
    sim.write("harness/prompts/other.md", "Help.\n")
    sim.edit = lambda brief: teach(brief, [MAIN, "prompts/other.md"])
    summary = sim.set(search={"method": method, "schedule": [2], "proposals": 4}).run()
    rank, candidates = METHODS.index(method), summary["candidates"]
    assert any(c["scope"] == "single" for c in candidates) == (rank >= 1)
    assert any(c["fault"] == "targets" for c in candidates) == (rank >= 2)
    assert bool(summary["archive"]) == (rank >= 4)


@pytest.mark.parametrize("policy", ["category", "domain", "random"])
def test_rejected_candidates_become_parents_and_must_still_beat_the_incumbent(sim, policy):
    sim.tasks(
        {"input": f"{KINDS[n % 4]} {n}", "target": "yes", "domain": KINDS[n % 4]} for n in range(32)
    )
    summary = sim.set(search={"archive": policy, "rounds": 4}).run()
    assert [r.parent_source for r in sim.stored(Round)] == ["incumbent", "archive"] * 2
    best = summary["validation"]["baseline"]
    for closed in sim.stored(Round):
        scores = [c["score"] or 0 for c in summary["candidates"] if c["round"] == closed.number]
        assert closed.score == (best := max(best, *scores))


def test_the_next_run_builds_on_the_last_unless_it_is_fresh(sim):
    first = sim.set(search=ONE).run()
    second = sim.run()
    assert second["candidates"][0]["parent"] == first["incumbent"]
    assert len(second["edits"]) == 2
    assert sim.run(fresh=True)["candidates"][0]["parent"] == first["baseline"]


def test_the_archive_is_rescored_when_the_scorer_changes(sim):
    runs = [sim.set(search=ONE).run(), sim.scored_by("constant", lambda *_: 0.25).run()]
    scores = {
        r.run: {e.standing.score for e in r.archive.slots.values()} for r in sim.stored(Round)
    }
    assert scores[runs[0]["run"]] != scores[runs[1]["run"]] == {0.25}


def test_a_baseline_that_always_fails_stops_the_run_with_its_error(sim):
    sim.harness = lambda *_: Play(0, error="no module named crew")
    with pytest.raises(SgpoError, match="no module named crew") as failure:
        sim.run()
    summary = sim.sgpo("show", "--json").json
    assert (failure.value.exit_status, summary["status"], summary["candidates"]) == (
        1,
        "failed",
        [],
    )


def test_running_again_buys_the_same_pair_no_second_chance(sim):
    sim.harness = lambda prompts, kind, seed: obey(prompts, kind, seed) if seed % 2 else "no"
    first = sim.set(release={"every": 1}).run()
    assert first["test"]
    assert first["test"] == sim.run(rounds=0)["test"] == sim.run(rounds=0, seed=9)["test"]


def test_an_edit_rejected_under_another_scorer_may_be_tried_again(sim):
    sim.appending("handle alpha").scored_by("harsh", lambda *_: 0).set(search=ONE).run()
    assert sim.run()["candidates"][0]["fault"] == "already tried"
    sim.scored_by("fair", lambda answer, task: float(answer == "yes"))
    assert sim.run()["candidates"][0]["outcome"] == "admitted"


def test_a_candidate_is_not_invalid_for_its_parents_crash(sim):
    def crashing(prompts, kind, seed):
        return (
            Play(0, error="exited with status 1") if kind == "beta" else obey(prompts, kind, seed)
        )

    sim.harness = crashing
    summary = sim.appending("handle alpha").set(search={"rounds": 1, "proposals": 1}).run()
    assert summary["candidates"][0]["outcome"] == "admitted"
