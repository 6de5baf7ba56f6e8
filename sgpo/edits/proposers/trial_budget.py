"""A proposer's own rollouts. They are on optimisation tasks only, and charged like any other."""

from collections.abc import Sequence
from itertools import cycle, islice

from sgpo.common.seeds import rng_for
from sgpo.edits.proposers import ProposalInput
from sgpo.evaluation.evaluator import ScoredRollout, trials
from sgpo.evaluation.resources import RunResources
from sgpo.harness.tree import Tree
from sgpo.project import Project
from sgpo.tasks.task import OPTIMISATION, Task


class TrialBudget:
    """For one candidate."""

    def __init__(self, project: Project, resources: RunResources, brief: ProposalInput) -> None:
        self._project, self._bench, self._brief = project, resources, brief
        tasks = list(project.splits.optimisation)
        rng_for(brief.seed, "tryouts").shuffle(tasks)
        self._tasks, self.most_tasks = cycle(tasks), len(tasks)
        self.left = project.config.proposer.rollouts

    def next_tasks(self, number: int) -> list[Task]:
        return list(islice(self._tasks, min(number, self.most_tasks)))

    def run(self, trees: Sequence[Tree], tasks: Sequence[Task]) -> list[list[ScoredRollout]]:
        """Each tree's. All meet the same luck."""
        self.left -= len(trees) * len(tasks)
        assert self.left >= 0
        snapshots = [self._project.snapshots.commit(t, self._brief.snapshot, "try") for t in trees]
        batch = [trial for s in snapshots for trial in trials(s, tasks, [0], self._brief.seed)]
        replays = iter(self._bench.evaluator.replay(batch, OPTIMISATION))
        return [list(islice(replays, len(tasks))) for _ in trees]
