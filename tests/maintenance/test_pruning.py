import gc
import os
import threading

import psutil

from sgpo.maintenance import thinning
from sgpo.store.records import Candidate, Reply, Rollout, Run, Score
from tests.support.in_memory import MAIN, InMemoryToy, append, obey_mostly
from tests.support.toy import Toy


def views(toy, *runs):
    return [
        toy.sgpo(command, run["run"], "--json").json for run in runs for command in ("show", "diff")
    ]


def test_old_traces_go_and_all_that_a_result_rests_on_stays(toy, provider, store_url):
    toy.calling(provider).one_edit().set(store={"url": store_url}, release={"every": 1})
    first = toy.committed().run()
    toy.write("harness/prompts/main.md", "A passing thought.\n")
    stray = toy.sgpo("eval", "--json").json["snapshot"]
    toy.git("checkout", ".")
    before, rollouts = views(toy, first), toy.stored(Rollout)
    assert toy.sgpo("gc", "--json").json["rollouts"] == 0  # none is old yet
    assert toy.sgpo("eval", stray).status == 2

    planned = toy.sgpo("gc", "--days", 0, "--dry-run", "--json").json
    assert toy.stored(Rollout) == rollouts
    done = toy.sgpo("gc", "--days", 0, "--json").json
    evidence = [rollout for rollout in rollouts if rollout.purpose == "test"]
    assert evidence and toy.stored(Rollout) == evidence
    assert {score.rollout for score in toy.stored(Score)} == {rollout.key for rollout in evidence}
    assert done["rollouts"] == planned["rollouts"] == len(rollouts) - len(evidence)
    assert (toy.stored(Reply), done["logs"]) == ([], 1)
    assert done["bytes_after"] < done["bytes_before"]
    assert views(toy, first) == before
    assert all(toy.prompt(c["snapshot"]) for c in first["candidates"] if c["snapshot"])
    assert toy.sgpo("promote").status == 0
    assert toy.run("--rounds", 0)["incumbent"] == first["incumbent"]


def test_old_candidates_that_led_nowhere_go_and_every_result_can_still_be_explained(
    sim, store_url, monkeypatch
):
    monkeypatch.setattr(thinning, "KEPT_CANDIDATES", 0)
    sim.harness, teach = obey_mostly, sim.edit
    sim.edit = lambda brief: append(teach(brief), MAIN, f"Note {brief.seed}.")
    sim.one_edit().set(store={"url": store_url}, search={"proposals": 3}, release={"every": 1})
    first, last = sim.committed().run(rounds=3), sim.run(rounds=0)
    before, stored = views(sim, first, last), sim.stored(Candidate)
    assert sim.sgpo("gc", "--json").json["candidates"] == 0  # none is old yet
    for kept_whole in (True, False):  # as a run from an earlier release is
        with sim.project() as project:
            project.database.save(project.database.one(Run, id=first["run"]).replace(kept_whole=kept_whole))  # fmt: skip
        planned = sim.sgpo("gc", "--days", 0, "--dry-run", "--json").json
        assert (planned["candidates"] == 0) == kept_whole
    done = sim.sgpo("gc", "--days", 0, "--json").json
    gone = len(stored) - len(left := sim.stored(Candidate))
    assert planned["candidates"] == done["candidates"] == gone > 0
    assert 0 < planned["snapshots"] == done["snapshots"] <= gone

    (shown, *rest), lasting = views(sim, first, last), ("verdict", "test", "edits", "spent")
    assert ([shown[key] for key in lasting], rest) == ([before[0][k] for k in lasting], before[1:])
    assert "gc has removed" in shown["warnings"][-1]
    snapshots = {candidate.snapshot for candidate in left if candidate.snapshot}
    assert snapshots >= {*first["archive"].values(), *last["archive"].values()}
    assert all(map(sim.prompt, snapshots))
    assert sim.sgpo("gc", "--days", 0, "--json").json["candidates"] == 0
    assert sim.sgpo("promote", first["run"], "--force").status == 0
    assert sim.run()["status"] == "finished"


def test_runs_lists_the_newest_and_says_that_there_are_more(sim):
    older, newer = (sim.run(rounds=0)["run"] for _ in range(2))
    listed = sim.sgpo("runs", "--limit", 1).out
    assert (newer in listed, older in listed, "--limit 0" in listed) == (True, False, True)
    assert [run["run"] for run in sim.sgpo("runs", "--json").json] == [newer, older]


def test_a_run_that_can_be_resumed_keeps_what_it_paid_for(tmp_path):
    toy = InMemoryToy(tmp_path)
    toy.one_edit().run()
    with toy.project() as project:
        project.database.save(project.database.one(Run).replace(status="paused"))
    assert toy.stored(Rollout)
    assert toy.sgpo("gc", "--days", 0, "--json").json["rollouts"] == 0


def test_another_store_that_shares_the_snapshots_loses_none(monkeypatch, tmp_path):
    toy = InMemoryToy(tmp_path / "toy")
    summary = toy.one_edit().run()
    neighbour = Toy(tmp_path / "other").set(
        store={"snapshots": str(toy.folder / ".sgpo/snapshots")}
    )
    assert neighbour.sgpo("gc", "--days", 0, "--json").json["snapshots"] == 0
    with monkeypatch.context() as other:
        other.setenv("SGPO_STORE_URL", f"sqlite:///{tmp_path}/other.db")
        assert toy.sgpo("gc", "--days", 0, "--json").json["snapshots"] == 0
    assert "handle" in toy.prompt(summary["incumbent"])


def test_it_waits_its_turn_while_an_eval_is_at_work(toy):
    with toy.project() as project, project.lock.lease():
        outcome = toy.sgpo("gc")
    assert (outcome.status, "eval" in outcome.err) == (2, True)


def test_nights_in_one_process_leave_nothing_open(docker_toy):
    def held():
        gc.collect()
        own = psutil.Process(os.getpid())
        return own.num_fds(), len(own.children(recursive=True)), threading.active_count()

    after = []
    docker_toy.one_edit().set(sandbox={"concurrency": 1})
    for _ in range(2):
        docker_toy.run("--fresh")
        docker_toy.sgpo("gc", "--days", 0)
        after.append(held())
    assert all(last <= first for first, last in zip(after[0], after[-1], strict=True))
