"""A thread beside a flow's work, which refreshes the artifacts and notices a cancellation."""

import contextvars
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.runtime import flow_run

from sgpo.common.logs import get_logger
from sgpo.common.retry import OutageRetry
from sgpo.errors import Cancelled, Halted, Outage, SgpoError
from sgpo_flows.client import prefect_client
from sgpo_flows.events import events_without_backoff

log = get_logger("sgpo.flows")
POLL_SECONDS = 3
Publish = Callable[[SyncPrefectClient], None]


@contextmanager
def monitor(wait_seconds: float, refresh: Publish, halt: Callable[[], None]) -> Iterator[None]:
    """Watch the current flow run while the block works.

    Args:
        wait_seconds: For how long the server may be down.
        refresh: Is called every few seconds to update the artifacts.
        halt: Must make the block raise `Halted`. It is called from the monitor's thread.

    Raises:
        Cancelled: The flow run was cancelled in Prefect.
        Outage: The server stayed down.
    """
    watcher = _Watcher(OutageRetry(wait_seconds), refresh, halt)
    context = contextvars.copy_context()
    thread = threading.Thread(target=context.run, args=[watcher.run], daemon=True)
    thread.start()
    try:
        with events_without_backoff():
            yield
    except Halted as halted:
        raise watcher.halt_reason or halted from None
    finally:
        watcher.stop()
        thread.join()


class _Watcher:
    def __init__(self, retry: OutageRetry, refresh: Publish, halt: Callable[[], None]) -> None:
        self.halt_reason: SgpoError | None = None
        self._retry, self._refresh, self._halt = retry, refresh, halt
        self._flow_run = UUID(flow_run.id)
        self._stopped, self._has_warned = threading.Event(), False

    def run(self) -> None:
        try:
            while not self._stopped.wait(POLL_SECONDS):
                self._retry.call(self._poll)
        except (Outage, Cancelled) as reason:
            if not self._stopped.is_set():
                self.halt_reason = reason
                self._halt()

    def stop(self) -> None:
        self._stopped.set()
        self._retry.end()

    def _poll(self) -> None:
        try:
            with prefect_client() as client:
                # Prefect itself can only cancel a flow that a deployment started.
                state = client.read_flow_run(self._flow_run).state
                if state and (state.is_cancelling() or state.is_cancelled()):
                    raise Cancelled("The run was cancelled in Prefect.")
                self._refresh(client)
        except (Outage, Cancelled):
            raise
        except Exception as error:
            if not self._has_warned:
                log.warning(f"The artifacts could not be refreshed: {error}")
            self._has_warned = True
