"""Conditions side by side: those of a study, or those that some runs amount to."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from sgpo.common.text import count, join_with_and
from sgpo.config import HarnessConfig
from sgpo.project import Project
from sgpo.report.differences import Difference, differences, measure_of
from sgpo.report.summary import coverage, domain_pairs, structural_validity
from sgpo.report.timeline import Timeline, load_study_timelines, load_timeline
from sgpo.store.records import Record, Run
from sgpo.store.studies import Outcome, Study, StudyRun


class Condition(Record):
    """One condition's figures. They are means over its runs, but `structural_validity` is a sum."""

    name: str
    runs: int
    baseline: float | None
    scores: dict[str, float]
    metrics: dict[str, float]
    domains: dict[str, float]
    rounds: float
    tokens: float
    coverage: float
    structural_validity: tuple[int, int]


@dataclass(frozen=True)
class Comparison:
    """Runs grouped into conditions, each with a timeline for every phase, and their outcomes."""

    timelines: dict[StudyRun, list[Timeline]]
    outcomes: list[Outcome]
    measures: list[str]
    span: float
    harness: HarnessConfig

    @cached_property
    def conditions(self) -> list[Condition]:
        return list(map(self._condition, dict.fromkeys(e.condition for e in self.timelines)))

    @cached_property
    def differences(self) -> list[Difference]:
        """The paired differences, which are none until every run has its outcome."""
        whole = len(self.outcomes) == len(self.timelines)
        return differences(self.outcomes, self.measures, self.span) if whole else []

    def conclusions(self) -> list[str]:
        """Return a sentence or two for each measure, on which conditions differ."""
        by_measure = ([d for d in self.differences if d.measure == m] for m in self.measures)
        return [_conclusion(found) for found in by_measure if found]

    def _condition(self, name: str) -> Condition:
        runs = [phases for e, phases in self.timelines.items() if e.condition == name and phases]
        candidates = [[c for timeline in phases for c in timeline.candidates] for phases in runs]
        outcomes = [outcome for outcome in self.outcomes if outcome.entrant.condition == name]
        return Condition(
            name=name,
            runs=len(runs),
            baseline=fmean(outcome.baseline for outcome in outcomes) if outcomes else None,
            scores=_means(outcome.scores for outcome in outcomes),
            metrics=_means(outcome.metrics for outcome in outcomes),
            domains=_means(outcome.domains for outcome in outcomes),
            rounds=fmean([sum(len(phase.rounds) for phase in phases) for phases in runs] or [0]),
            tokens=fmean([sum(phase.tokens[-1] for phase in phases) for phases in runs] or [0]),
            coverage=fmean([coverage(of_run, self.harness) for of_run in candidates] or [0]),
            structural_validity=structural_validity(c for of_run in candidates for c in of_run),
        )


def compare_study(project: Project, study: Study) -> Comparison:
    """Return the comparison of a study's conditions, as far as it has got."""
    timelines = {e: load_study_timelines(project.database, study, e) for e in study.study_runs()}
    order = list(timelines)
    outcomes = sorted(study.outcomes, key=lambda outcome: order.index(outcome.entrant))
    return Comparison(timelines, outcomes, study.measures, study.span, project.config.harness)


def compare_runs(project: Project, runs: Sequence[Run]) -> Comparison:
    """Return a comparison of ordinary runs.

    It is on the test split if every run was tested or had nothing to test, and otherwise on
    validation.
    """
    tested = all(run.test or run.verdict == "unchanged" for run in runs)
    tested = tested and any(run.test for run in runs)
    tasks = len(project.splits.test if tested else project.splits.validation)
    step = project.config.scorer.span / tasks  # an upper bound, which needs no rollouts
    timelines, outcomes = {}, []
    for study_run, run in zip(_as_study_runs(runs), runs, strict=True):
        timelines[study_run] = [load_timeline(project.database, run)]
        outcomes.append(_outcome(study_run, run, tested).replace(step=step))
    return Comparison(
        timelines,
        outcomes,
        ["test_gain" if tested else "validation_gain"],
        project.config.scorer.span,
        project.config.harness,
    )


def _as_study_runs(runs: Sequence[Run]) -> list[StudyRun]:
    """Group runs into conditions by their settings, if each started afresh from one baseline."""
    settings = [
        {key: value for keys in run.settings.values() for key, value in keys.items()}
        | run.settings["search"]
        for run in runs
    ]
    differing = [
        k for k in settings[0] if k != "seed" and len({str(s.get(k)) for s in settings}) > 1
    ]
    names = [
        ", ".join(f"{key} {_shown(setting.get(key))}" for key in differing) for setting in settings
    ]
    study_runs = [
        StudyRun(condition=name or "the same settings", seed=setting["seed"])
        for name, setting in zip(names, settings, strict=True)
    ]
    independent = not any(run.generation for run in runs) and len({r.baseline for r in runs}) == 1
    if independent and len(set(study_runs)) == len(runs) and any(names):
        return study_runs
    return [StudyRun(condition=run.id, seed=0) for run in runs]


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _outcome(study_run: StudyRun, run: Run, tested: bool) -> Outcome:
    scores = {"validation_gain": (run.incumbent_score or 0) - (run.baseline_score or 0)}
    if tested:
        scores = {"test_gain": run.test.gain if run.test else 0}
    pairs = domain_pairs(run if tested else run.replace(test=None))
    gains = {domain: after - before for domain, (before, after) in pairs.items()}
    return Outcome(
        entrant=study_run, baseline=run.baseline_score or 0, scores=scores, domains=gains
    )


def _means(tables: Iterable[dict[str, float]]) -> dict[str, float]:
    values = defaultdict(list)
    for table in tables:
        for name, value in table.items():
            values[name].append(value)
    return {name: fmean(numbers) for name, numbers in values.items()}


def _conclusion(found: list[Difference]) -> str:
    label = measure_of(found[0].measure).label
    widest = max(found, key=lambda difference: abs(difference.difference))
    gap = f"{widest.first} is ahead of {widest.second} by {abs(widest.difference):.3f}"
    if not any(d.interval for d in found):
        return (
            f"On {label}, {gap if widest.difference else 'they are level'}. Without two paired "
            "seeds, that may be luck: `sgpo study` can tell."
        )
    if not any(difference.distinguishable for difference in found):
        if not widest.difference:
            return f"On {label}, the conditions cannot be told apart: their means are the same."
        apart = f"On {label}, the conditions cannot be told apart."
        return f"{apart} In the widest gap, {gap}{_seeds_hint(widest)}."
    beaten = defaultdict(list)
    for difference in (d for d in found if d.distinguishable):
        beaten[difference.first].append(difference.second)
    wins = "; ".join(f"{name} beats {join_with_and(others)}" for name, others in beaten.items())
    if not (undecided := [d for d in found if not d.distinguishable]):
        return f"On {label}, {wins}."
    nearest = max(undecided, key=lambda difference: abs(difference.difference))
    rest = f"{nearest.first} and {nearest.second}"
    if len(undecided) > 1:
        rest = f"The other {len(undecided)} pairs, such as {rest},"
    else:
        rest = f"But {rest}"
    return f"On {label}, {wins}. {rest} cannot be told apart{_seeds_hint(nearest)}."


def _seeds_hint(difference: Difference) -> str:
    needed = difference.seeds_needed
    return f"; about {count(needed, 'seed')} would settle that" if needed else ""
