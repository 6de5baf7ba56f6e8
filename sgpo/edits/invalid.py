"""Why a candidate is invalid."""

from typing import Literal

Fault = Literal[
    "empty reply", "refusal", "cut off", "only reasoning", "malformed reply", "proposer failed",
    "no change", "already tried", "path", "targets", "size", "safety", "execution",
    "cheat", "unreviewed",
]  # fmt: skip


class Invalid(Exception):
    """A candidate cannot be used. `fault` is the class of failure, for counting."""

    def __init__(self, fault: Fault, reason: str) -> None:
        super().__init__(f"{fault}: {reason}")
        self.fault = fault
