"""Who is using a project. The locks are in the store, so they bind all who share it."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sgpo.common.seeds import digest
from sgpo.store.advisory_lock import AdvisoryLock
from sgpo.store.database import Database
from sgpo.store.file_lock import FileLock

PROBE_SECONDS = 0.5  # someone who only asks about the lock holds it for a moment
LOCKS_SUFFIX = "-locks"  # of the folder beside a SQLite file


class RunnerLock:
    """Lets one process at a time do one kind of work, such as "run" or "study"."""

    def __init__(self, database: Database, work: str) -> None:
        self._runner = _store_lock(database, work)

    @contextmanager
    def as_runner(self) -> Iterator[bool]:
        """Try to be the project's only runner for the block, and yield whether that worked."""
        deadline = time.monotonic() + PROBE_SECONDS
        while True:
            with self._runner.alone() as locked:
                if locked or time.monotonic() >= deadline:
                    yield locked
                    return
            time.sleep(0.05)

    def has_runner(self) -> bool:
        return self._runner.is_held(alone=True)


class ProjectLock(RunnerLock):
    """Who is using a project: at most one runner, and any number of leases.

    Each command that opens a sandbox holds a lease, and labels its containers with the lease's
    name. A lease is also a file in `folder`, on the containers' own machine. If that is there but
    unlocked, the lease is dead, and its containers may be removed.
    """

    def __init__(self, database: Database, folder: Path) -> None:
        super().__init__(database, "run")
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._leases = folder, _store_lock(database, "lease")
        # A copy of the project has these files too, and must not take our leases for dead.
        self._prefix = f"visit-{digest(str(folder))[:8]}-"

    @contextmanager
    def lease(self) -> Iterator[str]:
        """Hold a lease for the block, and yield its name. An error leaves it behind, dead."""
        path = self._folder / f"{self._prefix}{secrets.token_hex(6)}"
        with self._leases.shared(), FileLock(path).shared():
            yield path.name
            path.unlink(missing_ok=True)

    def has_leases(self) -> bool:
        """Return whether any process holds a lease, on any machine."""
        return self._leases.is_held()

    def dead_leases(self) -> list[str]:
        """Return the names of this machine's leases whose holders were killed or failed."""
        files = self._folder.glob(f"{self._prefix}*")
        return [path.name for path in files if not FileLock(path).is_held()]

    def forget(self, leases: list[str]) -> None:
        """Delete dead leases, once what they left has been removed."""
        for name in leases:
            (self._folder / name).unlink(missing_ok=True)


def _store_lock(database: Database, name: str) -> AdvisoryLock | FileLock:
    if database.engine.name != "sqlite":
        return AdvisoryLock(database, name)
    folder = Path(f"{database.engine.url.database}{LOCKS_SUFFIX}")
    folder.mkdir(exist_ok=True)
    return FileLock(folder / f"{digest(database.project)[:16]}-{name}")
