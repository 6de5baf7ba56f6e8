"""The Prefect server that a flow reports to: the configured one, or else one of our own.

Only Prefect's settings are imported here, so that a server can boot while the rest is imported.
"""

import ipaddress
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol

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

log = get_logger("sgpo.flows")
FLUSH_SECONDS = 20
# We start the server ourselves. If Prefect did, Ctrl-C would end it before the flow could report,
# and it would outlive an sgpo that was killed.
COMMAND = 'exec "$SGPO_PYTHON" -P -m sgpo_flows.server_app "$SGPO_HOST" "$SGPO_PORT"'


class Server(Protocol):
    """A Prefect server, which may still be booting."""

    def connect(self, config: Config) -> AbstractContextManager[None]:
        """Wait for the server, and have the flows in the block report to it.

        Raises:
            Outage: It does not answer.
            InputError: It failed to start, or refuses our credentials.
        """


def server_for_run() -> AbstractContextManager[Server]:
    """Return the configured server, or else a temporary one, which boots in the background."""
    return ConfiguredServer() if is_configured() else TemporaryServer()


def is_configured() -> bool:
    """Whether the user's environment or Prefect profile names a server."""
    return bool(get_current_settings().api.url)


class ConfiguredServer(AbstractContextManager["ConfiguredServer"]):
    """The server that Prefect's settings name."""

    @contextmanager
    def connect(self, config: Config) -> Iterator[None]:
        OutageRetry(min(config.outages.wait_seconds, OPENING_SECONDS)).call(prepare_server)
        yield

    def __exit__(self, *_: object) -> None:
        """Leave it running, since it is not ours."""


class TemporaryServer(AbstractContextManager["TemporaryServer"]):
    """A server for one run, with no UI and a one-time password."""

    def __init__(self) -> None:
        log.info("Starting Prefect's temporary server")
        self._password = f"sgpo:{secrets.token_hex(16)}"
        self._url, self._stopping = Future[str](), threading.Event()
        env = _server_environment(self._password)
        self._thread = threading.Thread(target=self._serve, args=[env], daemon=True)
        self._thread.start()

    @contextmanager
    def connect(self, config: Config) -> Iterator[None]:
        with _reporting_to(self._url.result(), self._password):
            yield

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        # An early error does not wait for the boot. The server then stops as soon as it is up.
        if self._url.done():
            self._thread.join()

    def _serve(self, env: dict[str, str]) -> None:
        try:
            with run_server(f"{COMMAND} --temporary", Path("/"), "Prefect's server", env) as url:
                self._url.set_result(url)
                self._stopping.wait()
        except Exception as error:
            self._url.set_exception(error)


@contextmanager
def server_with_ui(host: str, port: int) -> Iterator[None]:
    """Run a server with the UI, and have the flows in the block report to it.

    Raises:
        InputError: The address is taken, or is beyond loopback and no password is set.
    """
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
    env |= _server_environment(password)
    with (
        run_server(COMMAND, Path("/"), "Prefect's server", env, host, port) as url,
        _reporting_to(url, password),
    ):
        yield


def prepare_server() -> None:
    """Check that the server answers, and have it mark silent flow runs as crashed."""
    from sgpo_flows.client import prefect_client
    from sgpo_flows.crashes import expect_heartbeats

    with prefect_client() as client:
        client.hello()
        expect_heartbeats(client)


def _server_environment(password: str | None) -> dict[str, str]:
    env = get_current_settings().to_environment_variables(exclude_unset=True)
    if password:
        env["PREFECT_SERVER_API_AUTH_STRING"] = password
    return env


@contextmanager
def _reporting_to(url: str, password: str | None) -> Iterator[None]:
    """Point Prefect at our own server, and send it all that is queued before it stops."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    with temporary_settings({PREFECT_API_URL: f"{url}/api", PREFECT_API_AUTH_STRING: password}):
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
