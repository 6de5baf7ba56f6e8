"""A thread beside the search. It refreshes the artifacts, and stops the search if it must."""

import contextvars
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from sgpo.errors import Cancelled, Halted, Outage, SgpoError
from sgpo.logs import get_logger
from sgpo.patience import Patience
from sgpo.search.context import Search
from sgpo_flows.artifacts import Artifacts
from sgpo_flows.contact import prefect_client

log = get_logger("sgpo.flows")
TICK_SECONDS, REDRAW_SECONDS = 3, 20


@contextmanager
def watched(search: Search, artifacts: Artifacts, flow_run: UUID) -> Iterator[None]:
    watch = _Watch(search, artifacts, flow_run)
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
    def __init__(self, search: Search, artifacts: Artifacts, flow_run: UUID) -> None:
        self._search, self._artifacts, self._flow_run = search, artifacts, flow_run
        self.over, self.patience = threading.Event(), Patience(search.config.outages.wait_seconds)
        self.reason: SgpoError | None = None
        self._drawn_at, self._drawn_round = -float("inf"), 0

    def keep(self) -> None:
        try:
            while not self.over.wait(TICK_SECONDS):
                self.patience.call(self._tick)
        except (Outage, Cancelled) as reason:
            self.reason = reason
            self._search.bench.halt()
        except Exception as error:
            log.warning(f"The artifacts will not be refreshed until the run ends: {error}")

    def _tick(self) -> None:
        with prefect_client() as client:
            # Prefect itself can only cancel a flow that a deployment started.
            state = client.read_flow_run(self._flow_run).state
            if state and (state.is_cancelling() or state.is_cancelled()):
                raise Cancelled("The run was cancelled in Prefect.")
            rounds = self._search.run().rounds_done
            if rounds == self._drawn_round or time.monotonic() < self._drawn_at + REDRAW_SECONDS:
                self._artifacts.show_progress(client)
            else:
                self._artifacts.show_all(client)
                self._drawn_at, self._drawn_round = time.monotonic(), rounds
