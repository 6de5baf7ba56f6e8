"""File locks on a project. The system drops a lock when its holder dies, so none goes stale."""

import fcntl
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sgpo.common.seeds import digest

PROBE_SECONDS = 0.5  # someone who only asks about the lock holds it for a moment


class ProjectLock:
    """Who is using a project: at most one runner, and any number of leases.

    Each command that opens a sandbox holds a lease, and labels its containers with the lease's
    name. A lease whose file is there but unlocked is dead, and its containers may be removed.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._runner = folder, folder / "runner"
        # A copy of the project has these files too, and must not take our leases for dead.
        self._prefix = f"visit-{digest(str(folder))[:8]}-"

    @contextmanager
    def as_runner(self) -> Iterator[bool]:
        """Try to be the project's only runner for the block, and yield whether that worked."""
        with self._runner.open("a") as file:
            deadline = time.monotonic() + PROBE_SECONDS
            locked = _try_lock(file.fileno(), fcntl.LOCK_EX)
            while not locked and time.monotonic() < deadline:
                time.sleep(0.01)
                locked = _try_lock(file.fileno(), fcntl.LOCK_EX)
            yield locked

    def has_runner(self) -> bool:
        return _is_held(self._runner)

    @contextmanager
    def lease(self) -> Iterator[str]:
        """Hold a lease for the block, and yield its name. An error leaves it behind, dead."""
        path = self._folder / f"{self._prefix}{secrets.token_hex(6)}"
        with path.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield path.name
            path.unlink(missing_ok=True)

    def has_leases(self) -> bool:
        return any(map(_is_held, self._folder.glob("visit-*")))

    def dead_leases(self) -> list[str]:
        """Return the names of the leases whose holders were killed or failed."""
        return [path.name for path in self._folder.glob(f"{self._prefix}*") if not _is_held(path)]

    def forget(self, leases: list[str]) -> None:
        """Delete dead leases, once what they left has been removed."""
        for name in leases:
            (self._folder / name).unlink(missing_ok=True)


def _is_held(path: Path) -> bool:
    try:
        with path.open() as file:
            return not _try_lock(file.fileno(), fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
