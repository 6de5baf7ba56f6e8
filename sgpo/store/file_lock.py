"""A lock on a file. The system drops it when its holder dies, so it never goes stale."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class FileLock:
    """A lock for every process that can open the file, which is created when it is first held."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def is_held(self, alone: bool = False) -> bool:
        """Return whether anyone holds the lock, or with `alone` whether someone holds it so."""
        try:
            with self._path.open() as file:
                return not _try_lock(file.fileno(), fcntl.LOCK_SH if alone else fcntl.LOCK_EX)
        except FileNotFoundError:
            return False

    @contextmanager
    def alone(self) -> Iterator[bool]:
        """Try once to hold the lock for the block, and yield whether that worked."""
        with self._path.open("a") as file:
            yield _try_lock(file.fileno(), fcntl.LOCK_EX)

    @contextmanager
    def shared(self) -> Iterator[None]:
        """Hold the lock for the block, beside any others."""
        with self._path.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            yield


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
