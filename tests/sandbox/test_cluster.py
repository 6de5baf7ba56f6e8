import json
import os
import signal

import pytest

from sgpo.store.records import Rollout
from tests.support.provider import Reply
from tests.support.services import eventually, free_port
from tests.support.toy import APP, Toy, essentials, obedient

pytestmark = pytest.mark.xdist_group("dask")


def test_workers_run_docker_and_one_budget_holds_across_them(docker_toy, provider, dask):
    toy = docker_toy.calling(provider, max_tokens=10).set(harness={"command": "python3 app.py"})
    toy.set(cluster={"address": dask.address}, sandbox={"concurrency": 4})
    toy.one_edit().set(tasks={"splits": [23, 4, 5]})
    provider.answer = lambda request: Reply(obedient(request), usage=(25, 5))
    with dask.worker():
        summary = toy.run("--tokens", 1_700, "--rounds", 20)
    assert (summary["verdict"], summary["stopped_by"]) == ("confirmed", "tokens")
    assert 500 < provider.billed == summary["spent"]["tokens"] <= 1_700
    eventually(
        lambda: not dask.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
    )


def test_killing_a_worker_changes_no_result(toy, dask, tmp_path):
    gate = tmp_path / "gate"
    wait = f"while [ ! -e {gate} ]; do touch {gate}.$PPID; sleep 0.1; done\n"
    twin = Toy(tmp_path / "twin")
    for project in (toy, twin):
        project.one_edit().set(tasks={"splits": [23, 4, 5]}).write("harness/app.sh", wait + APP)
    toy.set(cluster={"address": dask.address}, sandbox={"concurrency": 4})
    with dask.worker() as worker, toy.spawn("run", "--no-prefect", "--json") as process:
        eventually(lambda: len(list(tmp_path.glob("gate.*"))) == 4)  # two on each worker
        worker.kill()
        gate.touch()
        out, err = process.communicate(timeout=200)
    assert process.returncode == 0, err
    assert essentials(json.loads(out)) == essentials(twin.run())
    assert {rollout.error for rollout in toy.stored(Rollout)} == {None}


def test_an_interrupt_ends_the_workers_jobs(docker_toy, dask, containers):
    docker_toy.set(cluster={"address": dask.address}).write("harness/app.sh", "sleep 600")
    with docker_toy.spawn("run", "--no-prefect") as process:
        eventually(lambda: [c["State"] for c in containers()] == ["running"] * 2)
        os.killpg(process.pid, signal.SIGINT)
        _, err = process.communicate(timeout=60)
    assert (process.returncode, "Traceback" in err) == (130, False)
    eventually(lambda: not containers(), seconds=20)


def test_a_worker_without_an_engine_is_named_and_passed_over(docker_toy, dask, tmp_path):
    docker_toy.one_edit().set(cluster={"address": dask.address}, sandbox={"concurrency": 4})
    with dask.worker(DOCKER_HOST=f"unix://{tmp_path}/none.sock"):
        outcome = docker_toy.attempt("--rounds", 0)
    assert (outcome.status, "is unfit: No Docker engine" in outcome.err) == (0, True)


def test_a_scheduler_that_is_away_pauses_the_run(toy, monkeypatch):
    monkeypatch.setattr("sgpo.sandbox.cluster.host.CONNECT_SECONDS", 1)
    toy.set(cluster={"address": f"tcp://127.0.0.1:{free_port()}"}, outages={"wait_seconds": 0})
    outcome = toy.attempt()
    assert (outcome.status, outcome.json["status"]) == (75, "paused")
    assert "cluster.address" in outcome.err
