"""What a comparison of two versions found."""

from typing import Literal

from sgpo.store.records import CostResult, Record, Spending

Verdict = Literal["regression", "must-pass", "improvement", "no regression", "same files"]


class Side(Record):
    """One of the two versions."""

    name: str
    snapshot: str
    score: float | None = None
    crashed: int = 0  # rollouts


class TaskOutcome(Record):
    """One task's mean scores, and the new version's worst rollout on it."""

    task: str
    base: float
    new: float
    change: Literal["fixed", "broken", "same"]
    must_pass: bool
    input: str  # shortened, like the next two
    output: str
    feedback: str


class Outcome(Record):
    """The result of `sgpo compare`. Its fields are the keys of `--json`."""

    verdict: Verdict
    passed: bool
    split: str
    base: Side
    new: Side
    difference: float = 0  # new less base
    interval: tuple[float, float] = (0, 0)  # 95%; it lies below zero exactly for a regression
    p_value: float = 1  # of there being no drop
    tasks: list[TaskOutcome] = []  # the worst first
    broken: list[str] = []
    fixed: list[str] = []
    failed_must_pass: list[str] = []
    unscored: dict[str, str] = {}
    cost: CostResult | None = None  # of one rollout; its baseline is the base
    spent: Spending
    simulated: bool
    warnings: list[str] = []
