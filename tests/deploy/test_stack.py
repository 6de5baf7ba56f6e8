"""deploy/compose.yaml itself, on whichever base images can be had here."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest

from tests.support.service import Prefect
from tests.support.services import free_port, missing

ROOT = Path(__file__).parents[2]


@pytest.fixture
def stack(image, tmp_path):
    plugin = subprocess.run(["docker", "compose", "version"], capture_output=True, check=False)
    if plugin.returncode and not shutil.which("docker-compose"):
        missing("Docker Compose is not installed")
    images = subprocess.check_output([ROOT / "scripts/stack_images.sh"], text=True).split()
    env = os.environ | dict(line.split("=") for line in images)
    env |= {"SGPO_STACK": str(tmp_path / "stack"), "SGPO_UI_PORT": str(free_port())}

    def stack(*arguments, status=0):
        command = [ROOT / "deploy/stack", *arguments]
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    stack.url = f"http://127.0.0.1:{env['SGPO_UI_PORT']}"
    yield stack
    stack("compose", "down", "--volumes", "--timeout", "1")


@pytest.mark.xdist_group("stack")
def test_a_run_outlasts_down_and_up_and_a_backup_restores(stack, docker_toy, tmp_path):
    toy = docker_toy.set(
        search={"rounds": 1}, nightly={"promote": True, "cron": "0 0 29 2 *"}
    ).committed()
    assert stack.url in stack("up", toy.config)
    settings = dict(
        line.split("=", 1) for line in (tmp_path / "stack/stack.env").read_text().splitlines()
    )
    assert (tmp_path / "stack/stack.env").stat().st_mode & 0o077 == 0
    assert httpx.post(f"{stack.url}/api/deployments/filter").status_code == 401
    own = stack("compose", "ps", "-q").split()
    containers = json.loads(subprocess.check_output(["docker", "inspect", *own]))
    assert [c["State"]["Health"]["Status"] for c in containers] == ["healthy"] * 3
    published = [
        b for c in containers for bs in (c["HostConfig"]["PortBindings"] or {}).values() for b in bs
    ]
    assert [binding["HostIp"] for binding in published] == ["127.0.0.1"]

    prefect = Prefect(stack.url, auth=("sgpo", settings["PREFECT_PASSWORD"]))
    assert prefect.ending(night := prefect.start_night(toy.config))["type"] == "COMPLETED"
    summary = json.loads(stack("sgpo", "show", "--json"))
    assert (summary["verdict"], summary["branch"] in toy.git("branch")) == ("confirmed", True)
    assert settings["POSTGRES_PASSWORD"] not in json.dumps(prefect.of(night, "artifacts")) + stack(
        "compose", "logs"
    )

    stack("down")
    stack("up")
    assert json.loads(stack("sgpo", "show", "--json")) == summary
    assert prefect.state(night)["type"] == "COMPLETED"

    stack("backup", tmp_path / "backup")
    stack("compose", "down", "--volumes", "--timeout", "1")
    stack("restore", tmp_path / "nowhere", status=2)
    stack("restore", tmp_path / "backup")
    assert json.loads(stack("sgpo", "show", "--json")) == summary
    assert "+handle" in stack("sgpo", "diff")
    assert len(prefect.of(night, "artifacts")) == 6
