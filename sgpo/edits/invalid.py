"""Why a candidate is invalid."""

from typing import Literal

Fault = Literal[
    "empty reply", "refusal", "cut off", "only reasoning", "malformed reply", "proposer failed",
    "no change", "already tried", "path", "targets", "size", "safety", "execution",
    "cheat", "unreviewed",
]  # fmt: skip


class Invalid(Exception):
    """The fault is a class of failure, for counting. The reason says what this one was."""

    def __init__(self, fault: Fault, reason: str) -> None:
        super().__init__(f"{fault}: {reason}")
        self.fault = fault
