"""What one run or evaluation has spent. A reservation is one SQL transaction."""

from collections import Counter
from collections.abc import Sequence

import sqlalchemy as sa

from sgpo.store.database import Database
from sgpo.store.months import Amount, Month, this_month
from sgpo.store.records import Spending, Spent
from sgpo.store.schema import accounts, charges, rollouts

_AMOUNTS = ("tokens", "usd", "rollouts")
_NO_CAPS = Amount()
_OWN = (accounts.c.project == sa.bindparam("owner")) & (accounts.c.id == sa.bindparam("payer"))
_READ = accounts.select().where(_OWN)
_LOCK = _READ.with_for_update()
_ADD = accounts.update().where(_OWN).values(
    {name: accounts.c[name] + sa.bindparam(f"more_{name}") for name in _AMOUNTS}
    | {"seconds": sa.bindparam("now")}
)  # fmt: skip
_RESERVE = _ADD.where(*(
    (sa.bindparam(f"more_{name}") == 0)
    | (accounts.c[name] + sa.bindparam(f"more_{name}") <= sa.bindparam(f"cap_{name}"))
    for name in _AMOUNTS
))  # fmt: skip
_CHARGED = ("calls", "tokens", "usd", "reused_tokens", "cut_replies")
_CHARGE = charges.update().where(
    charges.c.project == sa.bindparam("owner"), charges.c.account == sa.bindparam("payer"),
    charges.c.purpose == sa.bindparam("why"), charges.c.model == sa.bindparam("to"),
).values({name: charges.c[name] + sa.bindparam(f"more_{name}") for name in _CHARGED})  # fmt: skip


class Ledger:
    """One account in the store."""

    def __init__(self, database: Database, account: str) -> None:
        self._database = database
        self.account, self.month = account, Month(database, account)

    @property
    def waits(self) -> int:
        """How often the store has had to be waited for."""
        return self._database.outage_retry.waits

    def open(self) -> None:
        """Create the account if it is new, and recount its rollouts."""

        def write(connection: sa.Connection) -> None:
            if not connection.execute(_READ, self._own()).first():
                row = {"project": self._database.project, "id": self.account}
                connection.execute(accounts.insert(), row | Spent().model_dump())
            # Rollouts that a kill cut short were counted, and never stored.
            own = self._database.where(rollouts, account=self.account)
            stored = sa.select(sa.func.count()).select_from(rollouts).where(own).scalar_subquery()
            connection.execute(accounts.update().where(_OWN).values(rollouts=stored), self._own())

        self._database.transact(write)

    def spent(self) -> Spent:
        rows = self._database.rows(_READ, self._own())
        return Spent.model_validate(rows[0]._asdict() if rows else {})

    def spent_on(self, purposes: Sequence[str]) -> Spent:
        """Return the tokens and dollars of the settled calls that had these purposes."""
        own = self._database.where(charges, account=self.account), charges.c.purpose.in_(purposes)
        lines = self._database.rows(charges.select().where(*own))
        return Spent(tokens=sum(n.tokens for n in lines), usd=sum(n.usd or 0 for n in lines))

    def rollouts_for(self, purpose: str) -> int:
        own = self._database.where(rollouts, account=self.account, purpose=purpose)
        return int(self._database.rows(sa.select(sa.func.count()).where(own))[0][0])

    def reserve(self, amount: Spent, caps: Spent, monthly: Amount = _NO_CAPS) -> str | None:
        """Count the amount as spent if it fits under all the caps, so a crash cannot lose it.

        `amount.seconds` is the clock's reading, here and below. If a commit is in doubt, a
        reservation is made again and a refund is not, so the caps hold either way.

        Returns:
            The month in which it counts, or None if it does not fit.
        """
        limits, month = {f"cap_{name}": getattr(caps, name) for name in _AMOUNTS}, this_month()

        def write(connection: sa.Connection) -> str | None:
            if monthly != _NO_CAPS and not self.month.admits(connection, month, amount, monthly):
                return None
            if not connection.execute(_RESERVE, self._more(amount) | limits).rowcount:
                return None
            if amount.tokens:
                self.month.add(connection, month, amount, opened=amount)
            return month

        return self._database.transact(write)

    def settle(
        self,
        reserved: Spent,
        month: str,
        purpose: str,
        model: str,
        *,
        tokens: int,
        usd: float | None,
        cut: bool,
    ) -> None:
        """Correct a reservation to what the call took, in the month in which it was made."""
        change = reserved.replace(tokens=tokens - reserved.tokens, usd=(usd or 0) - reserved.usd)
        closed = Spent(tokens=-reserved.tokens, usd=-reserved.usd)

        def write(connection: sa.Connection) -> None:
            connection.execute(_ADD, self._more(change))  # also locks the account's charges
            self.month.add(connection, month, change, opened=closed)
            self._charge(
                connection, purpose, model, calls=1, tokens=tokens, usd=usd, cut_replies=int(cut)
            )

        self._database.transact(write, repeatable=False)

    def count_reused(self, purpose: str, model: str, tokens: int) -> None:
        def write(connection: sa.Connection) -> None:
            connection.execute(_LOCK, self._own())
            self._charge(connection, purpose, model, reused_tokens=tokens)

        self._database.transact(write, repeatable=False)

    def add(self, rollouts: int = 0, seconds: float = 0) -> None:
        """Correct the count of rollouts, and store the clock's reading."""
        amount = Spent(rollouts=rollouts, seconds=seconds)
        self._database.change(_ADD, self._more(amount), repeatable=False)

    def spending(self) -> Spending:
        """Return the account as it is reported."""
        query = charges.select().where(self._database.where(charges, account=self.account))
        lines = self._database.rows(query.order_by(charges.c.purpose))
        by_purpose = Counter[str]()
        for line in lines:
            by_purpose[line.purpose] += line.tokens
        spent, priced = self.spent(), lines and all(line.usd is not None for line in lines)
        return Spending(
            tokens=spent.tokens,
            usd=round(spent.usd, 9) if priced else None,
            rollouts=spent.rollouts,
            seconds=round(spent.seconds, 1),
            tokens_by_purpose=by_purpose,
            reused_tokens=sum(line.reused_tokens for line in lines),
            cut_replies=sum(line.cut_replies for line in lines),
        )

    def _charge(
        self, connection: sa.Connection, purpose: str, model: str, **amounts: float | None
    ) -> None:
        more = dict.fromkeys(_CHARGED, 0) | amounts
        named = self._own() | {"why": purpose, "to": model}
        if not connection.execute(_CHARGE, named | {f"more_{n}": more[n] for n in more}).rowcount:
            line = {"account": self.account, "purpose": purpose, "model": model}
            connection.execute(charges.insert(), line | more | {"project": self._database.project})

    def _own(self) -> dict[str, object]:
        return {"owner": self._database.project, "payer": self.account}

    def _more(self, amount: Spent) -> dict[str, object]:
        more = {f"more_{name}": getattr(amount, name) for name in _AMOUNTS}
        return self._own() | more | {"now": amount.seconds}


def settled(database: Database, which: sa.ColumnElement[bool]) -> Spent:
    """Return the tokens and dollars of these charges. A call in flight has none yet."""
    sums = (sa.func.coalesce(sa.func.sum(charges.c[n]), 0).label(n) for n in ("tokens", "usd"))
    return Spent(**database.rows(sa.select(*sums).where(which))[0]._asdict())


def spent_apart(database: Database, place: str, exactly: bool = False) -> Spent:
    """Return what was spent in a place apart and, unless `exactly`, in those below it."""
    within = database.apart(place).where(accounts)
    return _total(database, within if exactly else database.where_apart(accounts, place))


def _total(database: Database, which: sa.ColumnElement[bool]) -> Spent:
    sums = (sa.func.coalesce(sa.func.sum(accounts.c[n]), 0).label(n) for n in Spent.model_fields)
    return Spent(**database.rows(sa.select(*sums).where(which))[0]._asdict())
