"""Hard caps. Work is reserved at its worst case before it starts, and settled afterwards."""

import math
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from sgpo.config import BudgetConfig
from sgpo.errors import CapReached, Halted, RunBlocked
from sgpo.models.monthly import lowered_caps, monthly_caps
from sgpo.store.ledger import Ledger
from sgpo.store.months import Amount
from sgpo.store.records import Cost, Spent
from sgpo.tasks.task import OPTIMISATION

_UNLIMITED = 2**62


class Rates(NamedTuple):
    """Dollars for one token."""

    input: float
    output: float


@dataclass(frozen=True)
class Demand:
    """What one call may cost. Its output is given for one generation, at three limits."""

    input_tokens: int
    full_limit: int  # with which the request is unchanged
    usual_limit: int  # to which it is lowered when the cap cannot cover the full one
    least_limit: int  # below which it cannot be sent
    generations: int = 1
    rates: Rates | None = None

    def at(self, limit: int) -> Spent:
        """Return the call's worst case under this output limit."""
        inputs, outputs = self.input_tokens, limit * self.generations
        usd = self.rates.input * inputs + self.rates.output * outputs if self.rates else 0
        return Spent(tokens=inputs + outputs, usd=usd)

    def limit_within(self, tokens: float, usd: float) -> int:
        """Return the highest output limit that these amounts cover, which may be negative."""
        if self.at(0).tokens > tokens or self.at(0).usd > usd:
            return -1
        outputs = tokens - self.input_tokens
        if self.rates and self.rates.output:
            outputs = min(outputs, (usd - self.at(0).usd) / self.rates.output * (1 - 1e-9))
        return int(outputs / self.generations)


@dataclass
class Charge:
    """A call's reservation. It is charged whole, unless the call learns what it really cost."""

    limit: int  # on one generation's output
    tokens: int
    usd: float | None
    held_by: str | None = None  # a cap under which it had to wait
    cut: bool = False  # the user's `max_tokens` cut the reply

    def waive(self) -> None:
        self.tokens, self.usd = 0, None if self.usd is None else 0


class Budget:
    """The caps of one run, evaluation or check, held against its account in the store.

    The monthly caps lower its own. They do not lower those of a study's runs, which must have
    equal shares to compare: a study stops when the month is spent, and can go on later.

    Attributes:
        set_by_month: Those of its own caps that are a share of what the month had left.
    """

    def __init__(self, ledger: Ledger, caps: BudgetConfig, concurrency: int = 1) -> None:
        self._own_caps, self._ledger, self.account = caps, ledger, ledger.account
        self.caps, self._monthly = caps, monthly_caps(caps)
        self.set_by_month: Collection[str] = ()
        self._aside = Spent()  # kept for the release test
        self.halted = threading.Event()
        self._concurrency = concurrency
        self._changed = threading.Condition()
        self._in_flight = 0
        ledger.open()
        self.optimisation_left = math.inf
        if caps.optimisation_rollouts:
            self.optimisation_left = caps.optimisation_rollouts - ledger.rollouts_for(OPTIMISATION)
        self._counted = ledger.spent()  # tokens and dollars, with open reservations
        self._zero = time.monotonic() - self._counted.seconds
        self.follow_month()

    def follow_month(self) -> None:
        """Take in what others have spent since, as a study beside a night does."""
        with self._changed:
            self._month = self._ledger.month.room(self._monthly)
            if self._own_caps.has_monthly_cap and not self._ledger.month.is_study:
                lowered = lowered_caps(self._own_caps, self._month, self._counted)
                self.caps, self.set_by_month = self._own_caps.model_copy(update=lowered), lowered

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
        """Raise `Halted` or `CapReached` if no work should go on."""
        if self.halted.is_set():
            raise Halted
        if self.seconds_left() <= 0:
            raise CapReached("minutes")

    def sleep(self, seconds: float) -> None:
        """Sleep, and wake early if the run halts or its time runs out."""
        self.halted.wait(min(seconds, self.seconds_left()))

    def set_aside(self, amount: Spent) -> str | None:
        """Keep this much out of reach, of this account and of all that share its month.

        Returns:
            The cap under which it no longer fits, if there is one.
        """
        with self._changed:
            self.follow_month()
            self._aside = Spent()
            cap = self.lacking(amount)
            self._aside = amount
            if not (month := self._ledger.month).is_study:  # a study holds for all its runs
                month.draws = False
                month.hold(Amount(amount.tokens, amount.usd), self._monthly)
        return cap

    def use_set_aside(self) -> None:
        """Let this account spend what was set aside. It is still kept from all others."""
        with self._changed:
            self._aside, self._ledger.month.draws = Spent(), True

    def lacking(self, amount: Spent) -> str | None:
        """Return the first cap under which this amount would not fit."""
        spent, room = self.spent(), self._room()
        for cap in ("tokens", "usd", "rollouts"):
            if (more := getattr(amount, cap)) and getattr(spent, cap) + more > getattr(room, cap):
                return f"monthly_{cap}" if cap in self.set_by_month else cap
        return "minutes" if amount.seconds > self.seconds_left() else None

    def claim(self, rollouts: int, purpose: str) -> None:
        """Raise `CapReached` unless the whole batch fits.

        A partial batch would make results depend on timing.
        """
        if self.lacking(Spent(rollouts=rollouts)) == "rollouts":
            raise CapReached("rollouts")
        with self._changed:
            if purpose == OPTIMISATION and rollouts:
                if rollouts > self.optimisation_left:
                    raise CapReached("optimisation_rollouts")
                self.optimisation_left -= rollouts

    @contextmanager
    def rollout(self) -> Iterator[None]:
        """Count one rollout, unless it is interrupted, so that no outage changes how a run ends."""
        self.check()
        with self._changed:
            if not self._ledger.reserve(Spent(rollouts=1, seconds=self.seconds), self._room()):
                raise CapReached("rollouts")
        try:
            yield
        except BaseException:
            self._ledger.add(rollouts=-1, seconds=self.seconds)
            raise

    @contextmanager
    def reserve(self, demand: Demand, purpose: str, model: str) -> Iterator[Charge]:
        """Reserve a call's worst case in the store, and settle it afterwards.

        It waits while calls in flight may yet give back enough.

        Raises:
            CapReached: Not even the least output limit fits, and nothing is in flight.
            RunBlocked: The same, for a study and a monthly cap.
        """
        with self._changed:
            limit, month, held_by = self._wait_for_room(demand)
            amount = demand.at(limit)
            self._count(amount.tokens, amount.usd)
            self._in_flight += 1
        charge = Charge(limit, amount.tokens, amount.usd if demand.rates else None, held_by)
        try:
            yield charge
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()
                now = amount.replace(seconds=self.seconds)
                self._ledger.settle(
                    now, month, purpose, model, tokens=charge.tokens, usd=charge.usd, cut=charge.cut
                )
                self._count(charge.tokens - amount.tokens, (charge.usd or 0) - amount.usd)

    def tightest_cap(self, demand: Demand) -> str:
        """Return the cap that keeps this call from its full limit."""
        amount = demand.at(demand.full_limit)
        return self.lacking(amount) or self._month_lacking(amount) or "tokens"

    def count_reused(self, cost: Cost, purpose: str, model: str) -> None:
        self.check()
        self._ledger.count_reused(purpose, model, int(cost.tokens))

    def record_time(self) -> None:
        self._ledger.add(seconds=self.seconds)

    def _wait_for_room(self, demand: Demand) -> tuple[int, str, str | None]:
        """Write the reservation. Return its output limit, its month, and any cap that held it."""
        held_by = None
        while True:
            self.check()
            self.follow_month()
            limit = own_limit = self._affordable_limit(demand, Amount())
            if own_limit is not None and self._own_caps.has_monthly_cap:
                limit = self._affordable_limit(demand, self._month.now)
                if limit is not None and limit < min(own_limit, demand.usual_limit):
                    limit = None
            if limit is not None:
                amount = demand.at(limit).replace(seconds=self.seconds)
                if month := self._ledger.reserve(amount, self._room(), self._monthly):
                    return limit, month, held_by
                before, self._counted = (self._counted.tokens, self._month), self._ledger.spent()
                self.follow_month()
                if (self._counted.tokens, self._month) != before:
                    continue  # a commit was in doubt, or another payer was quicker
            held_by = self.tightest_cap(demand)
            if not self._in_flight:
                self._give_up_unless_others_may_refund(demand, own_limit, held_by)
            self._changed.wait(0.25)

    def _give_up_unless_others_may_refund(
        self, demand: Demand, own_limit: int | None, cap: str
    ) -> None:
        if own_limit is None:
            raise CapReached(cap)
        if self._month.now != self._month.at_most:
            return
        monthly = self._month_lacking(demand.at(own_limit))
        if monthly and self._ledger.month.is_study:
            raise RunBlocked(f"{CapReached(monthly)} The same command then goes on.")
        raise CapReached(cap)

    def _month_lacking(self, amount: Spent) -> str | None:
        left = self._month.now._asdict()
        return next((f"monthly_{cap}" for cap in left if getattr(amount, cap) > left[cap]), None)

    def _affordable_limit(self, demand: Demand, month: Amount) -> int | None:
        """Return the output limit that a call can have now, or None if it has to wait.

        It keeps its full limit if that leaves the usual one for each call that may run beside it.
        Otherwise a worst case of 128,000 tokens would let one call at a time under a small cap.
        """
        room, usual = self._room(), demand.at(demand.usual_limit)
        aside = Spent() if self._ledger.month.is_study else self._aside
        tokens = min(room.tokens - self._counted.tokens, month.tokens - aside.tokens)
        usd = min(room.usd - self._counted.usd, month.usd - aside.usd)
        others = max(self._concurrency - self._in_flight - 1, 0)
        spare = demand.limit_within(tokens - others * usual.tokens, usd - others * usual.usd)
        if spare >= demand.full_limit:
            return demand.full_limit
        limit = min(demand.limit_within(tokens, usd), demand.usual_limit)
        enough = demand.usual_limit if self._in_flight else demand.least_limit
        return limit if limit >= enough else None

    def _count(self, tokens: int, usd: float) -> None:
        counted = self._counted
        self._counted = counted.replace(tokens=counted.tokens + tokens, usd=counted.usd + usd)

    def _room(self) -> Spent:
        caps, aside = self.caps, self._aside
        return Spent(
            tokens=caps.tokens - aside.tokens,
            usd=(_UNLIMITED if caps.usd is None else caps.usd) - aside.usd,
            rollouts=(caps.rollouts or _UNLIMITED) - aside.rollouts,
        )
