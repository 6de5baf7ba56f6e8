"""Waiting out an outage of something that sgpo itself needs, before the run is paused."""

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
    """It runs out once, for every thread. Otherwise each step of closing down would wait again."""

    def __init__(self, seconds: float) -> None:
        self.waits = 0
        self._seconds, self._spent = seconds, threading.Event()

    def call(self, work: Callable[[], T]) -> T:
        retrying = Retrying(
            retry=retry_if_exception_type(Outage),
            wait=wait_exponential(multiplier=0.25, max=4),
            stop=stop_after_delay(self._seconds) | stop_when_event_set(self._spent),
            before_sleep=self._note,
            sleep=self._sleep,
            reraise=True,
        )
        try:
            return retrying(work)
        except Outage:
            self.end()
            raise

    def end(self) -> None:
        self._spent.set()

    def _note(self, state: RetryCallState) -> None:
        self.waits += 1
        if state.outcome and state.attempt_number == 1:
            waiting = f"Trying again for up to {self._seconds:g} s."
            log.info(f"{state.outcome.exception()} {waiting}", retry=True)

    def _sleep(self, seconds: float) -> None:
        self._spent.wait(seconds)
