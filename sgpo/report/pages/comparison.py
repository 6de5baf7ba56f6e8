"""The page of a study, or of several runs."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from sgpo.common.seeds import digest
from sgpo.project import Project
from sgpo.report.charts import Chart
from sgpo.report.charts.comparison import (
    archive_chart,
    archive_slots,
    curves_chart,
    domains_chart,
    seeds_chart,
)
from sgpo.report.charts.rows import Interval, intervals_chart
from sgpo.report.comparison import Comparison, compare_runs
from sgpo.report.differences import ALPHA, measure_of
from sgpo.report.pages import Page
from sgpo.report.pages.nights import runs_table
from sgpo.report.study import (
    StudySummary,
    conditions_table,
    differences_table,
    plan_rows,
    spending_text,
)
from sgpo.report.tables import Table
from sgpo.report.timeline import Timeline
from sgpo.store.records import Run
from sgpo.store.studies import Study

MOST_ARCHIVES = 8


def study_page(study: Study, summary: StudySummary, comparison: Comparison) -> Page:
    """Return the page of a study: its plan, its conclusions and its conditions side by side."""
    settings = [
        (name, "\n".join(_override_lines(overrides)))
        for name, overrides in study.conditions.items()
    ]
    tables = [
        conditions_table(summary.conditions),
        Table("settings", [("condition", ""), ("overrides", "")], settings),
        _outcomes(comparison),
    ]
    problems = [("Warning", warning) for warning in summary.warnings]
    values = {
        "study": summary,
        "phases": study.orders[0],
        "both_ways": len(study.orders) > 1,
        "cost": spending_text(summary),
        "facts": plan_rows(study),
        "problems": problems + ([("Error", summary.error)] if summary.error else []),
    }
    return _page("study", study.id, study.simulated, comparison, tables, values)


def runs_page(project: Project, runs: Sequence[Run]) -> Page:
    """Return the page that compares several ordinary runs."""
    comparison = compare_runs(project, runs)
    table, _ = runs_table(project, runs)
    tables = [conditions_table(comparison.conditions).without("baseline"), table]
    values = {"runs": runs, "problems": [("Warning", caveat) for caveat in _caveats(runs)]}
    name = f"runs-{digest([run.id for run in runs])[:8]}"
    return _page("runs", name, any(run.simulated for run in runs), comparison, tables, values)


def _caveats(runs: Sequence[Run]) -> Iterator[str]:
    if any(run.generation for run in runs):
        yield "Some of them continue earlier runs, and their gains include what they inherited."
    if len({run.baseline for run in runs}) > 1:
        yield "They started from different versions of the harness."
    if any(run.status != "finished" for run in runs):
        yield "Not all of them have finished."


def _page(
    kind: str,
    name: str,
    simulated: bool,
    comparison: Comparison,
    tables: list[Table],
    values: dict[str, Any],
) -> Page:
    charts = _charts(comparison, simulated)
    tables = [*tables, differences_table(comparison.differences), _domains(comparison)]
    values |= {"charts": charts, "conclusions": comparison.conclusions(), "confidence": 1 - ALPHA}
    return Page(kind, name, simulated, [*tables, _archives(comparison)], values)


def _charts(comparison: Comparison, simulated: bool) -> dict[str, Any]:
    """Return the charts by their names in the template, with None for one with nothing to show."""
    timelines = [timeline for phases in comparison.timelines.values() for timeline in phases]
    phased = any(len(phases) > 1 for phases in comparison.timelines.values())
    charts: dict[str, Any] = {"by_round": None, "by_tokens": None, "domains": None, "measures": []}
    if any(timeline.rounds for timeline in timelines):
        charts["by_round"] = curves_chart(comparison, simulated, by_tokens=False)
    if not phased and any(timeline.tokens[-1] for timeline in timelines):
        charts["by_tokens"] = curves_chart(comparison, simulated, by_tokens=True)
    if any(condition.domains for condition in comparison.conditions):
        charts["domains"] = domains_chart(comparison, simulated)
    if any(difference.interval for difference in comparison.differences):
        for measure in comparison.measures:
            gaps = _differences_chart(comparison, simulated, measure)
            seeds = seeds_chart(comparison, simulated, measure)
            charts["measures"].append((measure_of(measure), gaps, seeds))
    return charts | {"archives": _archive_charts(comparison)}


def _differences_chart(comparison: Comparison, simulated: bool, measure: str) -> Chart:
    found = [d for d in comparison.differences if d.measure == measure]
    rows = [
        Interval(f"{d.first} −\n{d.second}", d.difference, d.interval, d.distinguishable)
        for d in sorted(found, key=lambda difference: -abs(difference.difference))
        if d.interval
    ]
    title = f"Differences in {measure_of(measure).label}"
    return intervals_chart(title, simulated, "difference", rows)


def _archive_charts(comparison: Comparison) -> list[tuple[str, Chart]]:
    """Chart the archive of each condition's first run that has one, all on one scale."""
    firsts: dict[str, list[Timeline]] = {}
    scores: list[float] = []
    for study_run, phases in comparison.timelines.items():
        if study_run.condition not in firsts and any(held := archive_slots(phases)[1]):
            firsts[study_run.condition] = phases
            scores += [entry.standing.score for slots in held for entry in slots.values()]
    scale = min(scores, default=0), max(scores, default=0) + 1e-9
    return [(n, archive_chart(n, first, scale)) for n, first in [*firsts.items()][:MOST_ARCHIVES]]


def _archives(comparison: Comparison) -> Table:
    rows = [
        (study_run.name, slot, entry.category, entry.standing.score, entry.snapshot[:8])
        for study_run, phases in comparison.timelines.items()
        for slots in archive_slots(phases)[1][-1:]
        for slot, entry in slots.items()
    ]
    columns = [("run", ""), ("slot", ""), ("last edit", ""), ("score", ".3f"), ("snapshot", "")]
    return Table("archives", columns, rows)


def _domains(comparison: Comparison) -> Table:
    conditions = comparison.conditions
    domains = sorted({domain for condition in conditions for domain in condition.domains})
    rows = [
        (name or "no domain", *(condition.domains.get(name) for condition in conditions))
        for name in domains
    ]
    return Table(
        "domains", [("domain", ""), *((condition.name, "+z.3f") for condition in conditions)], rows
    )


def _outcomes(comparison: Comparison) -> Table:
    measures = comparison.measures
    columns = [("run", ""), ("baseline", ".3f"), *((measure_of(m).label, "z.3f") for m in measures)]
    rows = [
        (
            *(outcome.entrant.name, outcome.baseline, *map(outcome.scores.get, measures)),
            sum(timeline.tokens[-1] for timeline in comparison.timelines[outcome.entrant]),
        )
        for outcome in comparison.outcomes
    ]
    return Table("runs", [*columns, ("tokens", ",")], rows)


def _override_lines(overrides: dict[str, Any], within: str = "") -> Iterator[str]:
    for key, value in overrides.items():
        if isinstance(value, dict):
            yield from _override_lines(value, f"{within}{key}.")
        else:
            yield f"{within}{key} = {json.dumps(value)}"
