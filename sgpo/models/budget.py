"""Hard caps. Work is reserved at its worst case before it starts, and settled afterwards."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sgpo.config import BudgetConfig
from sgpo.errors import CapReached, Halted
from sgpo.models.monthly import lowered_caps
from sgpo.models.throttle import Throttle
from sgpo.store.ledger import Ledger
from sgpo.store.records import Cost, Spent
from sgpo.tasks.task import OPTIMISATION

_UNLIMITED = 2**62


@dataclass
class Charge:
    """Starts as the whole reservation, which stands unless the call learns better."""

    tokens: int
    usd: float | None
    held_by: str | None = None


class Budget:
    def __init__(self, ledger: Ledger, caps: BudgetConfig, concurrency: int = 1) -> None:
        self._own_caps, self._ledger, self.account = caps, ledger, ledger.account
        self.follow_month()
        self._aside = Spent()  # kept for the release test
        self.halted = threading.Event()
        self.throttle = Throttle(concurrency, self.check)
        self._changed = threading.Condition()
        self._in_flight = 0
        ledger.open()
        self.optimisation_left = math.inf
        if caps.optimisation_rollouts:
            self.optimisation_left = caps.optimisation_rollouts - ledger.rollouts_for(OPTIMISATION)
        self._zero = time.monotonic() - ledger.spent().seconds

    def follow_month(self) -> None:
        """Takes in what others have spent since, as a study beside a night does."""
        self._lowered = lowered_caps(self._own_caps, self._ledger)
        self.caps = self._own_caps.model_copy(update=self._lowered)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._zero

    @property
    def store_waits(self) -> int:
        return self._ledger.waits

    def spent(self) -> Spent:
        return self._ledger.spent().replace(seconds=self.seconds)

    def seconds_left(self) -> float:
        return (self.caps.minutes or math.inf) * 60 - self._aside.seconds - self.seconds

    def check(self) -> None:
        if self.halted.is_set():
            raise Halted
        if self.seconds_left() <= 0:
            raise CapReached("minutes")

    def sleep(self, seconds: float) -> None:
        """Wakes early if the run halts or its time runs out."""
        self.halted.wait(min(seconds, self.seconds_left()))

    def set_aside(self, amount: Spent) -> str | None:
        """Keeps this much out of reach. Returns the cap under which it no longer fits, if any."""
        self._aside = Spent()
        cap = self.lacking(amount)
        self._aside = amount
        return cap

    def lacking(self, amount: Spent) -> str | None:
        """The first cap under which this amount would not fit."""
        spent, room = self.spent(), self._room()
        for cap in ("tokens", "usd", "rollouts"):
            if (more := getattr(amount, cap)) and getattr(spent, cap) + more > getattr(room, cap):
                return f"monthly_{cap}" if cap in self._lowered else cap
        return "minutes" if amount.seconds > self.seconds_left() else None

    def claim(self, rollouts: int, purpose: str) -> None:
        """Part of a batch would decide nothing, and which part it was would depend on timing."""
        if self.lacking(Spent(rollouts=rollouts)) == "rollouts":
            raise CapReached("rollouts")
        with self._changed:
            if purpose == OPTIMISATION and rollouts:
                if rollouts > self.optimisation_left:
                    raise CapReached("optimisation_rollouts")
                self.optimisation_left -= rollouts

    @contextmanager
    def rollout(self) -> Iterator[None]:
        """Only one that finishes counts, so an outage or a kill cannot change how a run ends."""
        self.check()
        with self._changed:
            if not self._ledger.reserve(Spent(rollouts=1, seconds=self.seconds), self._room()):
                raise CapReached("rollouts")
        try:
            yield
        except BaseException:
            self._ledger.add(Spent(rollouts=-1, seconds=self.seconds))
            raise

    @contextmanager
    def reserve(self, worst: Charge, purpose: str, model: str) -> Iterator[Charge]:
        """Waits while calls in flight may yet return enough; refuses once none is left."""
        amount = Spent(tokens=worst.tokens, usd=worst.usd or 0)
        with self._changed:
            self.check()
            held_by = None
            while not self._ledger.reserve(amount.replace(seconds=self.seconds), self._room()):
                held_by = self.lacking(amount) or "tokens"
                if not self._in_flight:
                    raise CapReached(held_by)
                self._changed.wait(0.25)
                self.check()
            self._in_flight += 1
        charge = Charge(worst.tokens, worst.usd, held_by)
        try:
            yield charge
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()
                now = amount.replace(seconds=self.seconds)
                self._ledger.settle(now, purpose, model, charge.tokens, charge.usd)

    def count_reused(self, cost: Cost, purpose: str, model: str) -> None:
        self.check()
        self._ledger.count_reused(purpose, model, int(cost.tokens))

    def record_time(self) -> None:
        self._ledger.add(Spent(seconds=self.seconds))

    def _room(self) -> Spent:
        caps, aside = self.caps, self._aside
        return Spent(
            tokens=caps.tokens - aside.tokens,
            usd=(_UNLIMITED if caps.usd is None else caps.usd) - aside.usd,
            rollouts=(caps.rollouts or _UNLIMITED) - aside.rollouts,
        )
