"""A single problem's release: both snapshots are run and scored again, from scratch."""

import math

from sgpo.errors import CapReached
from sgpo.evaluation.evaluator import mean_score, trials
from sgpo.search.context import Search
from sgpo.store.records import Run, Spent, Verification
from sgpo.tasks.task import TEST


def verified(search: Search, run: Run) -> Verification | None:
    """None if the budget did not cover it. No stored rollout or reply has this run's seeds."""
    tasks, passes = search.splits.final, range(search.config.release.replays)
    search.budget.set_aside(Spent())
    try:
        before, after = (
            [
                mean_score(search.evaluator.replay(trials(snapshot, tasks, [n], run.id), TEST))
                for n in passes
            ]
            for snapshot in (run.baseline, run.incumbent)
        )
    except CapReached as reached:
        search.warn(f"The budget did not cover the verification. Raise budget.{reached.cap}.")
        return None
    tolerance = 1e-9 * search.config.scorer.span
    found = math.nan if run.incumbent_score is None else run.incumbent_score
    return Verification(
        baseline=max(before),
        incumbent=min(after),
        rollouts=len(passes) * len(tasks),
        reproduced=all(abs(score - found) <= tolerance for score in after),
    )
