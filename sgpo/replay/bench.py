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
from sgpo.replay.scorers import make_scorer
from sgpo.sandbox.choose import choose_sandbox
from sgpo.sandbox.local import LocalSandbox, trusted_environment
from sgpo.sandbox.pool import Pool
from sgpo.store.ledger import Ledger


@dataclass(frozen=True)
class Bench:
    budget: Budget
    roster: Roster
    pool: Pool
    replayer: Replayer


@contextmanager
def open_bench(project: Project, account: str) -> Iterator[Bench]:
    config = project.config
    check_rollouts(project)
    budget = Budget(Ledger(project.database, account), config.budget)
    with ExitStack() as closing:
        closing.callback(budget.record_time)
        roster = open_roster(config, budget, closing)
        pool = closing.enter_context(Pool(choose_sandbox(config, project.database.project)))
        host = closing.enter_context(Pool(LocalSandbox(trusted_environment())))
        closing.callback(budget.halted.set)
        scorer = make_scorer(config, roster.judge, host, budget)
        runner = Runner(config, pool, roster, budget)
        yield Bench(budget, roster, pool, Replayer(project, runner, scorer, budget, account))
