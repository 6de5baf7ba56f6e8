"""`sgpo serve`: Prefect's runner, kept going for as long as the service is."""

import asyncio
import contextlib
import signal
import time
from collections.abc import Callable, Sequence
from pathlib import Path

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
from sgpo_flows.notifications import load_block
from sgpo_flows.server import is_configured, prepare_server, server_with_ui

log = get_logger("sgpo.flows")
RETRY_SECONDS = 10


class Service(Record):
    """Where a running service is, and what it serves."""

    ui: str
    api: str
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
                contextlib.nullcontext() if is_configured() else server_with_ui(host, port),
                # A night's process imports from its working folder before anywhere else.
                contextlib.chdir("/"),
                server_errors_as_ours(),
            ):
                runner = Runner("sgpo", limit=None, pause_on_shutdown=False)
                service = _set_up(runner, configs, plans)
                if not started:
                    announce(service)
                started = True
                log.info(f"Serving {count(len(plans), 'deployment')}")
                asyncio.run(_poll(runner, alive_file))
                return
        except Outage as outage:
            if not started:
                raise
            log.warning(f"{outage} Trying again in {RETRY_SECONDS} s.")
            signal.signal(signal.SIGTERM, signal.default_int_handler)  # the runner had taken it
            time.sleep(RETRY_SECONDS)


def _set_up(runner: Runner, configs: Sequence[Config], plans: Sequence[Plan]) -> Service:
    prepare_server()
    for config in configs:
        with (
            contextlib.suppress(RunBlocked),
            Project(config) as project,
            run_lock(project),
            prefect_client() as client,
        ):
            mark_killed(client, recent_runs(project), living=None)
    for block in {plan.notify for plan in plans if plan.notify}:
        try:
            load_block(block)
        except InputError as problem:  # only a warning, since the block is created in the UI
            log.warning(str(problem))
    settings = get_current_settings()
    api = str(settings.api.url)
    ui = settings.ui_url or api.removesuffix("/api")
    return Service(ui=ui, api=api, deployments=[deploy(runner, plan) for plan in plans])


async def _poll(runner: Runner, alive_file: Path | None) -> None:
    polling, last = asyncio.ensure_future(runner.start()), None
    while not (await asyncio.wait([polling], timeout=1))[0]:
        if alive_file and runner.last_polled != last:
            last = runner.last_polled
            with contextlib.suppress(OSError):
                alive_file.touch()
    if error := polling.exception():
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        raise Outage(f"Prefect's server can no longer be polled: {error}")
