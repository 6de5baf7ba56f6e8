"""Calls to Prefect's server. One that is away is an outage, like any other."""

import queue
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

import httpx
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.events.worker import EventsWorker

from sgpo.errors import InputError, Outage

TAG = "sgpo"  # on every flow run of ours


class ServerAway(Outage):
    pass


@contextmanager
def absence_as_outage() -> Iterator[None]:
    try:
        yield
    except (httpx.TransportError, httpx.HTTPStatusError) as error:
        status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else 0
        if status in (401, 403):
            raise InputError(
                "Prefect's server refuses us. Set PREFECT_API_AUTH_STRING to its user:password, "
                "or PREFECT_API_KEY for Prefect Cloud."
            ) from None
        raise ServerAway(
            f"Prefect's server does not answer ({status or type(error).__name__}). Start it, "
            "correct PREFECT_API_URL, or go on without it by adding --no-prefect."
        ) from None


@contextmanager
def prefect_client() -> Iterator[SyncPrefectClient]:
    with absence_as_outage(), get_client(sync_client=True) as client:
        yield client


def drop_unsent_events() -> None:
    """At exit Prefect spends ten seconds or more on each, and has no public way to give up."""
    with suppress(AttributeError):
        for worker in list(cast(Any, EventsWorker)._instances.values()):
            with suppress(queue.Empty):
                while worker._queue.get_nowait():
                    worker._queue.task_done()
