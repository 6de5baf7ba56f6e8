"""The ways a command can stop. Each message names the cause and the fix."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager


class SgpoError(Exception):
    """The base of every error that sgpo reports. The command exits with `exit_status`."""

    exit_status = 1


class InputError(SgpoError):
    """A file, flag or setting is wrong."""

    exit_status = 2


class RunBlocked(InputError):
    """No run can start now: another is in progress, or the monthly cap is spent."""


class Outage(SgpoError):
    """Something that sgpo depends on is down. The run pauses, and nothing is scored.

    Attributes:
        retry_after_seconds: How long the service has asked to be left alone.
        may_pass_soon: False if it has outlasted `outages.wait_seconds`, or needs someone to act.
    """

    exit_status = 75
    retry_after_seconds: float = 0
    may_pass_soon = True


class DiskFull(Outage):
    """The disk has no room left. It counts as an outage, since freeing space mends it."""

    def __init__(self, place: object) -> None:
        super().__init__(f"The disk is full ({place}). Free some space; `sgpo gc` then frees more.")


class Cancelled(SgpoError):
    """Someone stopped the run from outside. It can be resumed."""

    exit_status = 130


class CapReached(SgpoError):
    """A cap in `[budget]` leaves no room for the next piece of work."""

    def __init__(self, cap: str) -> None:
        wait = ", or wait for the next month (in UTC)" if cap.startswith("monthly_") else ""
        super().__init__(f"The cap on {cap} is reached. Raise budget.{cap} to go further{wait}.")
        self.cap = cap


class ScorerError(SgpoError):
    """The scorer failed on a task. That is never a score."""


class Unscorable(ScorerError):
    """The judge, or its provider's filter, declined one rollout. The message is the short cause."""


class Halted(SgpoError):
    """Raised in worker threads once the run is shutting down."""


@contextmanager
def full_disk_as_outage() -> Iterator[None]:
    """Turn an `OSError` for a full disk or quota into `DiskFull`, and let others through."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFull(error.filename or error.strerror) from None
        raise


@contextmanager
def denied_as_input_error() -> Iterator[None]:
    """Turn a `PermissionError` for a file or folder into `InputError`, and let others through."""
    try:
        yield
    except PermissionError as error:
        if not error.filename:
            raise
        raise InputError(
            f"{error.filename} cannot be opened: {error.strerror}. Give this user access to it, "
            "and to the folders that it is in."
        ) from None
