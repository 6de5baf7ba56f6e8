"""`sgpo serve`: Prefect's runner, kept going for as long as the service is."""

import asyncio
import contextlib
import os
import signal
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from urllib.parse import urlsplit
from uuid import UUID

from prefect.runner import Runner
from prefect.settings import get_current_settings

from sgpo.common.logs import get_logger
from sgpo.common.text import count
from sgpo.config import Config
from sgpo.errors import InputError, Outage, RunBlocked
from sgpo.project import Project
from sgpo.search.lifecycle import run_lock
from sgpo.store.records import Record
from sgpo_flows.client import prefect_client, server_errors_as_ours
from sgpo_flows.crashes import mark_killed, recent_runs
from sgpo_flows.deployments import Plan, deploy, plan_for
from sgpo_flows.night_lock import night_lock
from sgpo_flows.notifications import load_block
from sgpo_flows.password import password_file
from sgpo_flows.schedule import retry_crashed_night
from sgpo_flows.server import ConfiguredServer, is_configured, prepare_server, server_with_ui

log = get_logger("sgpo.flows")
RETRY_SECONDS = 5


class Service(Record):
    """Where a running service is, and what it serves."""

    ui: str
    api: str
    password_file: str | None  # None where the server or its password is the user's own
    deployments: list[Plan]


def serve(
    configs: Sequence[Config],
    host: str,
    port: int,
    alive_file: Path | None,
    announce: Callable[[Service], None],
) -> None:
    """Run each harness on its schedule until SIGTERM. Once started, it outlasts any outage.

    Args:
        configs: One for each harness.
        host: Where Prefect's server listens, unless the user has configured one.
        port: That server's port.
        alive_file: Is touched after each poll of the server.
        announce: Is called once, when the service is up.

    Raises:
        InputError: A harness could never run, or the server cannot be started.
        Outage: The configured server is down at the start.
    """
    plans, started = [plan_for(config) for config in configs], False
    if len({plan.name for plan in plans}) < len(plans):
        raise InputError(
            "Two of these files name the same project, as a copied folder does. "
            "Give each once, or a store.project of its own."
        )
    while True:
        try:
            with (
                _server(configs[0], host, port) as url,
                # A night's process imports from its working folder before anywhere else.
                contextlib.chdir("/"),
                server_errors_as_ours(),
            ):
                runner = Runner("sgpo", limit=None, pause_on_shutdown=False)
                service = _set_up(runner, configs, plans, password_file() if url else None)
                if not started:
                    announce(service)
                started, port = True, urlsplit(url or "").port or port  # the announced address
                log.info(f"Serving {count(len(plans), 'deployment')}")
                # The runner prints tracebacks there when it gives up on a server.
                with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
                    asyncio.run(_poll(runner, alive_file, url))
                return
        except Exception as problem:  # such as a port that is taken, or a server too busy to deploy
            if not started:
                raise
            log.warning(f"{problem} Trying again in {RETRY_SECONDS} s.")
            signal.signal(signal.SIGTERM, signal.default_int_handler)  # the runner had taken it
            time.sleep(RETRY_SECONDS)


@contextlib.contextmanager
def _server(config: Config, host: str, port: int) -> Iterator[str | None]:
    """Report to the configured server, or else start one and yield its URL."""
    if is_configured():
        with ConfiguredServer().connect(config):
            yield None
    else:
        with server_with_ui(host, port) as url:
            prepare_server()
            yield url


def _set_up(
    runner: Runner, configs: Sequence[Config], plans: Sequence[Plan], password: Path | None
) -> Service:
    for block in {plan.notify for plan in plans if plan.notify}:
        try:
            load_block(block)
        except InputError as problem:  # only a warning, since the block is created in the UI
            log.warning(str(problem))
    deployed = [deploy(runner, plan) for plan in plans]
    for config, (deployment, _) in zip(configs, deployed, strict=True):
        with contextlib.suppress(RunBlocked):
            _recover(config, deployment)
    settings = get_current_settings()
    api = str(settings.api.url)
    return Service(
        ui=settings.ui_url or api.removesuffix("/api"),
        api=api,
        password_file=str(password) if password else None,
        deployments=[plan for _, plan in deployed],
    )


def _recover(config: Config, deployment: UUID) -> None:
    """Mark killed flow runs, and have a night that was killed with the last `serve` go on."""
    with Project(config) as project, night_lock(config), run_lock(project):
        runs = recent_runs(project)
        with prefect_client() as client:
            mark_killed(client, runs, living=None)
        if runs and retry_crashed_night(deployment, runs[0], config.nightly.hours):
            log.info(f"The night of run {runs[0]} was cut short, and goes on now")


async def _poll(runner: Runner, alive_file: Path | None, own_server: str | None) -> None:
    polling, last = asyncio.ensure_future(runner.start()), None
    while not (await asyncio.wait([polling], timeout=1))[0]:
        if own_server and not runner.stopping and _has_ended(own_server):
            raise Outage("Prefect's server has stopped.")
        if alive_file and runner.last_polled != last:
            last = runner.last_polled
            with contextlib.suppress(OSError):
                alive_file.touch()
    if error := polling.exception():
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        raise Outage(f"Prefect's server can no longer be polled: {error}")


def _has_ended(server: str) -> bool:
    """Whether nothing listens there. A server that is only slow has not ended."""
    address = urlsplit(server)
    try:
        socket.create_connection((address.hostname, address.port or 0), timeout=1).close()
    except OSError as error:
        return isinstance(error, ConnectionRefusedError)
    return False
