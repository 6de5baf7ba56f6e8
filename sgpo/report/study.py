"""A study's summary: the document that `--json` prints, and the same in a few lines."""

from datetime import datetime

from sgpo.common.text import count, duration, join_with_and, percent
from sgpo.project import Project
from sgpo.report.comparison import Comparison, Condition
from sgpo.report.differences import ALPHA, POWER, Difference, measure_of
from sgpo.report.tables import Table
from sgpo.store.ledger import spent_apart
from sgpo.store.records import Record, Spent
from sgpo.store.studies import Forecast, Outcome, Study


class StudySummary(Record):
    """A study's plan, spending and results. Its fields are the keys of `sgpo study --json`."""

    study: str
    name: str
    question: str
    started_at: datetime
    status: str
    simulated: bool
    seeds: int
    runs_done: int
    forecast: Forecast
    budget: dict[str, float]
    spent: Spent
    equal_tokens: int | None
    conclusions: list[str]
    conditions: list[Condition]
    confidence: float  # of all the intervals together
    differences: list[Difference]
    outcomes: list[Outcome]
    warnings: list[str]
    error: str | None


def summarise_study(project: Project, study: Study, comparison: Comparison) -> StudySummary:
    """Return a study's summary. One stored as running that nobody runs is shown as interrupted."""
    assert study.forecast
    if study.status == "running" and not project.study_lock.has_runner():
        study = study.replace(status="interrupted", error="Its process was killed.")
    runs = [timeline.run for phases in comparison.timelines.values() for timeline in phases]
    finished = [run for run in runs if run.status == "finished"]
    warnings = [*study.warnings, *(warning for run in runs for warning in run.warnings)]
    cut = [run for run in finished if run.stopped_by not in ("rounds", "invalid")]
    if cut:
        caps = join_with_and(sorted({f"budget.{run.stopped_by}" for run in cut}))
        names = join_with_and(list(dict.fromkeys(run.id.partition("/")[0] for run in cut)))
        warnings.append(
            f"The budget ended {len(cut)} of the {len(finished)} searches early ({caps}), in "
            f"{names}. Those had fewer rounds than planned."
        )
    kept = {"name", "question", "started_at", "status", "simulated", "seeds", "forecast"}
    return StudySummary(
        study=study.id,
        **study.model_dump(include=kept | {"equal_tokens", "error"}),
        runs_done=sum(run.generation == len(study.orders[0]) - 1 for run in finished),
        budget=study.caps,
        spent=spent_apart(project.database, study.id),
        conclusions=comparison.conclusions(),
        conditions=comparison.conditions,
        confidence=1 - ALPHA,
        differences=comparison.differences,
        outcomes=comparison.outcomes,
        warnings=list(dict.fromkeys(warnings)),
    )


def plan_rows(study: Study) -> list[tuple[str, str]]:
    """Return (label, text) rows on what a study compares, will cost, and can detect."""
    forecast = study.forecast
    assert forecast
    ways = ", both ways" if len(study.orders) > 1 else ""
    size = f"{count(forecast.runs, 'run')}, up to {count(forecast.candidates, 'candidate')}"
    dollars = "" if forecast.usd is None else f", ${forecast.usd:,.2f}"
    cost = f"{forecast.tokens:,} tokens{dollars}, {forecast.rollouts:,} rollouts"
    caps = (f"${n:,.2f}" if cap == "usd" else f"{n:,.0f} {cap}" for cap, n in study.caps.items())
    source = f"as in {forecast.deviation_from}" if forecast.deviation_from else "an assumption"
    sampled = forecast.sampled_edits
    basis = f", going by a sample of {count(sampled, 'edit')}" if sampled else ""
    return [
        ("Compares", f"{', '.join(study.conditions)} on {study.seeds} paired seeds{ways}"),
        ("Size", f"{size}, {study.parallel} at once"),
        ("Estimate", f"about {cost}, {duration(60 * forecast.minutes)}{basis}"),
        ("Budget", f"at most {', '.join(caps)}, in equal shares"),
        (
            "Detects",
            f"a difference of {forecast.smallest_difference:.3f} or more, {percent(POWER)} of the "
            f"time,\nif two runs differ by about {forecast.deviation:.3f} ({source})",
        ),
    ]


def spending_text(summary: StudySummary) -> str:
    """Return what a study has spent, in one line."""
    spent = summary.spent
    dollars = f", ${spent.usd:,.2f}" if summary.forecast.usd is not None else ""
    return f"{count(spent.tokens, 'token')}{dollars}, {count(spent.rollouts, 'rollout')}"


def conditions_table(conditions: list[Condition]) -> Table:
    """Return a table with a row for each condition, and up to four of the scorer's metrics."""
    measures = list(dict.fromkeys(name for condition in conditions for name in condition.scores))
    named = dict.fromkeys(name for condition in conditions for name in condition.metrics)
    metrics = [name for name in named if not {f"+{name}", f"-{name}"} & {*measures}][:4]
    columns = [("condition", ""), ("runs", ",")]
    columns += [(measure_of(name).label, "z.3f") for name in measures]
    columns += [("baseline", ".3f"), *((name, ".2f") for name in metrics), ("rounds", ".3g")]
    columns += [("tokens", ",.0f"), ("coverage", ".0%"), ("valid structure edits", "")]
    rows = [
        [
            *(
                condition.name,
                condition.runs,
                *map(condition.scores.get, measures),
                condition.baseline,
            ),
            *(
                *map(condition.metrics.get, metrics),
                condition.rounds,
                condition.tokens,
                condition.coverage,
            ),
            "{} of {}".format(*condition.structural_validity),
        ]
        for condition in conditions
    ]
    return Table("conditions", columns, rows)


def differences_table(found: list[Difference]) -> Table:
    """Return a table with a row for each paired difference."""
    columns = [("measure", ""), ("ahead", ""), ("of", ""), ("difference", "+z.3f")]
    columns += [("from", "+z.3f"), ("to", "+z.3f"), ("verdict", ""), ("seeds to settle it", ",")]
    rows = [
        [
            *(measure_of(d.measure).label, d.first, d.second, d.difference),
            *(d.interval or (None, None)),
            "differs" if d.distinguishable else "indistinguishable",
            d.seeds_needed,
        ]
        for d in found
    ]
    return Table("differences", columns, rows)
