"""The ways a command can stop. Each message names the cause and the fix."""


class SgpoError(Exception):
    """The run cannot go on."""

    exit_status = 1


class InputError(SgpoError):
    """A file, flag or setting is wrong."""

    exit_status = 2


class Outage(SgpoError):
    """Something sgpo depends on is down. It is never a score: the run pauses."""

    exit_status = 75


class CapReached(SgpoError):
    """A cap in `[budget]` leaves no room for the next piece of work."""

    def __init__(self, cap: str) -> None:
        super().__init__(f"The cap on {cap} is reached. Raise budget.{cap} to go further.")
        self.cap = cap


class Halted(SgpoError):
    """Raised in worker threads once the run is shutting down."""
