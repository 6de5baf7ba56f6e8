"""Limits the looks at a test split, since each one raises the chance of a false confirmation.

This is alpha-investing (Foster and Stine, 2008) in a plain form. The significance levels of all
looks add up to 5%, and a look that confirms a new gain earns back what was spent.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import NormalDist
from typing import NamedTuple

from sgpo.common.text import count
from sgpo.config import ReleaseConfig
from sgpo.evaluation.readings import task_marks
from sgpo.project import Project
from sgpo.store.records import Look, Reading

ALPHAS = (0.04, 0.004, 0.002, 0.001, *[0.0005] * 6)  # of the first look, the second, ...
WARNING_LOOKS = 3


def fewest_groups(alpha: float) -> int:
    """Return the fewest task groups with which a look can pass, if every one of them gains."""
    return math.ceil(-math.log2(alpha))


@dataclass(frozen=True)
class HoldoutBudget:
    """What is left of a test split's 5%."""

    looks: list[Look | Reading]  # that were made at the split
    levels: list[float]  # of the looks that are left, unless one of them renews it
    fresh_tasks_needed: int  # for none of the looks to count

    @classmethod
    def of(
        cls, marks: Sequence[str], groups: int, looks: Sequence[Look | Reading]
    ) -> "HoldoutBudget":
        """Return the budget of a split with these task marks and that many groups.

        A look counts against the split for as long as it saw more than half of the split's tasks,
        and no later one has renewed it. A reading takes the next level, and renews nothing.
        """
        own, spent, most_seen = [], 0.0, 0
        for look in looks:
            if 2 * (seen := len(set(marks).intersection(look.tasks))) <= len(marks):
                continue
            own.append(look)
            most_seen = max(most_seen, seen)
            if isinstance(look, Reading):
                spent += sum(alpha for alpha, _ in _levels_after(spent)[:1])
            elif look.renews:
                spent, most_seen = 0, 0
            else:
                spent += look.level
        levels = [
            alpha
            for alpha, before in _levels_after(spent)
            # What is left may be too small for this split ever to reach.
            if not before or groups >= fewest_groups(alpha)
        ]
        return cls(own, levels, max(2 * most_seen - len(marks), 0))

    @property
    def release_tests(self) -> list[Look]:
        """The looks that runs made."""
        return [look for look in self.looks if isinstance(look, Look)]

    @property
    def alpha(self) -> float | None:
        """The level of the next look, or None once the split is worn."""
        return self.levels[0] if self.levels else None


def _levels_after(spent: float) -> list[tuple[float, float]]:
    """Return the rest of the schedule: each level, and the sum of those before it."""
    schedule = zip(ALPHAS, accumulate(ALPHAS, initial=0.0), strict=False)
    return [(alpha, before) for alpha, before in schedule if before > spent - 1e-9]


def holdout_budget(project: Project, *unsaved: Look) -> HoldoutBudget:
    """Return the budget of a project's test split, over all runs: `--fresh` renews nothing."""
    looks: list[Look | Reading] = [*project.database.find(Look), *project.database.find(Reading)]
    looks = sorted([*looks, *unsaved], key=lambda look: look.made_at)
    tasks = project.splits.test
    return HoldoutBudget.of(task_marks(tasks), len({task.group for task in tasks}), looks)


def wear_warning(project: Project, budget: HoldoutBudget) -> str | None:
    """Return a warning that says how to renew the test split, if few looks are left or none."""
    needed, left = budget.fresh_tasks_needed, len(budget.levels)
    if not needed or left > WARNING_LOOKS or project.config.tasks.single:
        return None
    state = f"is worn: after {count(len(budget.looks), 'look')} it can confirm nothing more"
    if left:
        state = f"has {count(left, 'look')} left, unless one confirms a new gain"
    shares = project.config.tasks.splits
    in_all = math.ceil(needed * sum(shares) / shares[2])
    return (
        f"The test split {state}. To renew it, add about {count(in_all, 'new task')}, or "
        f'{needed:,} with split = "test".'
    )


class PowerEstimate(NamedTuple):
    """What validation leads one to expect of a look."""

    gain: float
    error: float  # the standard error that the test split would have
    groups: int  # of the test split
    gain_at_last_look: float | None  # against the same baseline
    confirmed_gain: float = 0  # of the version that a look must beat to renew the split

    def deserves_a_look(self, alpha: float, settings: ReleaseConfig, runs_waited: int) -> bool:
        """Return whether a look may succeed, or is due after `release.every` runs."""
        return runs_waited >= settings.every or self.may_succeed(alpha, settings.min_gain)

    def may_succeed(self, alpha: float, min_gain: float) -> bool:
        """Return whether the power is about 50% or more, with real progress since the last look."""
        new = self.gain - self.confirmed_gain
        # Flipping signs makes the gain itself count as scatter, so few groups can show little.
        scatter = math.hypot(self.error, new / math.sqrt(self.groups))
        if new <= max(NormalDist().inv_cdf(1 - alpha) * scatter, min_gain):
            return False
        return self.gain_at_last_look is None or self.gain > self.gain_at_last_look + self.error
