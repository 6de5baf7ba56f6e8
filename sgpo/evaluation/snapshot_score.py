"""Scores one snapshot on one split, outside any run."""

import secrets

from sgpo.common.logs import get_logger
from sgpo.errors import InputError, SgpoError
from sgpo.evaluation.evaluator import trials
from sgpo.evaluation.resources import open_resources
from sgpo.project import Project
from sgpo.store.history import find_run
from sgpo.store.ledger import Ledger
from sgpo.store.records import Record, Spending
from sgpo.store.scored import mean_metrics, mean_score
from sgpo.tasks.task import TEST

log = get_logger(__name__)


class Evaluation(Record):
    """The result of `sgpo eval`."""

    snapshot: str
    split: str
    tasks: int
    score: float
    metrics: dict[str, float]
    crashed: int
    error: str | None  # of the first rollout that crashed
    simulated: bool
    spent: Spending


def find_snapshot(project: Project, name: str | None) -> str:
    """Resolve "baseline", "incumbent", a commit, or None for the user's files.

    Raises:
        InputError: There is no such snapshot, or no run.
    """
    if name in ("baseline", "incumbent"):
        return str(getattr(find_run(project.database, None), name))
    return project.snapshots.resolve(name) if name else project.snapshot_baseline()


def evaluate_snapshot(project: Project, snapshot: str, split: str) -> Evaluation:
    """Run a snapshot `search.replays` times on each task of a split, and return the means.

    It uses the seeds of a first run, which therefore pays for none of these rollouts again.

    Raises:
        InputError: The split has no tasks.
        SgpoError: The harness fails on every task.
    """
    account, search = f"eval-{secrets.token_hex(8)}", project.config.search
    tasks = project.splits[split]
    if not tasks:
        raise InputError("A single problem has no test split. Use --split validation.")
    if split == TEST:
        log.warning("Scores on the test split must not guide your edits, or no verdict holds.")
    batch = trials(snapshot, tasks, range(search.replays), search.seed, 0, split)
    with open_resources(project, account) as resources:
        results = resources.evaluator.evaluate(batch, split)
    errors = [result.rollout.error for result in results if result.rollout.error]
    if len(errors) == len(results):
        raise SgpoError(f"It failed on every {split} task. Correct the harness.\n{errors[0]}")
    return Evaluation(
        snapshot=snapshot,
        split=split,
        tasks=len(tasks),
        score=mean_score(results),
        metrics=mean_metrics(results),
        crashed=len(errors),
        error=errors[0] if errors else None,
        simulated=project.config.models.simulated,
        spent=Ledger(project.database, account).spending(),
    )
