"""A provider whose model changes behind its name: in a release test, in a pause, or overnight."""

import itertools
from datetime import timedelta

import pytest

from sgpo.errors import Outage
from sgpo.store.records import Rollout, Run
from tests.support.evaluator import Play
from tests.support.in_memory import MAIN
from tests.support.provider import Raw, Reply

SIZES = {"optimisation": 4, "validation": 8, "test": 20}
TASKS = [{"input": f"{split} {n}", "target": "yes", "split": split} for split, size in SIZES.items() for n in range(size)]  # fmt: skip
ONE_LOOK = {"search": {"rounds": 1, "proposals": 1, "admission": "full"}, "release": {"every": 1}}


def idle_edit(sim, on_test):
    """The edit wins on validation, and on a test task `on_test` gives either side's score."""
    sim.tasks(TASKS)
    sim.harness = lambda p, kind, _: Play(on_test() if kind == "test" else "edit" in p[MAIN])
    return sim.appending("edit").set(**ONE_LOOK)


@pytest.mark.parametrize("better_from", [7, 20, 33])
def test_a_model_that_gets_better_during_the_test_confirms_nothing(sim, better_from):
    calls = itertools.count()
    summary = idle_edit(sim, lambda: next(calls) >= better_from).run()
    assert (summary["verdict"], abs(summary["test"]["gain"]) <= 1 / 20) == ("unconfirmed", True)


def test_the_order_is_seeded_and_neither_side_always_runs_first(sim):
    summary = idle_edit(sim, lambda: 0).run()
    ran = sorted((r for r in sim.stored(Rollout) if r.purpose == "test"), key=lambda r: r.made_at)
    assert [r.task for r in ran[::2]] == [r.task for r in ran[1::2]] != sorted(r.task for r in ran[::2])  # fmt: skip
    assert len({r.tree for r in ran[::2]}) == 2
    assert summary["test"]["tasks"] == 20


def test_after_a_pause_whole_pairs_are_kept_and_half_of_one_is_not(sim):
    calls = itertools.count()

    def fails_after_21():
        if next(calls) == 21:
            raise Outage("The provider is down.")
        return 0

    with pytest.raises(Outage):
        idle_edit(sim, fails_after_21).run()
    test = idle_edit(sim, lambda: 1).resume()["test"]
    assert (test["baseline"], test["incumbent"], sim.rollouts("test")) == (0.5, 0.5, 41)


def test_no_stored_reply_from_before_a_pause_serves_one_side(toy, provider):
    toy.calling(provider).tasks(TASKS)
    toy.set(**ONE_LOOK, sandbox={"concurrency": 1}, outages={"wait_seconds": 0})
    on_test = itertools.count()

    def answer(request, later=False):
        prompt, task = (message["content"] for message in request["messages"])
        if not task.startswith("test"):
            return "yes" if "handle" in prompt else "no"
        return "yes" if later else "no" if next(on_test) < 21 else Reply("down", 503)

    provider.answer = answer
    assert toy.attempt().status == 75
    provider.answer = lambda request: answer(request, later=True)
    test = toy.sgpo("resume", "--no-prefect", "--json").json["test"]
    assert (test["baseline"], test["incumbent"]) == (0.5, 0.5)


def at_level(sim, level):
    sim.harness = lambda p, _, seed: Play(level + 0.1 * ("edit" in p[MAIN]) + seed % 9 / 1_000, tokens=10)  # fmt: skip
    return sim


@pytest.mark.parametrize("fresh", [False, True])
@pytest.mark.parametrize("level", [0.2, 0.6])
def test_what_was_stored_is_measured_again_only_if_the_model_has_changed(sim, level, fresh):
    at_level(sim.appending("edit {seed}").set(search={"rounds": 1, "proposals": 5}), 0.2).run()
    second = at_level(sim, level).run(fresh=fresh)
    assert second["validation"]["baseline"] == pytest.approx(level, abs=0.02)
    assert any("A model has changed" in w for w in second["warnings"]) == (level != 0.2)
    assert (sim.rollouts("rescoring") > 0) == (level != 0.2 and not fresh)
    archive = max(sim.stored(Run), key=lambda run: run.started_at).archive
    assert min(entry.standing.score for entry in archive.slots.values()) > level
    assert not any("A model has changed" in w for w in sim.run()["warnings"])


def age(toy, kind, field):
    with toy.project() as project:
        for record in project.database.find(kind):
            project.database.save(record.replace(**{field: getattr(record, field) - timedelta(days=1)}))  # fmt: skip


def test_a_run_that_is_resumed_a_day_later_checks_again(sim):
    def down(brief):
        raise Outage("The provider is down.")

    at_level(sim, 0.2).edit = down
    with pytest.raises(Outage):
        sim.run()
    age(sim, Run, "started_at"), age(sim, Rollout, "made_at")
    resumed = at_level(sim.appending("edit {seed}"), 0.6).resume()
    assert resumed["validation"]["baseline"] == pytest.approx(0.6, abs=0.02)


def test_eval_notices_a_new_version_by_its_name_though_the_scores_barely_show_it(toy, provider):
    def version(name, passing):
        def answer(request):
            text = "yes" if request["messages"][1]["content"] == passing else "no"
            choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}  # fmt: skip
            return Raw({"model": name, "choices": [choice], "usage": {"prompt_tokens": 9, "completion_tokens": 1}})  # fmt: skip

        provider.answer = answer

    toy.calling(provider).tasks(TASKS)
    version("mock-2026-01", None)
    assert toy.sgpo("eval", "--json").json["score"] == 0
    age(toy, Rollout, "made_at")
    version("mock-2026-06", "validation 0")
    outcome = toy.sgpo("eval", "--json")
    assert outcome.json["score"] == 1 / 8
    assert "was mock-2026-01, and is now mock-2026-06" in outcome.err
