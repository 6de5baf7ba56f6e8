import os
import shutil
from contextlib import closing
from pathlib import Path

import docker
import pytest
from hypothesis import HealthCheck, settings

from sgpo.sandbox.container import LABEL
from tests.support.in_memory import InMemoryToy
from tests.support.postgres import running_postgres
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
    for name in (
        "SGPO_STORE_URL",
        "SGPO_STORE_SNAPSHOTS",
        "OPENAI_API_KEY",
        "PREFECT_API_URL",
        "PREFECT_PROFILE",
    ):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def toy(tmp_path):
    return Toy(tmp_path / "toy")


@pytest.fixture
def sim(tmp_path):
    return InMemoryToy(tmp_path / "sim")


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
    with running_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def store_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/store.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture(scope="session")
def dask():
    """With one worker."""
    from tests.support.cluster import Dask  # noqa: PLC0415 - slow to import

    with closing(Dask()) as cluster, cluster.worker():
        yield cluster


@pytest.fixture(scope="session")
def prefect_home(tmp_path_factory):
    """Shared, since Prefect takes long to create its database."""
    return tmp_path_factory.mktemp("prefect")
