"""How worn a project's test split is, and what would renew it."""

import math

from sgpo.common.text import count
from sgpo.project import Project
from sgpo.search.looks import HoldoutBudget, marks
from sgpo.store.records import Look


def wear_of(project: Project, *unsaved: Look) -> HoldoutBudget:
    """Over all the project's runs, so that `--fresh` renews nothing."""
    looks = sorted([*project.database.find(Look), *unsaved], key=lambda look: look.made_at)
    tasks = project.splits.test
    return HoldoutBudget.of(marks(tasks), len({task.group for task in tasks}), looks)


def worn_warning(project: Project, wear: HoldoutBudget) -> str | None:
    if wear.level or project.config.tasks.single:
        return None
    shares, needed = project.config.tasks.splits, wear.fresh_tasks_needed
    in_all = math.ceil(needed * sum(shares) / shares[2])
    return (
        f"The test split is worn: after {count(len(wear.looks), 'look')} it can confirm nothing "
        f"more. To renew it, add about {count(in_all, 'new task')}, or {needed:,} with "
        'split = "test".'
    )
