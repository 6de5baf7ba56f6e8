"""The benchmarks leave processes out for speed. That must change no result."""

from statistics import fmean

import pytest

from benchmarks.agentx_inline import inline
from benchmarks.agentx_tokens import write_example
from benchmarks.synthetic.engine import evolve_world, write_project
from benchmarks.synthetic.memory import project_in_memory
from benchmarks.synthetic.peer import gepas_winner
from benchmarks.synthetic.worlds import FIRST_LINE, NOISES, UNSEEN_TASKS, World
from sgpo import api
from sgpo.config import load_config
from sgpo.store.ledger import Ledger
from sgpo.store.records import Candidate


def test_a_world_in_memory_ends_as_sgpo_run_does(tmp_path):
    world = World("rarely much", "normal", 5)
    files = [write_project(tmp_path / name, world, None, rounds=1) for name in ("real", "memory")]
    for file in files:
        tasks = file.with_name("tasks.jsonl")
        tasks.write_text("".join(tasks.read_text().splitlines(True)[::5]))
        text = file.read_text().replace("[budget]", "[budget]\nrollouts = 90")
        file.write_text(f"{text}\n[release]\nreplays = 1\nevery = 1\n")
    real = api.run(files[0], prefect=False)
    with project_in_memory(load_config(files[1])) as project:
        run = evolve_world(project, world)
        reasons = [candidate.reason for candidate in project.database.find(Candidate)]
        assert reasons == [candidate["reason"] for candidate in real["candidates"]]
        assert run.test.model_dump(mode="json") == real["test"]
        assert Ledger(project.database, run.id).spent().rollouts == real["spent"]["rollouts"]


def test_agentx_inline_ends_as_sgpo_run_does(tmp_path):
    real, direct = (write_example(tmp_path / name, rounds=1, proposals=2) for name in "ab")
    for file in (real, direct):
        file.write_text(f"{file.read_text()}\n[release]\nreplays = 1\n")
    summaries = [api.run(real, tokens=700_000, prefect=False)]
    with inline(direct.parent):
        summaries.append(api.run(direct, tokens=700_000, prefect=False))
    for summary in summaries:
        del summary["spent"]["seconds"]
    assert summaries[0]["spent"]["reused_tokens"] > 0
    assert len({str([s["spent"], s["candidates"], s["test"]]) for s in summaries}) == 1


@pytest.mark.parametrize("noise", NOISES)
def test_the_true_gain_is_what_many_rollouts_on_unseen_tasks_show(noise, monkeypatch):
    world, prompt = World("mostly harm", noise, 3), FIRST_LINE
    for seed in range(12):
        prompt = world.edited(prompt, "prune", seed, ())
    monkeypatch.setattr(
        world, "levels", {p: world._levels(p, UNSEEN_TASKS.stop) for p in (prompt, FIRST_LINE)}.get
    )
    gains = (
        world.score(prompt, task, seed) - world.score(FIRST_LINE, task, seed)
        for task in UNSEEN_TASKS
        for seed in range(10)
    )
    assert world.true_gain(prompt) < -0.1
    assert fmean(gains) == pytest.approx(world.true_gain(prompt), abs=0.015)


def test_gepa_gets_its_whole_budget_and_makes_use_of_it():
    world = World("rarely much", "normal", 0)
    prompt, rollouts = gepas_winner(world, 1_000)
    assert 1_000 <= rollouts < 1_040
    assert world.true_gain(prompt) > 0.05
