"""A lock that Postgres holds, and frees when its holder dies or falls silent."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import sqlalchemy as sa

from sgpo.errors import Outage, RunBlocked, SgpoError
from sgpo.store.database import Database
from sgpo.store.history import advance_serial
from sgpo.store.schema import serials

BEAT_SECONDS = 5
SILENCE_SECONDS = 30  # after which Postgres frees the lock of a machine that has vanished
_IS_HELD = sa.select(sa.literal(1)).select_from(sa.text("pg_locks")).where(sa.text("""
    locktype = 'advisory' AND granted AND objsubid = 1
    AND (classid::bigint << 32 | objid::bigint) = :key
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""))  # fmt: skip


class AdvisoryLock:
    """One of a project's locks, for every machine that uses the database.

    The lock belongs to an open transaction, not to a session, so a connection pooler keeps it
    too. It is lost with its connection, as when Postgres restarts, and is then taken again. If
    another process has had it in between, this one writes nothing more.
    """

    def __init__(self, database: Database, name: str) -> None:
        self._database, self._name, self._key = database, f"{name} lock", database.lock_key(name)
        self._sharing, self._sharers, self._shared = threading.Lock(), 0, ExitStack()

    def is_held(self, alone: bool = False) -> bool:
        """Return whether anyone holds the lock, or with `alone` whether someone holds it so."""
        query = _IS_HELD.where(sa.text("mode = 'ExclusiveLock'")) if alone else _IS_HELD
        return bool(self._database.rows(query, {"key": self._key}))

    @contextmanager
    def alone(self) -> Iterator[bool]:
        """Try once to hold the lock for the block, and yield whether that worked."""
        with _Holding(self._database, sa.func.pg_try_advisory_xact_lock(self._key)) as holding:
            if not holding.is_taken:
                yield False
                return
            turn = advance_serial(self._database, self._name)
            own = self._database.where(serials, name=self._name)
            holding.is_overtaken = sa.select(serials.c.number != turn).where(own)
            with self._database.guarded(holding.confirm):
                yield True

    @contextmanager
    def shared(self) -> Iterator[None]:
        """Hold the lock for the block, beside any others. Threads share one connection."""
        with self._sharing:
            if not self._sharers:
                taking = sa.func.pg_try_advisory_xact_lock_shared(self._key)
                self._shared.enter_context(_Holding(self._database, taking))
            self._sharers += 1
        try:
            yield
        finally:
            with self._sharing:
                self._sharers -= 1
                if not self._sharers:
                    self._shared.close()


class _Holding:
    """A connection that holds a lock, and a thread that keeps it alive."""

    def __init__(self, database: Database, taking: sa.ColumnElement[bool]) -> None:
        self._database, self._taking = database, sa.select(taking)
        self.is_overtaken: sa.Select[bool] = sa.select(sa.false())
        self._connection: sa.Connection | None = None
        self._beating, self._ended = threading.Lock(), threading.Event()
        self._confirmed = 0.0, 0  # when, and after how many outages of the store
        self._is_lost = False

    @property
    def is_taken(self) -> bool:
        return self._connection is not None

    def __enter__(self) -> "_Holding":
        self._database.outage_retry.call(self._take)
        if self.is_taken:
            threading.Thread(target=self._keep_alive, name="sgpo lock", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._beating:
            self._ended.set()
            self._disconnect()

    def confirm(self, database: Database) -> None:
        """Make sure of the lock before a write, if this process has slept or met an outage.

        Raises:
            RunBlocked: Another process has had the lock.
            Outage: The store cannot tell yet.
        """
        at, outages = self._confirmed
        is_recent = abs(time.time() - at) < 2 * BEAT_SECONDS  # this clock goes on in a suspension
        if not (self.is_taken and is_recent and outages == database.outage_retry.waits):
            self._beat(database.outage_retry.waits)

    def _keep_alive(self) -> None:
        while not self._ended.wait(BEAT_SECONDS):
            with suppress(SgpoError):  # the next write meets it too
                self._beat(self._confirmed[1])

    def _beat(self, outages: int) -> None:
        with self._beating:
            if self._connection:
                try:
                    self._connection.execute(sa.select(1))
                except sa.exc.DBAPIError:
                    self._disconnect()
            if not (self._connection or self._is_lost or self._ended.is_set()):
                self._take()
            if self._is_lost:
                raise RunBlocked(
                    "This process lost touch with the store, and another sgpo command took over "
                    "the harness. Nothing that was stored is lost: `sgpo runs` shows where it is."
                )
            if not (self._connection or self._ended.is_set()):
                raise Outage("The store has yet to free the lock of a connection that broke.")
            self._confirmed = time.time(), outages

    def _take(self) -> None:
        with self._database.naming_failures(), ExitStack() as closing:
            connection = closing.enter_context(self._database.engine.connect())
            connection.detach()  # it takes no place in the pool, and really closes
            silence = f"SET LOCAL idle_in_transaction_session_timeout = '{SILENCE_SECONDS}s'"
            connection.exec_driver_sql(silence)
            is_taken = connection.scalar(self._taking)
            # In a savepoint, or the table would stay locked against a newer sgpo's migration.
            reading = connection.begin_nested()
            self._is_lost = bool(connection.scalar(self.is_overtaken))
            reading.rollback()
            if is_taken and not self._is_lost:
                self._connection = connection
                closing.pop_all()

    def _disconnect(self) -> None:
        if connection := self._connection:
            self._connection = None
            with suppress(sa.exc.DBAPIError):
                connection.close()
