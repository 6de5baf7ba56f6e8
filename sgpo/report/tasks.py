"""Task by task, how a run's result differs from its baseline."""

from collections import defaultdict
from statistics import fmean
from typing import NamedTuple

import sqlalchemy as sa

from sgpo.project import Project
from sgpo.store.records import Rollout, Run, Score
from sgpo.store.schema import rollouts, scores
from sgpo.tasks.task import TEST, VALIDATION, Task

NOTABLE = 0.1  # of the scorer's range


class Attempt(NamedTuple):
    """One scored rollout of a task."""

    key: str  # of the rollout
    score: float
    feedback: str
    milestones: dict[str, str]  # each one's status


class TaskChange(NamedTuple):
    """One task's mean score under the baseline, and under the result."""

    task: Task
    before: float
    after: float
    shown: tuple[Attempt, Attempt]  # near each side's mean, and apart in the same direction
    attempts: list[list[Attempt]]  # all of each side's

    @property
    def gain(self) -> float:
        return self.after - self.before

    def verdict(self, span: float) -> str:
        """Return "fixed", "broken" or "same", for a scorer whose range is `span` wide."""
        if abs(self.gain) < NOTABLE * span:
            return "same"
        return "fixed" if self.gain > 0 else "broken"


def task_changes(project: Project, run: Run) -> list[TaskChange]:
    """Return each task's change, the worst first: on test if tested, else on validation."""
    split, changes = TEST if run.test or run.verification else VALIDATION, []
    old, new = (_attempts(project, run, s, split) for s in (run.baseline, run.incumbent))
    tasks = project.splits.final if split == TEST else project.splits.validation
    for task in (task for task in tasks if task.id in old and task.id in new):
        # A test's seeds belong to its pair, and other pairs have run this baseline too.
        paired = old[task.id].keys() & new[task.id].keys() if run.test else None
        sides = [
            [attempt for seed, attempt in side[task.id].items() if not paired or seed in paired]
            for side in (old, new)
        ]
        before, after = (fmean(attempt.score for attempt in side) for side in sides)
        shown = _typical(sides, before, after)
        changes.append(TaskChange(task, before, after, shown, sides))
    return sorted(changes, key=lambda change: (change.gain, change.task.id))


def output_of(project: Project, attempt: Attempt) -> str:
    """Return an attempt's output, which is empty if the rollout has been pruned."""
    rollout = project.database.get(Rollout, key=attempt.key)
    return rollout.output if rollout else ""


def picture_of(project: Project, attempt: Attempt) -> bytes | None:
    """Return the SVG that the scorer drew for an attempt, if it drew one."""
    pictures = (score.picture for score in project.database.find(Score, rollout=attempt.key))
    return next((picture.encode() for picture in pictures if picture), None)


def _attempts(
    project: Project, run: Run, snapshot: str, split: str
) -> dict[str, dict[int, Attempt]]:
    """Return a snapshot's attempts by task and seed, from this run or those it may have reused."""
    database, columns = project.database, rollouts.c
    scored = (scores.c.project == columns.project) & (scores.c.rollout == columns.key)
    query = (
        sa.select(columns.key, columns.task, columns.seed, columns.error)
        .add_columns(scores.c.value, scores.c.feedback, scores.c.milestones)
        .select_from(rollouts.outerjoin(scores, scored))
        .where(database.where(rollouts, tree=project.snapshots.tree_id(snapshot)))
        .where(sa.func.coalesce(columns.purpose, split) == split)
        .where((columns.account == run.id) | (columns.made_at <= run.started_at))
    )
    found, lowest = defaultdict[str, dict[int, Attempt]](dict), project.config.scorer.range[0]
    for row in database.rows(query.order_by(columns.made_at)):
        if row.error or row.value is not None:
            score = lowest if row.error else row.value
            statuses = {
                milestone["name"]: milestone["status"] for milestone in row.milestones or ()
            }
            found[row.task][row.seed] = Attempt(row.key, score, row.error or row.feedback, statuses)
    return found


def _typical(sides: list[list[Attempt]], before: float, after: float) -> tuple[Attempt, Attempt]:
    def nearest(attempts: list[Attempt], mean: float) -> Attempt:
        return min(attempts, key=lambda attempt: (abs(attempt.score - mean), attempt.key))

    old = nearest(sides[0], before)
    moved = [new for new in sides[1] if (new.score - old.score) * (after - before) > 0]
    return old, nearest(moved or sides[1], after)
