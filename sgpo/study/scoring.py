"""A study's measures. All are on the test split, with seeds that pair the conditions."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from itertools import pairwise
from statistics import fmean

from sgpo.errors import CapReached, InputError
from sgpo.evaluation.evaluator import ScoredRollout, domain_means, mean_metrics, mean_score, trials
from sgpo.evaluation.resources import RunResources, open_resources
from sgpo.project import Project
from sgpo.report.timeline import Timeline, load_study_timelines
from sgpo.store.ledger import Ledger
from sgpo.store.studies import Outcome, Study, StudyRun
from sgpo.study.funds import funds_left
from sgpo.study.settings import condition_project, with_caps
from sgpo.tasks.task import TEST

ACCOUNT = "scoring"
Attend = Callable[[RunResources], AbstractContextManager[None]]


def with_equal_tokens(project: Project, study: Study) -> Study:
    """Lowers that point to what the thriftiest run spent, so that every run has reached it."""
    if study.equal_tokens is None:
        return study
    courses = (load_study_timelines(project.database, study, e)[0] for e in study.study_runs())
    # A search that got nowhere would stay there, whatever it spent.
    spent = [c.tokens[-1] for c in courses if c.rounds and c.run.stopped_by != "invalid"]
    if (tokens := min([study.equal_tokens, *spent])) == study.equal_tokens:
        return study
    warning = f"Equal tokens means {tokens:,}, since one run had ended by then."
    return study.replace(equal_tokens=tokens, outcomes=[], warnings=[*study.warnings, warning])


def score_condition(project: Project, study: Study, condition: str, attend: Attend) -> None:
    scored = [outcome.entrant for outcome in study.outcomes]
    if not (
        waiting := [e for e in study.study_runs() if e.condition == condition and e not in scored]
    ):
        return
    own = condition_project(project, study, condition)
    so_far = Ledger(own.database, ACCOUNT).spent()
    caps = {cap: getattr(so_far, cap) + n for cap, n in funds_left(project, study).items()}
    own.config = with_caps(own.config, {**caps, "minutes": None})
    try:
        with open_resources(own, ACCOUNT) as resources, attend(resources):
            for entrant in waiting:
                study = study.replace(
                    outcomes=[*study.outcomes, _outcome(own, resources, study, entrant)]
                )
                project.database.save(study)
    except CapReached as reached:
        raise InputError(
            f"The searches are done, but the budget ended while they were scored. Raise "
            f"budget.{reached.cap} a little, and the same command goes on from here."
        ) from None


def _outcome(project: Project, resources: RunResources, study: Study, entrant: StudyRun) -> Outcome:
    courses, phases = (
        load_study_timelines(project.database, study, entrant),
        study.orders[entrant.order],
    )

    @cache
    def tested(snapshot: str, phase: int = -1) -> list[ScoredRollout]:
        family = phases[phase].family
        tasks = (project.splits if family is None else project.splits.of_family(family)).final
        replays = range(project.config.release.replays)
        return resources.evaluator.replay(
            trials(snapshot, tasks, replays, entrant.seed, TEST), TEST
        )

    def score(snapshot: str, phase: int = -1) -> float:
        return mean_score(tested(snapshot, phase))

    first, last = courses[0], courses[-1]
    result = last.incumbents[-1]
    measures: dict[str, Callable[[], float]] = {
        "final": lambda: score(result),
        "equal_tokens": lambda: score(_incumbent_at(last, study.equal_tokens or 0)),
        "adaptation": lambda: fmean(map(score, last.padded(last.incumbents)[1:] or [result])),
        "forgetting": lambda: score(first.incumbents[-1], 0) - score(result, 0),
    }
    both, metrics = tested(last.run.baseline) + tested(result), mean_metrics(tested(result))
    own = {name: name[1:] for name in study.measures if name not in measures}
    before, after = (domain_means(tested(snapshot)) for snapshot in (last.run.baseline, result))
    return Outcome(
        entrant=entrant,
        baseline=score(last.run.baseline),
        step=_step([r.score.value for r in both], project.config.scorer.span),
        steps={
            m: _step([r.score.metrics.get(name, 0) for r in both], 1) for m, name in own.items()
        },
        scores={
            m: _metric(tested(result), own[m], m[0]) if m in own else measures[m]()
            for m in study.measures
        },
        metrics=metrics,
        domains={domain: after[domain] - before[domain] for domain in sorted(after)},
    )


def _metric(replays: list[ScoredRollout], name: str, way: str) -> float:
    """A crash counts as zero, and is left out where that would be the best."""
    counted = (r for r in replays if way == "+" or name in r.score.metrics)
    return fmean([replay.score.metrics.get(name, 0) for replay in counted] or [0])


def _incumbent_at(course: Timeline, tokens: int) -> str:
    """After the last round that so many would have paid for."""
    steps = zip(course.incumbents, course.tokens, strict=True)
    return [incumbent for incumbent, spent in steps if spent <= tokens][-1]


def _step(both: list[float], span: float) -> float:
    """Of the mean of one side's rollouts."""
    values = sorted({round(value, 9) for value in both})
    return min((high - low for low, high in pairwise(values)), default=span) / (len(both) / 2)
