"""Limits the looks at a test split, since each one raises the chance of a false confirmation.

This is alpha spending with a Bonferroni bound: the significance levels of all looks at one split
add up to 10%.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import NormalDist
from typing import NamedTuple

from sgpo.common.seeds import digest
from sgpo.common.text import count, normalise
from sgpo.config import ReleaseConfig
from sgpo.project import Project
from sgpo.store.records import Look
from sgpo.tasks.task import Task

ALPHAS = (0.04, 0.02, 0.01, *[0.005] * 3, *[0.0025] * 6)  # of the first look, the second, ...


def task_marks(tasks: Sequence[Task]) -> list[str]:
    """Return a short digest of each distinct input. A new target or id makes no new task."""
    return sorted({digest(normalise(task.input_text), task.workspace)[:12] for task in tasks})


def fewest_groups(alpha: float) -> int:
    """Return the fewest task groups with which a look can pass, if every one of them gains."""
    return math.ceil(-math.log2(alpha))


@dataclass(frozen=True)
class HoldoutBudget:
    """What is left of a test split's 10%."""

    looks: list[Look]  # that count against the split
    alpha: float | None  # of the next look; None once the split is worn
    fresh_tasks_needed: int  # for none of the looks to count

    @classmethod
    def of(cls, marks: Sequence[str], groups: int, looks: Sequence[Look]) -> "HoldoutBudget":
        """Return the budget of a split with these task marks and that many groups.

        A look counts against the split for as long as it saw more than half of the split's tasks.
        """
        seen = {look.run: len(set(marks).intersection(look.tasks)) for look in looks}
        counted = [look for look in looks if 2 * seen[look.run] > len(marks)]
        spent = sum(look.level for look in counted)
        schedule = zip(ALPHAS, accumulate(ALPHAS, initial=0), strict=False)
        alpha = next((alpha for alpha, before in schedule if before > spent - 1e-9), None)
        if counted and alpha and groups < fewest_groups(alpha):
            alpha = None  # what is left is too small for this split ever to reach
        return cls(counted, alpha, max(2 * max(seen.values(), default=0) - len(marks), 0))


def holdout_budget(project: Project, *unsaved: Look) -> HoldoutBudget:
    """Return the budget of a project's test split, over all runs: `--fresh` renews nothing."""
    looks = sorted([*project.database.find(Look), *unsaved], key=lambda look: look.made_at)
    tasks = project.splits.test
    return HoldoutBudget.of(task_marks(tasks), len({task.group for task in tasks}), looks)


def worn_warning(project: Project, budget: HoldoutBudget) -> str | None:
    """Return a warning that says how to renew the test split, if no look is left."""
    if budget.alpha or project.config.tasks.single:
        return None
    shares, needed = project.config.tasks.splits, budget.fresh_tasks_needed
    in_all = math.ceil(needed * sum(shares) / shares[2])
    return (
        f"The test split is worn: after {count(len(budget.looks), 'look')} it can confirm nothing "
        f"more. To renew it, add about {count(in_all, 'new task')}, or {needed:,} with "
        'split = "test".'
    )


class PowerEstimate(NamedTuple):
    """What validation leads one to expect of a look."""

    gain: float
    error: float  # the standard error that the test split would have
    groups: int  # of the test split
    gain_at_last_look: float | None  # against the same baseline

    def deserves_a_look(self, alpha: float, settings: ReleaseConfig, runs_waited: int) -> bool:
        """Return whether a look may succeed, or is due after `release.every` runs."""
        return runs_waited >= settings.every or self.may_succeed(alpha, settings.min_gain)

    def may_succeed(self, alpha: float, min_gain: float) -> bool:
        """Return whether the power is about 50% or more, with real progress since the last look."""
        # Flipping signs makes the gain itself count as scatter, so few groups can show little.
        scatter = math.hypot(self.error, self.gain / math.sqrt(self.groups))
        bar = max(NormalDist().inv_cdf(1 - alpha) * scatter, min_gain)
        if self.gain_at_last_look is not None:
            bar = max(bar, self.gain_at_last_look + self.error)
        return self.gain > bar
