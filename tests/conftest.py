"""Shared fixtures, and the `service` marker.

A test is marked `service` if it uses a fixture in SERVICES, or has a parameter in
SERVICE_CASES. `make test-fast` runs all the others.
"""

import copy
import gc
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
from tests.support.prefect_server import running_prefect
from tests.support.provider import Provider
from tests.support.services import missing
from tests.support.toy import Toy

gc.set_threshold(50_000)  # as `sgpo` does: collecting the tests imports many large libraries
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60,
    suppress_health_check=list(HealthCheck),
)  # fmt: skip
settings.load_profile("seeded")

SERVICES = {
    "image": "Docker",
    "postgres": "Postgres",
    "dask": "a Dask cluster",
    "prefect_home": "Prefect's server",
    "browser": "Chromium",
    "uv": "a package index",
    "small_disk": "root, to mount a file system",
}
SERVICE_CASES = ("docker", "postgres", "dask", "admire")  # admire downloads an embedding model
USER_SETTINGS = (
    "SGPO_STORE_URL",
    "SGPO_STORE_SNAPSHOTS",
    "OPENAI_API_KEY",
    "PREFECT_API_URL",
    "PREFECT_PROFILE",
)
# These xdist groups take minutes and mostly wait, so they start first, each on its own worker.
LONGEST_GROUPS = ("stack", "serve", "prefect")


@pytest.hookimpl(tryfirst=True)  # before `-m` selects, and before xdist reads the groups
def pytest_collection_modifyitems(items):
    for item in items:
        cases = item.callspec.params.values() if hasattr(item, "callspec") else ()
        named_so = any(isinstance(case, str) and case in SERVICE_CASES for case in cases)
        if named_so or SERVICES.keys() & item.fixturenames:
            item.add_marker(pytest.mark.service)
    items.sort(key=_start_order)


def _start_order(item):
    group = item.get_closest_marker("xdist_group")
    name = group.args[0] if group else None
    return LONGEST_GROUPS.index(name) if name in LONGEST_GROUPS else len(LONGEST_GROUPS)


@pytest.fixture(autouse=True)
def _no_service_unless_marked(request, monkeypatch):
    """Keeps the marker true: an unmarked test finds no Docker, and may ask for no service."""
    if request.node.get_closest_marker("service"):
        yield
        return
    monkeypatch.setenv("DOCKER_HOST", f"unix://{Path(__file__).with_name('no-docker.sock')}")
    yield
    used = [SERVICES[name] for name in request.fixturenames if name in SERVICES]
    assert not used, f"This test needs {used[0]}. Add @pytest.mark.service to it."


@pytest.fixture(scope="session", autouse=True)
def _own_environment():
    """The developer's own store, key and Prefect server stay out of every test and fixture."""
    with pytest.MonkeyPatch.context() as patch:
        for name in USER_SETTINGS:
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def toy(tmp_path):
    return Toy(tmp_path / "toy")


@pytest.fixture
def sim(tmp_path):
    return InMemoryToy(tmp_path / "sim")


@pytest.fixture
def copy_toy(tmp_path):
    """Copies a toy with its store, which is far quicker than running it again."""

    def copy_toy(original):
        toy = copy.deepcopy(original)
        toy.folder = shutil.copytree(original.folder, tmp_path / "copy", symlinks=True)
        toy.config = toy.folder / "sgpo.toml"
        return toy

    return copy_toy


@pytest.fixture(scope="session")
def _finished_once(tmp_path_factory):
    toy = Toy(tmp_path_factory.mktemp("finished"))
    toy.summary = toy.run()
    return toy


@pytest.fixture
def finished(_finished_once, copy_toy):
    """The toy after one confirmed run of two edits, whose summary is `finished.summary`."""
    return copy_toy(_finished_once)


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


@pytest.fixture(scope="session")
def prefect_server(prefect_home):
    """One Prefect server for every test in which starting a server is not the point."""
    with running_prefect(prefect_home) as server:
        yield server
