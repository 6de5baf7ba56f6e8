"""A Prefect server that tests share."""

from contextlib import closing, contextmanager
from pathlib import Path

from sgpo.sandbox.server import run_server
from tests.support.service import Prefect


@contextmanager
def running_prefect(home):
    """Yields its API. A process with the variables in its `env` reports to it."""
    from sgpo_flows.server import COMMAND  # noqa: PLC0415 - slow to import

    env = {"PREFECT_HOME": str(home)}
    with run_server(f"{COMMAND} --temporary", Path("/"), "Prefect's server", env) as url:
        server = Prefect(url)
        server.env = env | {"PREFECT_API_URL": f"{url}/api"}
        with closing(server.http):
            yield server
