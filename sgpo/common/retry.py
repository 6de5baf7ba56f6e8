"""Retrying through an outage of something that sgpo itself needs, before the run is paused."""

import threading
from collections.abc import Callable
from typing import TypeVar

from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception_type,
    stop_after_delay,
    stop_when_event_set,
    wait_exponential,
)

from sgpo.common.logs import get_logger
from sgpo.errors import Outage

log = get_logger(__name__)
T = TypeVar("T")


class OutageRetry:
    """Retries work that raises `Outage`, with exponential backoff, for up to `seconds`.

    Once one call has given up, no thread retries any more. Otherwise each step of shutting down
    would wait all over again.

    Attributes:
        waits: How many times any call has had to wait.
    """

    def __init__(self, seconds: float) -> None:
        self.waits = 0
        self._seconds, self._given_up = seconds, threading.Event()

    def call(self, work: Callable[[], T]) -> T:
        """Return the result of `work`, or raise its last `Outage` once the time is up."""
        try:
            return work()  # without tenacity, whose bookkeeping costs as much as a small query
        except Outage as first:
            unhandled = [first]

        def attempt() -> T:
            if unhandled:
                raise unhandled.pop()
            return work()

        retrying = Retrying(
            retry=retry_if_exception_type(Outage),
            wait=wait_exponential(multiplier=0.25, max=4),
            stop=stop_after_delay(self._seconds) | stop_when_event_set(self._given_up),
            before_sleep=self._record_wait,
            sleep=self._sleep,
            reraise=True,
        )
        try:
            return retrying(attempt)
        except Outage as outage:
            outage.may_pass_soon = False
            self.end()
            raise

    def end(self) -> None:
        """Stop all retrying, and wake the threads that are waiting."""
        self._given_up.set()

    def _record_wait(self, state: RetryCallState) -> None:
        self.waits += 1
        if state.outcome and state.attempt_number == 1:
            waiting = f"Trying again for up to {self._seconds:g} s."
            log.info(f"{state.outcome.exception()} {waiting}", retry=True)

    def _sleep(self, seconds: float) -> None:
        self._given_up.wait(seconds)
