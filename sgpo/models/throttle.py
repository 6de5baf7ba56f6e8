"""How many calls one model is sent at once: additive increase, multiplicative decrease."""

import math
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sgpo.common.logs import get_logger
from sgpo.models.failures import RateLimited

log = get_logger(__name__)


class Throttle:
    """A rate limit halves the calls in flight, and successes slowly bring them back."""

    def __init__(self, model: str, check: Callable[[], None]) -> None:
        """Start with no limit. `check` raises once waiting has become pointless."""
        self._model, self._check = model, check
        self.width = math.inf  # until the provider objects: a rollout may make many calls at once
        self.calls = 0
        self._narrowings = 0
        self._busy = Counter[str]()
        self._changed = threading.Condition()

    @contextmanager
    def job(self) -> Iterator[None]:
        """Hold a place for a job that calls this model, before the job's clock starts."""
        with self._slot("job"):
            yield

    @contextmanager
    def call(self) -> Iterator[bool]:
        """Hold a place for one call, and yield whether it had to wait."""
        with self._slot("call") as waited:
            narrowings, crowd = self._narrowings, self._busy["call"]
            try:
                yield waited
            except RateLimited as limit:
                limit.crowded = max(crowd, self._busy["call"]) > 1
                self._narrow(narrowings)
                raise
            with self._changed:
                self.calls += 1
                self.width += 0.25 / self.width  # one more for every four rounds that all pass

    def widen(self, width: float) -> None:
        """Go back to an earlier width, since what looked like crowding was one request's fault."""
        with self._changed:
            self.width = max(self.width, width)
            self._changed.notify_all()

    def _narrow(self, narrowings: int) -> None:
        """Halve the width, once for all the calls that were sent at the same width."""
        with self._changed:
            if narrowings == self._narrowings:
                self._narrowings += 1
                self.width = max(1, min(self.width, self._busy["call"]) / 2)
                log.info(
                    f"{self._model} is crowded: {int(self.width)} at once, for now", retry=True
                )

    @contextmanager
    def _slot(self, kind: str) -> Iterator[bool]:
        waited = False
        with self._changed:
            while self._busy[kind] + 1 > self.width:
                waited = True
                self._changed.wait(0.25)
                self._check()
            self._busy[kind] += 1
        try:
            yield waited
        finally:
            with self._changed:
                self._busy[kind] -= 1
                self._changed.notify_all()
