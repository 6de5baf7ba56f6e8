"""The rollouts that a proposer may spend on drafts of one candidate."""

from collections.abc import Sequence
from itertools import cycle, islice

from sgpo.common.seeds import rng_for
from sgpo.edits.proposers import ProposalInput
from sgpo.edits.proposers.tools import ProposerTools
from sgpo.harness.tree import Tree
from sgpo.store.scored import ScoredRollout
from sgpo.tasks.task import Task


class TrialBudget:
    """Deals out optimisation tasks, and counts rollouts against `proposer.rollouts`.

    Attributes:
        left: The rollouts that remain.
        most_tasks: The number of distinct tasks.
    """

    def __init__(self, tools: ProposerTools, brief: ProposalInput) -> None:
        self._try_trees, self._brief = tools.try_trees, brief
        tasks = list(tools.tasks)
        rng_for(brief.seed, "tryouts").shuffle(tasks)
        self._tasks, self.most_tasks = cycle(tasks), len(tasks)
        self.left = tools.config.proposer.rollouts

    def next_tasks(self, number: int) -> list[Task]:
        """Take the next tasks of a shuffled cycle, and none of them twice."""
        return list(islice(self._tasks, min(number, self.most_tasks)))

    def run(self, trees: Sequence[Tree], tasks: Sequence[Task]) -> list[list[ScoredRollout]]:
        """Run each tree on the tasks with the same seeds. The caller must stay within `left`."""
        self.left -= len(trees) * len(tasks)
        assert self.left >= 0
        return self._try_trees(trees, self._brief.snapshot, tasks, self._brief.seed)
