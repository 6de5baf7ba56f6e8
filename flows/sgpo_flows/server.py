"""The Prefect server that a flow reports to: the configured one, or else a temporary one."""

import secrets
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from prefect.client.orchestration import get_client
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_URL,
    get_current_settings,
    temporary_settings,
)

from sgpo.errors import Outage
from sgpo.logs import get_logger
from sgpo.sandbox.server import served

log = get_logger("sgpo.flows")
FLUSH_SECONDS = 20
# What Prefect itself runs as its temporary server. Started by Prefect, it would die at Ctrl-C
# before the flow could report, and would outlive an sgpo that was killed.
TEMPORARY = (
    'exec "$SGPO_PYTHON" -P -m uvicorn --factory prefect.server.api.server:create_app '
    '--host 127.0.0.1 --port "$SGPO_PORT" --log-level error'
)


@contextmanager
def prefect_server() -> Iterator[None]:
    with ExitStack() as closing:
        if not get_current_settings().api.url:
            closing.enter_context(_temporary())
        with get_client(sync_client=True) as client:
            if problem := client.api_healthcheck():
                raise Outage(
                    f"Prefect's server does not answer ({type(problem).__name__}). Start it, "
                    "correct PREFECT_API_URL, or go on without it by adding --no-prefect."
                )
        yield


@contextmanager
def _temporary() -> Iterator[None]:
    log.info("Starting Prefect's temporary server")
    password = f"sgpo:{secrets.token_hex(16)}"  # otherwise any web page could drive it
    env = get_current_settings().to_environment_variables(exclude_unset=True) | {
        "PREFECT__SERVER_EPHEMERAL": "1",
        "PREFECT__SERVER_FINAL": "1",
        "PREFECT_SERVER_API_AUTH_STRING": password,
    }
    with (
        served(TEMPORARY, Path.cwd(), "Prefect's temporary server", env) as url,
        temporary_settings({PREFECT_API_URL: f"{url}/api", PREFECT_API_AUTH_STRING: password}),
    ):
        try:
            yield
        finally:
            for worker in (APILogWorker, EventsWorker):
                worker.drain_all(timeout=FLUSH_SECONDS)
            time.sleep(1)  # it records task runs in the background, and would drop the last few
