"""What a proposer is given to work with. None of it reaches validation or test tasks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from sgpo.config import Config
from sgpo.edits.proposers import Proposal
from sgpo.harness.tree import Tree
from sgpo.models.budget import Budget
from sgpo.models.meter import Meter
from sgpo.sandbox.job import JobRunner
from sgpo.store.scored import ScoredRollout
from sgpo.tasks.task import Task


class TryTrees(Protocol):
    """Runs drafts of an edit, and charges the rollouts like any other."""

    def __call__(
        self, trees: Sequence[Tree], parent: str | None, tasks: Sequence[Task], seed: int
    ) -> list[list[ScoredRollout]]:
        """Return each tree's results on the tasks. All trees get the same seeds."""


@dataclass(frozen=True)
class ProposerTools:
    """A model client, a sandbox, and a way to try a tree."""

    config: Config
    client: Meter | None
    sandbox: JobRunner
    budget: Budget
    tasks: Sequence[Task]  # the optimisation split
    try_trees: TryTrees
    files: Tree  # those named in `proposer.files`
    mount_links: Tree  # give a job the folders in `sandbox.mounts`
    read_history: Callable[[], bytes]  # a SQLite file of earlier attempts
    retry: Callable[[Callable[[], Proposal]], Proposal]  # runs a job again if an outage spoils it
