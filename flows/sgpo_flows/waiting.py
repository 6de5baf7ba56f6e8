"""Showing in Prefect that the current flow run is waiting out an outage."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from uuid import UUID

from prefect.runtime import flow_run
from prefect.states import Running

from sgpo.common.text import redact
from sgpo.errors import Outage
from sgpo_flows.client import ServerDown, prefect_client

WAITING = "Waiting"  # the state's name


@contextmanager
def shown_as_waiting(outage: Outage, seconds: float) -> Iterator[None]:
    """Give the flow run the state `Waiting` for the block, with the cause and the next try's time.

    Its type stays `Running`, so that it can be cancelled, and is marked as crashed if it is killed.
    """
    next_try = datetime.now().astimezone() + timedelta(seconds=seconds)
    _propose(WAITING, f"{redact(str(outage))}\nThe next try is at {next_try:%H:%M:%S %Z}.")
    yield
    _propose("Running", None)


def _propose(name: str, message: str | None) -> None:
    """Ask for the state. The server declines if the run is being cancelled."""
    with suppress(ServerDown), prefect_client() as client:
        state = client.read_flow_run(own := UUID(flow_run.id)).state
        if not (state and state.is_cancelled()):
            client.set_flow_run_state(own, Running(name=name, message=message))
