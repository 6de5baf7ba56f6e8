"""A proposer's own rollouts. They are on optimisation tasks only, and charged like any other."""

from collections.abc import Sequence
from itertools import cycle, islice

from sgpo.edits.proposers import Brief
from sgpo.harness.tree import Tree
from sgpo.project import Project
from sgpo.replay.bench import Bench
from sgpo.replay.replayer import Replay, trials
from sgpo.seeds import rng_for
from sgpo.tasks.task import OPTIMISATION, Task


class Tryouts:
    """For one candidate."""

    def __init__(self, project: Project, bench: Bench, brief: Brief) -> None:
        self._project, self._bench, self._brief = project, bench, brief
        tasks = list(project.splits.optimisation)
        rng_for(brief.seed, "tryouts").shuffle(tasks)
        self._tasks, self.most_tasks = cycle(tasks), len(tasks)
        self.left = project.config.proposer.rollouts

    def next_tasks(self, number: int) -> list[Task]:
        return list(islice(self._tasks, min(number, self.most_tasks)))

    def run(self, trees: Sequence[Tree], tasks: Sequence[Task]) -> list[list[Replay]]:
        """Each tree's. All meet the same luck."""
        self.left -= len(trees) * len(tasks)
        assert self.left >= 0
        snapshots = [self._project.snapshots.commit(t, self._brief.snapshot, "try") for t in trees]
        batch = [trial for s in snapshots for trial in trials(s, tasks, [0], self._brief.seed)]
        replays = iter(self._bench.replayer.replay(batch, OPTIMISATION))
        return [list(islice(replays, len(tasks))) for _ in trees]
