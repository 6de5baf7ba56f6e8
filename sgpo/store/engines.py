"""What differs between SQLite and Postgres: the address, the connection, and their errors."""

import re
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from sgpo.common.text import keep_secret, redact
from sgpo.errors import DiskFull, InputError, Outage, SgpoError

# Without these, a server that vanishes without a word would hold a run for hours.
_LIBPQ = {"connect_timeout": "10", "keepalives_idle": "30", "tcp_user_timeout": "60000"}
_MISCONFIGURED = re.compile(r"authentication failed|no password|pg_hba|does not exist|readonly")
_FULL = re.compile(r"disk is full|No space left|Disk quota")


def database_url(text: str, folder: Path) -> sa.URL:
    """Parse `store.url`, with a SQLite path relative to `folder`, or raise `InputError`."""
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url and url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg", query=_LIBPQ | dict(url.query))
    if url and url.get_backend_name() == "sqlite":
        return url.set(database=str((folder / (url.database or ".sgpo/sgpo.db")).resolve()))
    raise InputError("store.url must start with sqlite:/// or postgresql://.")


def open_engine(url: sa.URL) -> sa.Engine:
    """Return an engine for the URL, or raise `InputError` if its driver is not installed."""
    keep_secret(url.password or "")
    try:
        engine = sa.create_engine(url, hide_parameters=True)
    except (ImportError, sa.exc.NoSuchModuleError) as error:
        raise InputError(
            f"store.url needs a driver that is not installed ({error}). "
            "For Postgres, install sgpo[postgres]."
        ) from None
    if engine.name == "sqlite":
        sa.event.listen(engine, "connect", _configure_sqlite)
    return engine


def translate_error(error: sa.exc.OperationalError, url: sa.URL) -> SgpoError:
    """Return sgpo's error for a driver's: a full disk, a wrong setting, or else an outage."""
    message = redact(str(error.orig)).strip().partition("\n")[0].rstrip(".")
    if _FULL.search(message):
        return DiskFull(url.host or url.database)
    if _MISCONFIGURED.search(message):
        return InputError(f"The store refused: {message}. Check store.url, and who may use it.")
    hint = "Its disk may be full." if "disk I/O" in message else "Check that it is up."
    return Outage(f"The store cannot be reached: {message}. {hint}")


def _configure_sqlite(connection: Any, _: object) -> None:
    for pragma in ("busy_timeout = 30000", "synchronous = NORMAL"):
        connection.execute(f"PRAGMA {pragma}")
