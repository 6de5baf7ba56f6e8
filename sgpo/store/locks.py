"""Who is at work on a project. The system drops a lock when its holder dies, so none goes stale."""

import fcntl
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sgpo.common.seeds import digest

PROBE_SECONDS = 0.5  # someone who only asks about the lock holds it for a moment


class ProjectLock:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._runner = folder, folder / "runner"
        # A copy of the project has these files too, and must not take our visits for dead.
        self._here = f"visit-{digest(str(folder))[:8]}-"

    @contextmanager
    def as_runner(self) -> Iterator[bool]:
        """Yields whether this process is now the only one."""
        with self._runner.open("a") as file:
            deadline = time.monotonic() + PROBE_SECONDS
            while (
                not (got := _locked(file.fileno(), fcntl.LOCK_EX)) and time.monotonic() < deadline
            ):
                time.sleep(0.01)
            yield got

    def has_runner(self) -> bool:
        return _is_held(self._runner)

    @contextmanager
    def lease(self) -> Iterator[str]:
        """Yields a name for whatever the visit starts. One that ends badly leaves its file."""
        path = self._folder / f"{self._here}{secrets.token_hex(6)}"
        with path.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield path.name
            path.unlink(missing_ok=True)

    def has_leases(self) -> bool:
        return any(map(_is_held, self._folder.glob("visit-*")))

    def dead_leases(self) -> list[str]:
        return [path.name for path in self._folder.glob(f"{self._here}*") if not _is_held(path)]

    def forget(self, leases: list[str]) -> None:
        for name in leases:
            (self._folder / name).unlink(missing_ok=True)


def _is_held(path: Path) -> bool:
    try:
        with path.open() as file:
            return not _locked(file.fileno(), fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def _locked(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
