"""How much may be in flight. A rate limit halves it, and successes slowly bring it back."""

import math
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sgpo.common.logs import get_logger
from sgpo.models.provider import RateLimited

log = get_logger(__name__)


class Throttle:
    def __init__(self, concurrency: int, check: Callable[[], None]) -> None:
        """`check` raises once waiting has become pointless."""
        self._concurrency, self._check = concurrency, check
        self._width = math.inf  # until the provider objects: a rollout may make many calls at once
        self._narrowings = 0
        self._busy = Counter[str]()
        self._changed = threading.Condition()

    @contextmanager
    def job(self) -> Iterator[None]:
        """A rollout or a score waits here, before its own clock starts."""
        with self._slot("job", lambda: min(self._concurrency, self._width)):
            yield

    @contextmanager
    def call(self) -> Iterator[bool]:
        """Yields whether the call had to wait."""
        with self._slot("call", lambda: self._width) as waited:
            narrowings, crowd = self._narrowings, self._busy["call"]
            try:
                yield waited
            except RateLimited as limit:
                limit.crowded = max(crowd, self._busy["call"]) > 1
                self._narrow(narrowings)
                raise
            with self._changed:
                # One more lane for every four rounds of calls that all pass.
                self._width += 0.25 / self._width

    def _narrow(self, narrowings: int) -> None:
        """Once for all the calls that were sent at the same width."""
        with self._changed:
            if narrowings == self._narrowings:
                self._narrowings += 1
                self._width = max(1, min(self._width, self._busy["call"]) / 2)
                log.info(f"Rate limited: {int(self._width)} at once, for now", retry=True)

    @contextmanager
    def _slot(self, kind: str, width: Callable[[], float]) -> Iterator[bool]:
        waited = False
        with self._changed:
            while self._busy[kind] + 1 > width():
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
