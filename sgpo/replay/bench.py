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
from sgpo.replay.workspaces import Workspaces
from sgpo.sandbox.choose import choose_sandbox
from sgpo.sandbox.images import Recipe, recipe_for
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
    budget = Budget(Ledger(project.database, account), config.budget, config.sandbox.concurrency)
    with ExitStack() as closing:
        closing.callback(budget.record_time)
        roster = open_roster(config, project.database, budget, closing)
        sandbox = choose_sandbox(config, project.database.project, _recipe(project))
        pool = closing.enter_context(Pool(sandbox))
        # Hidden tests never enter a guest that runs the harness. Other scorers are trusted.
        scoring = sandbox if config.scorer.kind == "tests" else LocalSandbox(trusted_environment())
        scoring_pool = closing.enter_context(Pool(scoring))
        closing.callback(budget.halted.set)
        runner = Runner(config, pool, roster, budget, Workspaces(project))
        scorer = make_scorer(config, roster.judge, scoring_pool, budget, runner)
        yield Bench(budget, roster, pool, Replayer(project, runner, scorer, budget))


def _recipe(project: Project) -> Recipe | None:
    """An image is built from the user's own version, without the text that a run may change."""
    config = project.config
    if not (config.sandbox.dockerfile or config.sandbox.requirements):
        return None
    harness = project.own_harness
    editable = {harness.routing_path, *(agent.path for agent in harness.agents.values())}
    return recipe_for(config, harness.tree, editable)
