"""Scores a study's runs on the test split, with seeds that pair the conditions."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from statistics import fmean

from sgpo.errors import CapReached, InputError
from sgpo.evaluation.evaluator import Evaluator, evaluate_batches, trials
from sgpo.evaluation.readings import count_as_look
from sgpo.evaluation.unscored import require_few, unscored_in
from sgpo.project import Project
from sgpo.report.timeline import Timeline, load_study_timelines
from sgpo.search.services import OpenServices
from sgpo.store.ledger import Ledger
from sgpo.store.scored import ScoredRollout, domain_means, mean_metrics, mean_score
from sgpo.store.studies import Outcome, Study, StudyRun
from sgpo.study.settings import condition_project, with_caps
from sgpo.study.shares import own_budget_left
from sgpo.tasks.task import TEST

ACCOUNT = "scoring"


def with_equal_tokens(project: Project, study: Study) -> Study:
    """Return the study with `equal_tokens` lowered to an amount that every run has reached."""
    if study.equal_tokens is None:
        return study
    timelines = (load_study_timelines(project.database, study, r)[0] for r in study.study_runs())
    # A search that ended for want of valid candidates would stay where it is, whatever it spent.
    spent = [t.tokens[-1] for t in timelines if t.rounds and t.run.stopped_by != "invalid"]
    tokens = min([study.equal_tokens, *spent])
    if tokens == study.equal_tokens:
        return study
    warning = f"Equal tokens means {tokens:,}, since one run had ended by then."
    return study.replace(equal_tokens=tokens, outcomes=[], warnings=[*study.warnings, warning])


def score_condition(project: Project, study: Study, condition: str, opener: OpenServices) -> None:
    """Store an outcome for each of a condition's runs that has none yet.

    Raises:
        InputError: The study's budget ended. The outcomes so far are kept.
        RunBlocked: So did the month's.
    """
    scored = [outcome.entrant for outcome in study.outcomes]
    waiting = [r for r in study.study_runs() if r.condition == condition and r not in scored]
    if not waiting:
        return
    own = condition_project(project, study, condition)
    so_far = Ledger(own.database, ACCOUNT).spent()
    left = own_budget_left(project, study)
    caps = {cap: getattr(so_far, cap) + size for cap, size in left.items()}
    own.config = with_caps(own.config, {**caps, "minutes": None})
    families = {phase.family for phase in study.orders[0]}
    tested = [task for task in project.splits.test if families & {None, task.family}]
    try:
        with opener(own, ACCOUNT) as services:
            for study_run in waiting:
                outcome = _measure_outcome(own, services.evaluator, study, study_run)
                count_as_look(project, tested, study.id, study.basis)
                study = study.replace(outcomes=[*study.outcomes, outcome])
                project.database.save(study)
    except CapReached as reached:
        raise InputError(
            f"The searches are done, but the budget ended while they were scored. Raise "
            f"budget.{reached.cap} a little, and the same command goes on from here."
        ) from None


def _measure_outcome(
    project: Project, evaluator: Evaluator, study: Study, study_run: StudyRun
) -> Outcome:
    timelines = load_study_timelines(project.database, study, study_run)
    first, last = timelines[0], timelines[-1]
    baseline, final = last.run.baseline, last.incumbents[-1]

    @cache
    def evaluate(snapshot: str, phase: int = -1) -> list[ScoredRollout]:
        family = study.orders[study_run.order][phase].family
        tasks = (project.splits if family is None else project.splits.of_family(family)).final
        replays = range(project.config.release.replays)
        batches = (trials(s, tasks, replays, study_run.seed, TEST) for s in (baseline, snapshot))
        usual, results = evaluate_batches(evaluator, batches, TEST)
        if unscored := unscored_in(usual):
            require_few(project, unscored, len(tasks))
        return [result for result in results if result.task.id not in unscored]

    def score(snapshot: str, phase: int = -1) -> float:
        return mean_score(evaluate(snapshot, phase))

    measures: dict[str, Callable[[], float]] = {
        "final": lambda: score(final),
        "equal_tokens": lambda: score(_incumbent_at(last, study.equal_tokens or 0)),
        "adaptation": lambda: fmean(map(score, last.padded(last.incumbents)[1:] or [final])),
        "forgetting": lambda: score(first.incumbents[-1], 0) - score(final, 0),
    }
    before, after = evaluate(baseline), evaluate(final)
    domains_before, domains_after = domain_means(before), domain_means(after)
    metrics = [measure for measure in study.measures if measure not in measures]  # as in "-steps"
    return Outcome(
        entrant=study_run,
        baseline=mean_score(before),
        step=_resolution([r.score.value for r in before + after], project.config.scorer.span),
        steps={
            metric: _resolution([r.score.metrics.get(metric[1:], 0) for r in before + after], 1)
            for metric in metrics
        },
        scores={
            m: _mean_metric(after, m) if m in metrics else measures[m]() for m in study.measures
        },
        metrics=mean_metrics(after),
        domains={
            name: domains_after[name] - domains_before[name] for name in sorted(domains_after)
        },
    )


def _mean_metric(results: list[ScoredRollout], measure: str) -> float:
    """Return a metric's mean. A crash counts as zero, or is left out where lower is better."""
    direction, name = measure[0], measure[1:]
    counted = (r for r in results if direction == "+" or name in r.score.metrics)
    return fmean([result.score.metrics.get(name, 0) for result in counted] or [0])


def _incumbent_at(timeline: Timeline, tokens: int) -> str:
    """Return the incumbent after the last round that so many tokens paid for."""
    steps = zip(timeline.incumbents, timeline.tokens, strict=True)
    return [incumbent for incumbent, spent in steps if spent <= tokens][-1]


def _resolution(both_sides: list[float], span: float) -> float:
    """Return the least by which the mean of one side could move, going by the values seen."""
    values = sorted({round(value, 9) for value in both_sides})
    least = min((high - low for low, high in pairwise(values)), default=span)
    return least / (len(both_sides) / 2)
