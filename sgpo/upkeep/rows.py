"""What `sgpo export` writes: runs, candidates and rollouts, as rows."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from sgpo.project import Project
from sgpo.report.summary import CandidateSummary, Summary, summarise
from sgpo.store.records import Rollout, Run, Score
from sgpo.store.schema import rollouts, scores

PAGE_ROLLOUTS = 200  # traces are large, so no more are held at once
Row = dict[str, Any]


class Table(NamedTuple):
    columns: list[str]
    rows: Callable[[Project, Run], Iterator[Row]]


def _runs(project: Project, run: Run) -> Iterator[Row]:
    summary = summarise(project, run)
    test = summary.test
    low, high = test.interval if test else (None, None)
    figures = {"gain": test and test.gain, "gain_low": low, "gain_high": high}
    spent = summary.spent.model_dump(include={"tokens", "usd", "rollouts", "seconds"})
    yield summary.model_dump(mode="json") | figures | spent


def _candidates(project: Project, run: Run) -> Iterator[Row]:
    for candidate in summarise(project, run).candidates:
        yield {"run": run.id, "simulated": run.simulated, **candidate.model_dump(mode="json")}


def _rollouts(project: Project, run: Run) -> Iterator[Row]:
    """Those that the run paid for. Where tasks share an input, the score is that of one."""
    database, last = project.database, ""
    own = rollouts.select().where(database.where(rollouts, account=run.id))
    own = own.order_by(rollouts.c.key).limit(PAGE_ROLLOUTS)
    while page := database.select(Rollout, own.where(rollouts.c.key > last)):
        marked = database.where(scores), scores.c.rollout.in_([rollout.key for rollout in page])
        by_rollout = {s.rollout: s for s in database.select(Score, scores.select().where(*marked))}
        for rollout in page:
            score = by_rollout.get(rollout.key)
            yield {
                "run": run.id,
                "simulated": run.simulated,
                **rollout.model_dump(mode="json"),
                **rollout.cost.model_dump(),
                "score": project.config.scorer.range[0] if rollout.error else score and score.value,
                "feedback": score and score.feedback,
                "metrics": score and score.metrics,
            }
        last = page[-1].key


TABLES = {
    "runs": Table(
        [
            *("run", "started_at", "status", "verdict", "gain", "gain_low", "gain_high"),
            *("tokens", "usd", "rollouts", "seconds"),
            *(name for name in Summary.model_fields if name != "candidates"),
        ],
        _runs,
    ),
    "candidates": Table(["run", "simulated", *CandidateSummary.model_fields], _candidates),
    "rollouts": Table(
        [
            *("run", "simulated", "purpose", "tree", "task", "seed", "made_at", "score"),
            *("feedback", "metrics", "tokens", "usd", "seconds", "output", "error", "trace"),
        ],
        _rollouts,
    ),
}
