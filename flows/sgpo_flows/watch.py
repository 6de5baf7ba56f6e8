"""A thread beside a flow's work. It refreshes the artifacts, and stops the work if it must."""

import contextvars
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.runtime import flow_run

from sgpo.common.logs import get_logger
from sgpo.common.retry import OutageRetry
from sgpo.config import Config
from sgpo.errors import Cancelled, Halted, Outage, SgpoError
from sgpo_flows.contact import prefect_client

log = get_logger("sgpo.flows")
TICK_SECONDS = 3
Refresh = Callable[[SyncPrefectClient], None]


@contextmanager
def watched(config: Config, refresh: Refresh, halt: Callable[[], None]) -> Iterator[None]:
    """Inside a flow."""
    watch = _Watch(OutageRetry(config.outages.wait_seconds), refresh, halt)
    thread = threading.Thread(target=contextvars.copy_context().run, args=[watch.keep], daemon=True)
    thread.start()
    try:
        yield
    except Halted as halted:
        raise watch.reason or halted from None
    finally:
        watch.over.set()
        watch.patience.end()
        thread.join()


class _Watch:
    def __init__(self, patience: OutageRetry, refresh: Refresh, halt: Callable[[], None]) -> None:
        self.over, self.patience = threading.Event(), patience
        self.reason: SgpoError | None = None
        self._has_warned = False
        self._refresh, self._halt, self._flow_run = refresh, halt, UUID(flow_run.id)

    def keep(self) -> None:
        try:
            while not self.over.wait(TICK_SECONDS):
                self.patience.call(self._attend)
        except (Outage, Cancelled) as reason:
            self.reason = reason
            self._halt()

    def _attend(self) -> None:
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
