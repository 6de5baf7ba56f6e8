"""Looks at the test split. They share one error rate, so each is spent with care."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import NormalDist
from typing import NamedTuple

from sgpo.common.seeds import digest
from sgpo.common.text import normalise
from sgpo.config import ReleaseConfig
from sgpo.store.records import Look
from sgpo.tasks.task import Task

# Each look's chance of confirming a gain that is not there. Together they make 10%.
LEVELS = (0.04, 0.02, 0.01, *[0.005] * 3, *[0.0025] * 6)


def marks(tasks: Sequence[Task]) -> list[str]:
    """What tells one test task from another. A new target or id makes no new task."""
    return sorted({digest(normalise(task.input_text), task.workspace)[:12] for task in tasks})


def fewest_groups(level: float) -> int:
    """Even if every group gains, fewer could have done so by luck."""
    return math.ceil(-math.log2(level))


@dataclass(frozen=True)
class HoldoutBudget:
    """A look counts against a split for as long as it saw more than half of the split's tasks."""

    looks: list[Look]
    level: float | None  # of the next look; None once the split is worn
    fresh_tasks_needed: int  # for none of the looks to count

    @classmethod
    def of(cls, tasks: Sequence[str], groups: int, looks: Sequence[Look]) -> "HoldoutBudget":
        seen = {look.run: len(set(tasks).intersection(look.tasks)) for look in looks}
        counted = [look for look in looks if 2 * seen[look.run] > len(tasks)]
        spent = sum(look.level for look in counted)
        steps = zip(LEVELS, accumulate(LEVELS, initial=0), strict=False)
        level = next((level for level, before in steps if before > spent - 1e-9), None)
        if counted and level and groups < fewest_groups(level):
            level = None  # what is left is too small for this split ever to reach
        return cls(counted, level, max(2 * max(seen.values(), default=0) - len(tasks), 0))


class PowerEstimate(NamedTuple):
    """What validation leads one to expect of a look."""

    gain: float
    error: float  # the standard error that the test split would have
    groups: int  # of the test split
    gain_at_last_look: float | None  # against the same baseline

    def deserves_a_look(self, level: float, settings: ReleaseConfig, runs_waited: int) -> bool:
        return runs_waited >= settings.every or self.may_succeed(level, settings.min_gain)

    def may_succeed(self, level: float, min_gain: float) -> bool:
        """About an even chance or better, and real progress since the last look."""
        # Flipping signs makes the gain itself count as scatter, so few groups can show little.
        scatter = math.hypot(self.error, self.gain / math.sqrt(self.groups))
        bar = max(NormalDist().inv_cdf(1 - level) * scatter, min_gain)
        if self.gain_at_last_look is not None:
            bar = max(bar, self.gain_at_last_look + self.error)
        return self.gain > bar
