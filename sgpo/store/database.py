"""Reading and writing one project's records, in transactions that outlast a short outage."""

import copy
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from typing import Any, TypeVar

import sqlalchemy as sa

from sgpo.common.retry import OutageRetry
from sgpo.common.seeds import digest
from sgpo.errors import InputError, Outage
from sgpo.store import schema
from sgpo.store.engines import open_engine, translate_error
from sgpo.store.records import (
    Candidate,
    Look,
    Objection,
    Reading,
    Record,
    Reply,
    Rollout,
    Round,
    Run,
    Score,
    Serial,
)
from sgpo.store.studies import Study
from sgpo.store.versions import migrate

OPENING_SECONDS = 10  # at most: a store that was never reached is likely to be misnamed
TABLES: dict[type[Record], sa.Table] = {
    Run: schema.runs,
    Objection: schema.objections,
    Round: schema.rounds,
    Candidate: schema.candidates,
    Rollout: schema.rollouts,
    Score: schema.scores,
    Reply: schema.replies,
    Look: schema.looks,
    Reading: schema.readings,
    Serial: schema.serials,
    Study: schema.studies,
}
_APART = " :: "  # between a project's id and the name of a place apart from it
T = TypeVar("T")
R = TypeVar("R", bound=Record)
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")  # Postgres takes no NUL, and UTF-8 no surrogate

# By store and project, since a process that holds a lock may open its project more than once.
_guards: dict[tuple[sa.URL, str], list[Callable[["Database"], None]]] = {}


class Database:
    """One project's rows in a SQLite or Postgres store, which is migrated as it is opened."""

    def __init__(self, url: sa.URL, project: str, wait_seconds: float = 0) -> None:
        self.project = self.root = project
        self.engine = open_engine(url)
        self.outage_retry = OutageRetry(wait_seconds)
        self._guards = _guards.setdefault((url, project), [])
        # SQLite has one writer. Queueing here is far quicker than its own sleep-and-retry.
        self._turn = threading.Lock() if self.engine.name == "sqlite" else nullcontext()
        try:
            opening = OutageRetry(min(wait_seconds, OPENING_SECONDS))
            opening.call(partial(self._attempt, migrate, repeatable=True))
        except BaseException as error:
            self.close()
            if isinstance(error, sa.exc.DatabaseError):
                raise InputError(
                    f"The store is not an sgpo database ({error.orig}). Check store.url."
                ) from None
            raise

    def close(self) -> None:
        self.outage_retry.end()
        self.engine.dispose()

    def apart(self, place: str) -> "Database":
        """Return a view of rows that the project's queries never meet, on the same connections."""
        other = copy.copy(self)
        other.project = f"{self.root}{_APART}{place}"
        return other

    @property
    def place(self) -> str:
        """The name that `apart` was given, or "" for the project's own rows."""
        return self.project.removeprefix(self.root).removeprefix(_APART)

    def where_apart(self, table: sa.Table, start: str = "") -> sa.ColumnElement[bool]:
        """Match each place apart whose name starts so. SQLite's LIKE would ignore case."""
        prefix = f"{self.root}{_APART}{start}"
        return sa.func.substr(table.c.project, 1, len(prefix)) == prefix

    def anywhere(self, table: sa.Table) -> sa.ColumnElement[bool]:
        return (table.c.project == self.root) | self.where_apart(table)

    def transact(self, work: Callable[[sa.Connection], T], repeatable: bool = True) -> T:
        """Run `work` in a transaction, and again through an outage.

        A commit whose answer is lost may have happened. Work that is not `repeatable` is then
        taken as done.
        """
        return self.outage_retry.call(partial(self._attempt, work, repeatable))

    def take_turn(self, connection: sa.Connection, name: str) -> None:
        """Wait until no other transaction has this turn. It must be a transaction's first step."""
        if self.engine.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(self.lock_key(name))))

    def lock_key(self, name: str) -> int:
        """Return the number by which Postgres knows one of the project's locks."""
        return int(digest(self.root, name)[:15], 16)

    @contextmanager
    def guarded(self, guard: Callable[["Database"], None]) -> Iterator[None]:
        """Call `guard` before each of this process's writes to the project. It may raise."""
        self._guards.append(guard)
        try:
            yield
        finally:
            self._guards.remove(guard)

    def rows(self, query: sa.Select[Any], values: Any = None) -> Sequence[sa.Row[Any]]:
        """Return a query's rows. Under WAL, a read need not queue behind SQLite's writer."""
        return self.outage_retry.call(partial(self._read, query, values))

    def change(self, statement: sa.Executable, values: Any = None, repeatable: bool = True) -> int:
        """Run one statement, and return the number of rows that it changed."""
        return self.transact(lambda c: c.execute(statement, values).rowcount, repeatable)

    def compact(self) -> None:
        """Give freed space back to the disk. Postgres reuses it by itself."""
        if self.engine.name == "sqlite":
            checkpoint = "PRAGMA wal_checkpoint(TRUNCATE)"
            for command in (checkpoint, "VACUUM", checkpoint):
                self.change(sa.text(command))

    def where(self, table: sa.Table, **values: Any) -> sa.ColumnElement[bool]:
        values["project"] = self.project
        return sa.and_(*(table.c[name] == value for name, value in values.items()))

    def save(self, *records: Record) -> None:
        """Insert or update the records, all or none."""

        def write(connection: sa.Connection) -> None:
            for record in records:
                table = TABLES[type(record)]
                row = {name: _storable(value) for name, value in record.model_dump().items()}
                row["project"] = self.project
                key = {f"is_{column.name}": row[column.name] for column in table.primary_key}
                if not connection.execute(_update(table), row | key).rowcount:
                    connection.execute(table.insert(), row)

        try:
            self.transact(write)
        except sa.exc.IntegrityError:  # another process inserted it first, and now it is an update
            self.transact(write)

    def delete(self, kind: type[Record], **values: Any) -> None:
        self.change(TABLES[kind].delete().where(self.where(TABLES[kind], **values)))

    def find(self, kind: type[R], **values: Any) -> list[R]:
        """Return the records with these values, in the order of their key."""
        values["project"] = self.project
        wanted = {f"is_{name}": value for name, value in values.items()}
        return self.select(kind, _select(TABLES[kind], *values), wanted)

    def get(self, kind: type[R], **values: Any) -> R | None:
        return next(iter(self.find(kind, **values)), None)

    def one(self, kind: type[R], **values: Any) -> R:
        (record,) = self.find(kind, **values)
        return record

    def select(
        self, kind: type[R], query: sa.Select[Any], values: dict[str, Any] | None = None
    ) -> list[R]:
        return [kind.model_validate(row._asdict()) for row in self.rows(query, values)]

    def _read(self, query: sa.Select[Any], values: Any) -> Sequence[sa.Row[Any]]:
        with self.naming_failures(), self.engine.connect() as connection:
            return connection.execute(query, values).all()

    def _attempt(self, work: Callable[[sa.Connection], T], repeatable: bool) -> T:
        done: list[T] = []
        for guard in tuple(self._guards):
            guard(self)
        with self.naming_failures():
            try:
                with self._turn, self.engine.begin() as connection:
                    done.append(work(connection))
            except sa.exc.OperationalError as error:
                if repeatable or not (done and error.connection_invalidated):
                    raise
        return done[0]

    @contextmanager
    def naming_failures(self) -> Iterator[None]:
        """Turn the driver's errors into sgpo's."""
        try:
            yield
        except sa.exc.OperationalError as error:
            raise translate_error(error, self.engine.url) from None
        except sa.exc.TimeoutError:
            raise Outage("The store is too slow to answer. Check its load.") from None


# Building a statement takes longer than running it, so these are built once.
@cache
def _select(table: sa.Table, *names: str) -> sa.Select[Any]:
    return table.select().where(*_matching(table, names)).order_by(*table.primary_key)


@cache
def _update(table: sa.Table) -> sa.Update:
    return table.update().where(*_matching(table, table.primary_key.columns.keys()))


def _matching(table: sa.Table, names: Iterable[str]) -> list[sa.ColumnElement[bool]]:
    return [table.c[name] == sa.bindparam(f"is_{name}") for name in names]


def _storable(value: Any) -> Any:
    return _UNSTORABLE.sub("\ufffd", value) if isinstance(value, str) else value
