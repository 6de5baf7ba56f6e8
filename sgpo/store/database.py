"""The SQL connection: opening, migrating, and reading and writing one project's records."""

import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from sgpo.errors import InputError, Outage
from sgpo.store import schema
from sgpo.store.records import Candidate, Look, Objection, Record, Reply, Rollout, Round, Run, Score
from sgpo.text import keep_secret, redact

REVISION = "0002"
TABLES: dict[type[Record], sa.Table] = {
    Run: schema.runs,
    Objection: schema.objections,
    Round: schema.rounds,
    Candidate: schema.candidates,
    Rollout: schema.rollouts,
    Score: schema.scores,
    Reply: schema.replies,
    Look: schema.looks,
}
R = TypeVar("R", bound=Record)
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")  # Postgres takes no NUL, and UTF-8 no surrogate


class Database:
    def __init__(self, url: sa.URL, project: str) -> None:
        self.project = project
        keep_secret(url.password or "")
        try:
            self.engine = sa.create_engine(url, hide_parameters=True)
        except (ImportError, sa.exc.NoSuchModuleError) as error:
            raise InputError(
                f"store.url needs a driver that is not installed ({error}). "
                "For Postgres, install sgpo[postgres]."
            ) from None
        sqlite = self.engine.name == "sqlite"
        # SQLite has one writer. Queueing here is far quicker than its own sleep-and-retry.
        self._turn = threading.Lock() if sqlite else nullcontext()
        if sqlite:
            sa.event.listen(self.engine, "connect", _configure_sqlite)
        self._migrate()

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        try:
            with self._turn, self.engine.begin() as connection:
                yield connection
        except sa.exc.OperationalError as error:
            raise Outage(redact(f"The store cannot be reached: {error.orig}")) from None

    def where(self, table: sa.Table, **values: Any) -> sa.ColumnElement[bool]:
        values["project"] = self.project
        return sa.and_(*(table.c[name] == value for name, value in values.items()))

    def save(self, *records: Record) -> None:
        """Writes them all, or none."""
        with self.transaction() as connection:
            for record in records:
                table = TABLES[type(record)]
                row = {name: _storable(value) for name, value in record.model_dump().items()}
                row["project"] = self.project
                key = {f"is_{column.name}": row[column.name] for column in table.primary_key}
                if not connection.execute(_update(table), row | key).rowcount:
                    connection.execute(table.insert(), row)

    def delete(self, kind: type[Record], **values: Any) -> None:
        with self.transaction() as connection:
            connection.execute(TABLES[kind].delete().where(self.where(TABLES[kind], **values)))

    def find(self, kind: type[R], **values: Any) -> list[R]:
        """The records with these values, in the order of their key."""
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
        with self.transaction() as connection:
            rows = connection.execute(query, values).mappings().all()
        return [kind.model_validate(dict(row)) for row in rows]

    def _migrate(self) -> None:
        try:
            with self.transaction() as connection:
                if _revision(connection) != REVISION:
                    _upgrade(connection)
        except sa.exc.DatabaseError as error:
            raise InputError(
                f"The store is not an sgpo database ({error.orig}). Check store.url."
            ) from None


def database_url(text: str, folder: Path) -> sa.URL:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise InputError("store.url must start with sqlite:/// or postgresql://.") from None
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite":
        return url.set(database=str((folder / (url.database or ".sgpo/sgpo.db")).resolve()))
    return url


# Building a statement takes longer than running it, so these are built once.
@cache
def _select(table: sa.Table, *names: str) -> sa.Select[Any]:
    return table.select().where(*_matching(table, names)).order_by(*table.primary_key)


@cache
def _update(table: sa.Table) -> sa.Update:
    return table.update().where(*_matching(table, table.primary_key.columns.keys()))


def _matching(table: sa.Table, names: Iterable[str]) -> list[sa.ColumnElement[bool]]:
    return [table.c[name] == sa.bindparam(f"is_{name}") for name in names]


def _configure_sqlite(connection: Any, _: object) -> None:
    for pragma in ("busy_timeout = 30000", "journal_mode = WAL", "synchronous = NORMAL"):
        connection.execute(f"PRAGMA {pragma}")


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("sgpo_version"):
        return None
    revision: str | None = connection.scalar(sa.text("SELECT version_num FROM sgpo_version"))
    if revision and revision > REVISION:
        raise InputError("This store was written by a newer sgpo. Upgrade sgpo to open it.")
    return revision


def _upgrade(connection: sa.Connection) -> None:
    from alembic import command, config  # noqa: PLC0415 - slow to import, and rarely needed

    # One process migrates at a time, and a killed one leaves no half-made schema.
    sqlite = connection.dialect.name == "sqlite"
    connection.exec_driver_sql(
        "BEGIN IMMEDIATE" if sqlite else "SELECT pg_advisory_xact_lock(7470)"
    )
    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", "sgpo.store:migrations")
    command.upgrade(settings, REVISION)


def _storable(value: Any) -> Any:
    return _UNSTORABLE.sub("\ufffd", value) if isinstance(value, str) else value
