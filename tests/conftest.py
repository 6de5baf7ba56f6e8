import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import docker
import pytest
from hypothesis import HealthCheck, settings

from sgpo.sandbox.container import LABEL
from tests.support.provider import Provider
from tests.support.services import missing
from tests.support.toy import Toy

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60,
    suppress_health_check=list(HealthCheck),
)  # fmt: skip
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    for name in ("SGPO_STORE_URL", "OPENAI_API_KEY", "PREFECT_API_URL", "PREFECT_PROFILE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def toy(tmp_path):
    return Toy(tmp_path / "toy")


@pytest.fixture
def provider():
    with Provider() as server:
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def image():
    if not (name := os.environ.get("SGPO_TEST_IMAGE")):
        missing("No Docker image: run `make test`, or set SGPO_TEST_IMAGE to `make image`'s output")
    return name


@pytest.fixture
def uv():
    own = Path(__file__).parents[1] / ".tools/uv/bin"
    return shutil.which("uv") or shutil.which("uv", path=own) or missing("uv is not installed")


@pytest.fixture
def containers(image, tmp_path):
    """Lists the containers of the project named by `tmp_path`, and holds it to leaving none."""
    with closing(docker.from_env()) as client:

        def listed():
            return client.api.containers(all=True, filters={"label": f"{LABEL}={tmp_path}"})

        yield listed
        assert listed() == []


@pytest.fixture
def docker_toy(toy, image, containers, tmp_path):
    return toy.set(
        sandbox={"kind": "docker", "image": image},
        proposer={"command": "python3 edit.py"},
        store={"project": str(tmp_path)},
    )


@pytest.fixture(scope="session")
def postgres():
    """The URL of a server of the tests' own."""
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    if not (initdb := next(filter(None, found), None)):
        missing("Postgres is not installed")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    user = "nobody" if os.getuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        call("initdb", "--username=sgpo", "--auth=trust", "--encoding=UTF8", "--no-sync")
        options = f"-p {port} -k {folder} -c listen_addresses=127.0.0.1 -c fsync=off"
        call("pg_ctl", "-o", options, "-l", f"{folder}/log", "--wait", "start")
        yield f"postgresql://sgpo@127.0.0.1:{port}/postgres"
        call("pg_ctl", "--mode=immediate", "stop")
