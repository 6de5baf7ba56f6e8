"""Calls to Prefect's server. A server that does not answer is an outage, like any other."""

from collections.abc import Iterator
from contextlib import contextmanager

import httpx
from prefect.client.orchestration import SyncPrefectClient, get_client

from sgpo.errors import InputError, Outage

TAG = "sgpo"  # on every flow run of ours


class ServerDown(Outage):
    """Prefect's server does not answer."""


@contextmanager
def server_errors_as_ours() -> Iterator[None]:
    """Raise `InputError` if the server refuses our credentials, and `ServerDown` otherwise."""
    try:
        yield
    except (httpx.TransportError, httpx.HTTPStatusError) as error:
        status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else 0
        if status in (401, 403):
            raise InputError(
                "Prefect's server refuses us. Set PREFECT_API_AUTH_STRING to its user:password, "
                "or PREFECT_API_KEY for Prefect Cloud. If it is your own `sgpo serve`, use the "
                "same PREFECT_HOME as it does."
            ) from None
        raise ServerDown(
            f"Prefect's server does not answer ({status or type(error).__name__}). Start it, "
            "correct PREFECT_API_URL, or go on without it by adding --no-prefect."
        ) from None


@contextmanager
def prefect_client() -> Iterator[SyncPrefectClient]:
    """Open a client whose network errors become sgpo's own."""
    with server_errors_as_ours(), get_client(sync_client=True) as client:
        yield client
