import json
import os
import signal
import socket
import sqlite3
from contextlib import closing

import pytest

from tests.support.services import eventually
from tests.support.toy import Toy

pytestmark = pytest.mark.xdist_group("prefect")


@pytest.fixture(autouse=True)
def home(prefect_home, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(prefect_home))
    return prefect_home


def recorded(home, query, *values):
    with closing(sqlite3.connect(home / "prefect.db")) as database:
        return database.execute(query, values).fetchall()


def test_a_run_is_a_flow_of_named_tasks_and_ends_as_it_does_without_prefect(toy, home, tmp_path):
    process = toy.spawn("run", "--json")
    out, err = process.communicate(timeout=400)
    assert process.returncode == 0, err
    summary = json.loads(out)
    assert summary["candidates"] == Toy(tmp_path / "twin").run()["candidates"]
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


def test_ctrl_c_under_prefect_exits_130_and_leaves_the_run_resumable(toy, tmp_path):
    toy.write("harness/app.sh", f"touch {tmp_path}/started; sleep 600")
    with toy.spawn("run", "--json") as process:
        eventually((tmp_path / "started").exists, seconds=300)
        os.killpg(process.pid, signal.SIGINT)
        out, err = process.communicate(timeout=60)
    assert (process.returncode, json.loads(out)["status"]) == (130, "interrupted")
    assert "Traceback" not in err


def test_a_configured_server_that_is_away_pauses_the_run(toy, monkeypatch):
    toy.set(outages={"wait_seconds": 0})
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}/api")
        process = toy.spawn("run", "--json")
        out, err = process.communicate(timeout=200)
    assert (process.returncode, json.loads(out)["status"]) == (75, "paused")
    assert "--no-prefect" in err


def test_a_study_is_a_flow_whose_summary_is_an_artifact(toy, home):
    toy.write("study.toml", "seeds = 2\n[conditions]\nsome = {}\nnone.search.rounds = 0\n")
    process = toy.spawn("study", toy.folder / "study.toml", "--rounds=1", "--json")
    out, err = process.communicate(timeout=400)
    assert process.returncode == 0, err
    summary = json.loads(out)
    ((flow, state),) = recorded(
        home, "SELECT id, state_type FROM flow_run WHERE name = ?", summary["study"]
    )
    tasks = {
        name for (name,) in recorded(home, "SELECT name FROM task_run WHERE flow_run_id = ?", flow)
    }
    assert (state, {"some/0", "none/1", "score · some"} <= tasks) == ("COMPLETED", True)
    artifacts = dict(recorded(home, "SELECT type, data FROM artifact WHERE flow_run_id = ?", flow))
    assert artifacts.keys() == {"progress", "image", "markdown"}
    assert "after 4 of 4 runs" in artifacts["markdown"]
    assert f"{summary['differences'][0]['difference']:+.3f}" in artifacts["markdown"]
