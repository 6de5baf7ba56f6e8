"""The Prefect server that a flow reports to: the configured one, or else one of our own."""

import ipaddress
import secrets
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_URL,
    get_current_settings,
    temporary_settings,
)

from sgpo.common.logs import get_logger
from sgpo.common.retry import OutageRetry
from sgpo.config import Config
from sgpo.errors import InputError
from sgpo.sandbox.server import run_server
from sgpo.store.database import OPENING_SECONDS
from sgpo_flows.contact import prefect_client
from sgpo_flows.crashes import expect_heartbeats

log = get_logger("sgpo.flows")
FLUSH_SECONDS = 20
# Started by Prefect, a server would die at Ctrl-C before the flow could report, and would outlive
# an sgpo that was killed.
COMMAND = (
    'exec "$SGPO_PYTHON" -P -m uvicorn --factory sgpo_flows.server_app:create_app '
    '--host "$SGPO_HOST" --port "$SGPO_PORT" --log-level error --timeout-graceful-shutdown 3'
)


@contextmanager
def prefect_server(config: Config) -> Iterator[None]:
    """For one run."""
    if is_configured():
        OutageRetry(min(config.outages.wait_seconds, OPENING_SECONDS)).call(greet)
        yield
        return
    log.info("Starting Prefect's temporary server")
    with _own({"PREFECT__SERVER_EPHEMERAL": "1"}, password=f"sgpo:{secrets.token_hex(16)}"):
        yield


@contextmanager
def server_with_ui(host: str, port: int) -> Iterator[None]:
    settings = get_current_settings()
    secret = settings.server.api.auth_string
    password = secret.get_secret_value() if secret else None
    if not (_is_loopback(host) or (password or "").partition(":")[2]):
        raise InputError(
            f"Whoever reaches Prefect's server can run commands here, so it will not listen on "
            f"{host} without authentication. Set PREFECT_SERVER_API_AUTH_STRING to user:password."
        )
    log.info("Starting Prefect's server")
    env = {"PREFECT_UI_API_URL": "/api", "PREFECT_UI_STATIC_DIRECTORY": str(settings.home / "ui")}
    with _own(env, password, host, port):
        yield


def is_configured() -> bool:
    return bool(get_current_settings().api.url)


def greet() -> None:
    with prefect_client() as client:
        client.hello()
        expect_heartbeats(client)


@contextmanager
def _own(
    env: dict[str, str], password: str | None, host: str = "127.0.0.1", port: int = 0
) -> Iterator[None]:
    env = env | get_current_settings().to_environment_variables(exclude_unset=True)
    env |= {"PREFECT__SERVER_FINAL": "1"}
    env |= {"PREFECT_SERVER_API_AUTH_STRING": password} if password else {}
    with (
        run_server(COMMAND, Path("/"), "Prefect's server", env, host, port) as url,
        temporary_settings({PREFECT_API_URL: f"{url}/api", PREFECT_API_AUTH_STRING: password}),
    ):
        try:
            yield
        finally:
            for worker in (APILogWorker, EventsWorker):
                worker.drain_all(timeout=FLUSH_SECONDS)
            time.sleep(1)  # it records task runs in the background, and would drop the last few


def _is_loopback(host: str) -> bool:
    try:
        found = socket.getaddrinfo(host, None)
    except OSError:
        raise InputError(f"--host {host!r} is no address. Give one of this machine's.") from None
    return all(ipaddress.ip_address(address[0]).is_loopback for *_, address in found)
