"""What a project spends in each calendar month, and what its runs and studies hold of the rest.

Each payer has a row for each month: a run, an evaluation, a check, or a whole study. Its `open_`
amounts are the reservations of calls in flight. Its `held_` amounts are unspent, and kept from all
other payers.
"""

import math
import time
from datetime import UTC, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from sgpo.store.database import Database
from sgpo.store.records import Spent
from sgpo.store.schema import months
from sgpo.store.studies import Study

IN_FLIGHT_SECONDS = 120  # the open reservations of a payer that is silent for so long may be dead
_TURN = "month"
_ROWS = months.select().where(
    months.c.project == sa.bindparam("project"), months.c.month == sa.bindparam("month")
)
_ADD = sa.text("""
    INSERT INTO months (project, month, payer, tokens, usd, open_tokens, open_usd, changed_at)
    VALUES (:project, :month, :payer, :tokens, :usd, :open_tokens, :open_usd, :now)
    ON CONFLICT (project, month, payer) DO UPDATE SET
        tokens = months.tokens + excluded.tokens, usd = months.usd + excluded.usd,
        open_tokens = months.open_tokens + excluded.open_tokens,
        open_usd = months.open_usd + excluded.open_usd,
        held_tokens = months.held_tokens - excluded.tokens * :draws,
        held_usd = months.held_usd - excluded.usd * :draws,
        changed_at = excluded.changed_at
""")


class Amount(NamedTuple):
    """Tokens and dollars. Each is infinite where there is no cap."""

    tokens: float = math.inf
    usd: float = math.inf


class Room(NamedTuple):
    """What the monthly caps leave one payer."""

    now: Amount = Amount()
    at_most: Amount = Amount()  # if the calls that others have in flight cost nothing
    held: Amount = Amount(0, 0)  # by others, and so in neither of those


class Month:
    """One payer's view of the present month.

    Attributes:
        draws: Whether what it spends comes out of what it holds.
    """

    def __init__(self, database: Database, account: str) -> None:
        self._database, self.draws = database, True
        self.is_study = bool(database.place)
        self._payer = database.place.partition("/")[0] or account

    def room(self, caps: Amount) -> Room:
        if caps == Amount():
            return Room()
        return self._room(self._database.rows(_ROWS, self._key(this_month())), caps)

    def admits(self, connection: sa.Connection, month: str, amount: Spent, caps: Amount) -> bool:
        """Return whether an amount fits. No other payer's is admitted until the commit."""
        self._database.take_turn(connection, _TURN)
        room = self._room(connection.execute(_ROWS, self._key(month)).all(), caps).now
        return amount.tokens <= max(room.tokens, 0) and amount.usd <= max(room.usd, 0)

    def add(self, connection: sa.Connection, month: str, amount: Spent, opened: Spent) -> None:
        """Count an amount as spent in a month, and another as reserved by calls in flight."""
        values = {
            "tokens": amount.tokens,
            "usd": amount.usd,
            "open_tokens": opened.tokens,
            "open_usd": opened.usd,
            "draws": int(self.draws),
            "now": time.time(),
        }
        connection.execute(_ADD, self._key(month) | values)

    def hold(self, amount: Amount, caps: Amount) -> None:
        """Keep this much from the other payers, or as much as they have left."""
        month = this_month()

        def write(connection: sa.Connection) -> None:
            self._database.take_turn(connection, _TURN)
            room = self._room(connection.execute(_ROWS, self._key(month)).all(), caps).at_most
            tokens, usd = map(min, amount, room)
            self.add(connection, month, Spent(), Spent())
            own = (months.c[name] == value for name, value in self._key(month).items())
            connection.execute(
                months.update().where(*own).values(held_tokens=math.ceil(tokens), held_usd=usd)
            )

        if caps != Amount():
            self._database.transact(write)

    def _room(self, rows: Any, caps: Amount) -> Room:
        others = [row for row in rows if row.payer != self._payer]
        # A study's runs are one payer, and each may have calls in flight.
        recent = time.time() - IN_FLIGHT_SECONDS
        busy = [
            row._mapping
            for row in (rows if self.is_study else others)
            if row.open_tokens and row.changed_at > recent
        ]
        now, at_most, held = [], [], []
        for name, cap in caps._asdict().items():
            held.append(sum(max(row._mapping[f"held_{name}"] or 0, 0) for row in others))
            now.append(cap - sum(row._mapping[name] for row in rows) - held[-1])
            at_most.append(now[-1] + sum(row[f"open_{name}"] for row in busy))
        return Room(Amount(*now), Amount(*at_most), Amount(*held))

    def _key(self, month: str) -> dict[str, object]:
        return {"project": self._database.root, "month": month, "payer": self._payer}


def holders(database: Database) -> list[tuple[str, bool]]:
    """Return each payer that holds some of this month, and whether it is a study."""
    holding = database.where(months, month=this_month()), months.c.held_tokens.is_not(None)
    payers = (row.payer for row in database.rows(sa.select(months.c.payer).where(*holding)))
    return [(payer, database.get(Study, id=payer) is not None) for payer in payers]


def release_hold(database: Database, payer: str) -> None:
    """Give back what a run or a study holds, once it has no calls in flight."""
    own = months.update().where(database.where(months, payer=payer))
    database.change(own.values(held_tokens=None, held_usd=None, open_tokens=0, open_usd=0))


def this_month() -> str:
    """Return the calendar month in UTC, as 2026-12."""
    return f"{datetime.now(UTC):%Y-%m}"
