"""The ways a command can stop. Each message names the cause and the fix."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager


class SgpoError(Exception):
    """The run cannot go on."""

    exit_status = 1


class InputError(SgpoError):
    """A file, flag or setting is wrong."""

    exit_status = 2


class RunBlocked(InputError):
    """Nothing is wrong, but no run can start: another is at work, or the month's cap is spent."""


class Outage(SgpoError):
    """Something sgpo depends on is down. It is never a score: the run pauses."""

    exit_status = 75


class DiskFull(Outage):
    def __init__(self, place: object) -> None:
        super().__init__(f"The disk is full ({place}). Free some space; `sgpo gc` then frees more.")


class Cancelled(SgpoError):
    """Someone stopped the run from outside. It can be resumed."""

    exit_status = 130


class CapReached(SgpoError):
    """A cap in `[budget]` leaves no room for the next piece of work."""

    def __init__(self, cap: str) -> None:
        super().__init__(f"The cap on {cap} is reached. Raise budget.{cap} to go further.")
        self.cap = cap


class Halted(SgpoError):
    """Raised in worker threads once the run is shutting down."""


@contextmanager
def full_disk_as_outage() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFull(error.filename or error.strerror) from None
        raise
