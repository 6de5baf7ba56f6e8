"""Everything that rollouts need, started and stopped together."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from sgpo.models.budget import Budget
from sgpo.models.roster import Roster, open_roster
from sgpo.preflight import check_rollouts
from sgpo.project import Project
from sgpo.replay.replayer import Replayer
from sgpo.replay.runner import Runner
from sgpo.replay.sandboxes import open_sandboxes
from sgpo.replay.scorers import make_scorer
from sgpo.replay.workspaces import Workspaces
from sgpo.sandbox.job import Jobs
from sgpo.store.ledger import Ledger


@dataclass(frozen=True)
class Bench:
    budget: Budget
    roster: Roster
    pool: Jobs
    scoring_pool: Jobs
    replayer: Replayer

    def halt(self) -> None:
        """Ends all work in flight, from any thread. Whoever waits for it gets Halted."""
        self.budget.halted.set()
        self.pool.close()
        self.scoring_pool.close()


@contextmanager
def open_bench(project: Project, account: str) -> Iterator[Bench]:
    config = project.config
    check_rollouts(project)
    budget = Budget(Ledger(project.database, account), config.budget, config.sandbox.concurrency)
    with ExitStack() as closing:
        closing.callback(budget.record_time)
        roster = open_roster(config, project.database, budget, closing)
        pool, scoring_pool = open_sandboxes(project, closing)
        closing.callback(budget.halted.set)
        runner = Runner(config, pool, roster, budget, Workspaces(project))
        scorer = make_scorer(config, roster.judge, scoring_pool, budget, runner)
        yield Bench(budget, roster, pool, scoring_pool, Replayer(project, runner, scorer, budget))
