"""The scorer that looks for each milestone's pattern in the output."""

from dataclasses import dataclass

from sgpo.config import Config
from sgpo.evaluation.grades import Grade, milestone_grade
from sgpo.models.usage import UsageScope
from sgpo.store.records import Rollout
from sgpo.tasks.milestones import milestones_for
from sgpo.tasks.task import Task


@dataclass(frozen=True)
class MilestoneScorer:
    """Counts the milestones in the output. What a harness claims in its trace earns nothing."""

    config: Config

    def grade(self, task: Task, rollout: Rollout, usage: UsageScope) -> Grade:
        declared = milestones_for(task, self.config.scorer)
        met = {own.name for own in declared if own.pattern and own.pattern.search(rollout.output)}
        return milestone_grade(declared, met, *self.config.scorer.range)
