"""The scorer seam: a comparison, milestones, a judge model, or the user's own command."""

from typing import Protocol

from sgpo.common.text import redact
from sgpo.config import Config
from sgpo.errors import ScorerError
from sgpo.evaluation.grades import Grade
from sgpo.models.usage import UsageScope
from sgpo.store.records import Rollout
from sgpo.tasks.task import Task


class Scorer(Protocol):
    """Grades the rollouts that did not crash."""

    def grade(self, task: Task, rollout: Rollout, usage: UsageScope) -> Grade:
        """Return a grade within the scorer's range, with any model calls booked to `usage`.

        Raises:
            Unscorable: Its judge declined this one rollout.
            ScorerError: It is broken, or cannot use the task. That is never a score.
            Outage: Its model or its sandbox is down.
        """


def scorer_error(config: Config, task: Task, problem: str) -> ScorerError:
    """Return the error for a scorer that failed on a task."""
    name = config.scorer.command or config.scorer.kind
    return ScorerError(
        redact(f"The scorer `{name}` failed on task {task.id}: {problem}\n")
        + "Nothing was scored. Correct the scorer or the task, and go on: rollouts are kept."
    )
