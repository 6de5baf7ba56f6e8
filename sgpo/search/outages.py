"""Waiting out an outage that has stopped a run, and then going on from where it stood.

Each try opens the sandbox and the models anew, as `resume` does. So nothing stays open during a
wait, and the wait counts against no cap on minutes.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import TypeVar

from sgpo.common.logs import get_logger
from sgpo.common.text import duration
from sgpo.errors import Halted, Outage
from sgpo.project import Project
from sgpo.sandbox.factory import NoEngine
from sgpo.sandbox.job import SandboxDown
from sgpo.store.history import count_results

log = get_logger(__name__)
T = TypeVar("T")
SHORTEST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 2, 600
# Surrounds one wait. It is given the cause, and the seconds until the next try.
Waiting = Callable[[Outage, float], AbstractContextManager[object]]


def quietly(outage: Outage, seconds: float) -> AbstractContextManager[object]:
    """Do nothing during a wait."""
    return nullcontext()


class Patience:
    """Tries work again while outages stop it.

    Each wait is half as long as the outage has lasted, since a try may be paid for.

    Args:
        seconds_left: Says how much longer an outage may be waited for, given its seconds so far.
        progress: Returns a value that changes when work gets done. An outage then counts as new.
    """

    def __init__(
        self, seconds_left: Callable[[Outage, float], float], progress: Callable[[], object]
    ) -> None:
        self._seconds_left, self._progress = seconds_left, progress
        self.halted = threading.Event()  # once set, a wait raises `Halted`

    @classmethod
    def of(cls, project: Project, seconds: float) -> "Patience":
        """Return the patience of a command that someone started, and may be waiting for."""
        return cls(
            lambda outage, so_far: seconds - so_far if outage.may_pass_soon else 0,
            lambda: count_results(project.database),
        )

    def outlast(self, attempt: Callable[[], T], waiting: Waiting = quietly) -> T:
        """Return the result of the first attempt that no outage stops, or raise the last outage."""
        began: float | None = None
        reached: object = None
        while True:
            try:
                # An engine that was never there is a mistake. One that has gone may come back.
                with nullcontext() if began is None else no_engine_as_outage():
                    return attempt()
            except Outage as outage:
                before, now = reached, time.monotonic()
                with suppress(Outage):
                    reached = self._progress()
                if began is None or reached != before:
                    began = now
                left = self._seconds_left(outage, now - began)
                if left <= outage.retry_after_seconds:
                    raise
                usual = min(max((now - began) / 2, SHORTEST_WAIT_SECONDS), LONGEST_WAIT_SECONDS)
                seconds = min(max(usual, outage.retry_after_seconds), left)
                with waiting(outage, seconds):
                    log.warning(
                        f"{outage}\nWaiting {duration(seconds)}, and going on by itself if that is "
                        f"over within {duration(left)}."
                    )
                    if self.halted.wait(seconds):
                        raise Halted from None


@contextmanager
def no_engine_as_outage() -> Iterator[None]:
    """Turn `NoEngine` into an outage, where Docker is known to be what the user meant."""
    try:
        yield
    except NoEngine as problem:
        raise SandboxDown(str(problem)) from None
