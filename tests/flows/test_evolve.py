import json
import os
import signal
import socket
import sqlite3
from contextlib import closing

import pytest

from tests.support.services import eventually

pytestmark = pytest.mark.xdist_group("prefect")


@pytest.fixture
def home(prefect_home, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(prefect_home))
    return prefect_home


@pytest.fixture
def reporting(prefect_server):
    """Flows that run in the test's own process report to the shared server."""
    from prefect.settings import PREFECT_API_URL, temporary_settings  # noqa: PLC0415 - slow

    with temporary_settings({PREFECT_API_URL: prefect_server.env["PREFECT_API_URL"]}):
        yield


def recorded(home, query, *values):
    with closing(sqlite3.connect(home / "prefect.db")) as database:
        return database.execute(query, values).fetchall()


def test_a_run_is_a_flow_of_named_tasks_and_ends_as_it_does_without_prefect(toy, home, finished):
    process = toy.spawn("run", "--json")
    out, err = process.communicate(timeout=400)
    assert process.returncode == 0, err
    summary = json.loads(out)
    assert summary["candidates"] == finished.summary["candidates"]
    query = "SELECT id, state_type, parameters FROM flow_run WHERE name = ?"
    ((flow, state, parameters),) = recorded(home, query, summary["run"])
    assert (state, json.loads(parameters).keys()) == ("COMPLETED", {"config", "run"})
    tasks = dict(
        recorded(home, "SELECT name, state_type FROM task_run WHERE flow_run_id = ?", flow)
    )
    steps = {name.split(" · ")[1] for name in tasks if name.startswith("round 2")}
    assert steps == {"request", "generate", "check", "evaluate", "select"}
    assert (tasks["release test"], set(tasks.values())) == ("COMPLETED", {"COMPLETED"})
    assert any("admitted" in line for (line,) in recorded(home, "SELECT message FROM log"))


def test_ctrl_c_under_prefect_exits_130_and_leaves_the_run_resumable(toy, home, tmp_path):
    toy.write("harness/app.sh", f"touch {tmp_path}/started; sleep 600")
    with toy.spawn("run", "--json") as process:
        eventually((tmp_path / "started").exists, seconds=300)
        os.killpg(process.pid, signal.SIGINT)
        out, err = process.communicate(timeout=60)
    assert (process.returncode, json.loads(out)["status"]) == (130, "interrupted")
    assert "Traceback" not in err


def test_a_configured_server_that_is_away_pauses_the_run(toy, home, monkeypatch):
    toy.set(outages={"wait_seconds": 0})
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}/api")
        process = toy.spawn("run", "--json")
        out, err = process.communicate(timeout=200)
    assert (process.returncode, json.loads(out)["status"]) == (75, "paused")
    assert "--no-prefect" in err


def test_a_study_is_a_flow_whose_summary_is_an_artifact(toy, prefect_server, reporting):
    toy.write("study.toml", "seeds = 2\n[conditions]\nsome = {}\nnone.search.rounds = 0\n")
    summary = toy.sgpo("study", toy.folder / "study.toml", "--rounds=1", "--json").json
    (flow,) = prefect_server.named(summary["study"])
    assert prefect_server.state(flow)["type"] == "COMPLETED"
    wanted = {"some/0", "none/1", "score · some"}
    eventually(lambda: wanted <= {task["name"] for task in prefect_server.of(flow, "task_runs")})
    artifacts = {a["type"]: a["data"] for a in prefect_server.of(flow, "artifacts")}
    assert artifacts.keys() == {"progress", "image", "markdown"}
    assert "after 4 of 4 runs" in artifacts["markdown"]
    assert f"{summary['differences'][0]['difference']:+.3f}" in artifacts["markdown"]


def test_a_run_that_fails_under_prefect_is_failed_there_and_in_its_artifacts(
    toy, prefect_server, reporting
):
    toy.scoring("sys.exit('no such metric')")
    outcome = toy.sgpo("run", "--json")
    assert (outcome.status, outcome.json["status"]) == (1, "failed")
    (flow,) = prefect_server.named(outcome.json["run"])
    assert prefect_server.state(flow)["type"] == "FAILED"
    (verdict,) = (a for a in prefect_server.of(flow, "artifacts") if "verdict" in str(a["key"]))
    assert "no such metric" in verdict["data"]
