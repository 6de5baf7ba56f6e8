import json
import os
import signal
import socket
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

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


def test_a_flow_deletes_its_projects_old_flow_runs_and_nobody_elses(toy, prefect_server, reporting):
    def ended(tags, days_ago):
        post, then = prefect_server.post, datetime.now(UTC) - timedelta(days=days_ago)
        state = {"type": "SCHEDULED", "state_details": {"scheduled_time": then.isoformat()}}
        flow = post("/flows/", name="earlier")["id"]
        own = post("/flow_runs/", flow_id=flow, tags=tags, state=state)["id"]
        post(f"/flow_runs/{own}/set_state", state={"type": "COMPLETED"})
        post("/artifacts/", key="verdict", data="Good", flow_run_id=own)
        line = {"name": "sgpo", "level": 20, "message": "Done", "timestamp": then.isoformat()}
        prefect_server.ask("POST", "/logs/", json=[line | {"flow_run_id": own}])
        return own

    def traces(own):
        return [
            len(prefect_server.post("/flow_runs/filter", flow_runs={"id": {"any_": [own]}})),
            *(
                len(
                    prefect_server.post(
                        f"/{what}/filter", **{what: {"flow_run_id": {"any_": [own]}}}
                    )
                )
                for what in ("artifacts", "logs")
            ),
        ]

    with toy.one_edit().project() as project:
        ours = ["sgpo", project.name]
    old, others = ended(ours, 31), [ended(ours, 29), ended(["sgpo", "another"], 31), ended([], 400)]
    assert toy.sgpo("run", "--rounds", 0).status == 0
    eventually(lambda: traces(old) == [0, 0, 0])
    assert [traces(other) for other in others] == [[1, 1, 1]] * 3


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
