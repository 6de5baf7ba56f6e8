"""What `sgpo export` writes: runs, candidates and rollouts, as rows."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from sgpo.project import Project
from sgpo.report.summary import CandidateSummary, Summary, summarise
from sgpo.store.history import scored_rollouts
from sgpo.store.records import Run
from sgpo.store.schema import rollouts

Row = dict[str, Any]


class Table(NamedTuple):
    """An export's columns, and the function that yields one run's rows."""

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
    """Yield the rollouts that the run paid for."""
    for rollout, score in scored_rollouts(project.database, rollouts.c.account == run.id):
        yield {
            "run": run.id,
            "simulated": run.simulated,
            **rollout.model_dump(mode="json", exclude={"transcript"}),
            **rollout.cost.model_dump(),
            "score": project.config.scorer.range[0] if rollout.error else score and score.value,
            "feedback": score and score.feedback,
            "metrics": score and score.metrics,
            "milestones": score
            and {milestone.name: milestone.status for milestone in score.milestones or ()},
        }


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
            "milestones",
        ],
        _rollouts,
    ),
}
