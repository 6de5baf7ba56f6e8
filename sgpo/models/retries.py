"""Trying a call again through an outage, and telling one request's fault from everyone's.

Some errors look the same in both cases. A control request, the smallest that the protocol allows,
tells them apart: if the provider serves it, the fault lies with the request.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception, wait_exponential, wait_random

from sgpo.common.logs import get_logger
from sgpo.models.failures import RateLimited, Rejected, Unavailable
from sgpo.models.usage import UsageScope

log = get_logger(__name__)
T = TypeVar("T")
LONGEST_WAIT_SECONDS = 300  # a provider that asks for more pauses the run
MOST_EXCUSES = 4  # rate limits that our own crowding caused, and that use up no retry
CONTROLS = 3  # that must pass, with the request failing between them
# A rate limit that is nearly used up serves a control and no larger request, for up to a minute.
RATE_WINDOW_SECONDS = 60
_backoff = wait_exponential(multiplier=0.5, max=30) + wait_random(0, 0.25)


@dataclass
class RetriedCall(Generic[T]):
    """One call, with as many attempts as it takes."""

    attempt: Callable[[], T]
    control: Callable[[], object]  # sends the control request
    retries: int
    usage: UsageScope
    sleep: Callable[[float], None]
    _excused: int = 0

    def run(self) -> T:
        """Return the result of the first attempt that succeeds.

        Raises:
            Rejected: The provider refuses this request, and serves others.
            Outage: It serves none, or the retries are used up.
            InputError: The key or the model's name is wrong.
        """
        retrying = Retrying(
            retry=retry_if_exception(lambda error: isinstance(error, Unavailable)),
            wait=self._wait_seconds,
            stop=self._gives_up,
            sleep=self._pause,
            reraise=True,
        )
        try:
            return retrying(self._attempt_once)
        except Unavailable as outage:
            if not outage.if_isolated or self.usage.closed:
                raise
            return self._isolate(outage, outage.if_isolated)

    def _attempt_once(self) -> T:
        try:
            return self.attempt()
        except Rejected as refusal:
            if refusal.if_general and self._refuses_control_too(refusal):
                raise refusal.if_general from None
            raise

    def _refuses_control_too(self, refusal: Rejected) -> bool:
        try:
            self.control()
        except Rejected as other:
            # A control can be a bad request in its own way, so a 400 must be the very same.
            return other.status == refusal.status and (
                other.status != 400 or str(other) == str(refusal)
            )
        return False

    def _isolate(self, outage: Unavailable, refusal: Rejected) -> T:
        """Alternate controls and attempts. Chance would rarely favour every control."""
        for remaining in reversed(range(CONTROLS)):
            try:
                self.control()
            except (Unavailable, Rejected):
                raise outage from None
            if remaining == 1 and isinstance(outage, RateLimited):  # before the last attempt
                self._pause(RATE_WINDOW_SECONDS)
            if self.usage.closed:
                raise outage
            try:
                if remaining:
                    return self.attempt()
            except Unavailable as again:
                if not again.if_isolated:
                    raise
        raise refusal

    def _gives_up(self, state: RetryCallState) -> bool:
        error = state.outcome and state.outcome.exception()
        if isinstance(error, RateLimited) and error.crowded and self._excused < MOST_EXCUSES:
            self._excused += 1
        used_up = state.attempt_number - self._excused > self.retries
        return used_up or self.usage.closed or state.upcoming_sleep > LONGEST_WAIT_SECONDS

    def _wait_seconds(self, state: RetryCallState) -> float:
        error = state.outcome and state.outcome.exception()
        return max(_backoff(state), getattr(error, "retry_after_seconds", 0))

    def _pause(self, seconds: float) -> None:
        log.info(f"{self.usage.outage} Trying again in {seconds:.0f} s.", retry=True)
        self.sleep(seconds)
