"""The Prefect server that a flow reports to: the configured one, or else one of our own.

Only Prefect's settings are imported here, so that a server can boot while the rest is imported.
"""

import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Protocol

from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_URL,
    get_current_settings,
    temporary_settings,
)

from sgpo.common.files import make_private
from sgpo.common.logs import get_logger
from sgpo.common.retry import OutageRetry
from sgpo.config import Config
from sgpo.errors import InputError
from sgpo.sandbox.server import run_server
from sgpo.store.database import OPENING_SECONDS
from sgpo_flows.password import claim_address, ensure_password, new_password, password_for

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
        retry = OutageRetry(min(config.outages.wait_seconds, OPENING_SECONDS))
        with temporary_settings(retry.call(_sign_in)):
            yield

    def __exit__(self, *_: object) -> None:
        """Leave it running, since it is not ours."""


class TemporaryServer(AbstractContextManager["TemporaryServer"]):
    """A server for one run, with no UI and a one-time password."""

    def __init__(self) -> None:
        log.info("Starting Prefect's temporary server")
        self._password = new_password()
        self._url, self._stopping = Future[str](), threading.Event()
        env = _prepare_home(self._password)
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
def server_with_ui(host: str, port: int) -> Iterator[str]:
    """Run a server with the UI and a password, yield its URL, and have flows report to it.

    Raises:
        InputError: The address is taken or is none, or there can be no password.
    """
    try:
        socket.getaddrinfo(host, None)
    except (OSError, UnicodeError):
        raise InputError(f"--host {host!r} is no address. Give one of this machine's.") from None
    password, home = ensure_password(), get_current_settings().home
    log.info("Starting Prefect's server")
    env = {"PREFECT_UI_API_URL": "/api", "PREFECT_UI_STATIC_DIRECTORY": str(home / "ui")}
    env |= _prepare_home(password)
    with (
        run_server(COMMAND, Path("/"), "Prefect's server", env, host, port) as url,
        claim_address(f"{url}/api"),
        _reporting_to(url, password),
    ):
        yield url


def prepare_server() -> None:
    """Check that the server answers, and have it mark silent flow runs as crashed."""
    from sgpo_flows.client import prefect_client
    from sgpo_flows.crashes import expect_heartbeats

    with prefect_client() as client:
        client.hello()
        expect_heartbeats(client)


def _sign_in() -> dict[Any, str]:
    """Prepare the configured server, and return the settings that it needs if it is our own."""
    api, access = get_current_settings().api, dict[Any, str]()
    given = str(api.url).rstrip("/")
    for url in (given, given.replace("//localhost:", "//127.0.0.1:")):
        if not api.auth_string and (password := password_for(url)):
            access = {PREFECT_API_URL: url, PREFECT_API_AUTH_STRING: password}
    with temporary_settings(access):
        prepare_server()
    return access


def _prepare_home(password: str) -> dict[str, str]:
    """Make an existing database private, and return the variables for a server on it."""
    settings = get_current_settings()
    make_private(*settings.home.glob("prefect.db*"))
    env = settings.to_environment_variables(exclude_unset=True)
    return env | {"PREFECT_SERVER_API_AUTH_STRING": password}


@contextmanager
def _reporting_to(url: str, password: str) -> Iterator[None]:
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
