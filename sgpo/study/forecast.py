"""Estimates what a study will cost, and the smallest difference that it could detect."""

import math
from statistics import fmean
from typing import NamedTuple

from sgpo.common.seeds import digest
from sgpo.common.text import join_with_and
from sgpo.errors import CapReached, InputError, SgpoError
from sgpo.evaluation.evaluator import trials
from sgpo.project import Project
from sgpo.report.differences import MEASURES, differences, minimum_detectable_difference
from sgpo.search.costs import CostEstimate, estimate_baseline, estimate_rollouts, estimate_round
from sgpo.search.services import OpenServices, open_services
from sgpo.store.history import all_studies
from sgpo.store.ledger import Ledger
from sgpo.store.records import Cost
from sgpo.store.scored import mean_cost, mean_metrics
from sgpo.store.studies import Forecast, Study
from sgpo.study.settings import condition_project, phase_project, scoring_rollouts, with_caps
from sgpo.study.shares import budget_left, format_amount, how_to_raise, with_shares

PILOT_ROLLOUTS = 4
PILOT = "pilot"
ASSUMED_DEVIATION = 0.05  # of the scorer's range: how far one run's score lies from the usual


class _PhaseEstimate(NamedTuple):
    one_round: CostEstimate  # with the baseline and the scoring
    all_rounds: CostEstimate
    candidates: int


def forecast_study(project: Project, study: Study, opener: OpenServices = open_services) -> Study:
    """Pay for a few pilot rollouts, and return the study with its forecast and its shares.

    A study whose forecast already covers all its runs is returned as it is.

    Raises:
        InputError: The budget would not buy each run a round, or the scorer lacks a metric.
        SgpoError: The baseline fails on every pilot task.
    """
    runs, is_new = len(list(study.study_runs())), study.forecast is None
    if study.forecast and study.forecast.runs == runs:
        return study
    phases = _estimate_phases(project, study, _run_pilots(project, study, opener))
    if is_new:
        study = with_shares(project, study)
    covered, warnings = 1.0, list(study.warnings)
    for cap, share in study.shares.items():
        least = max(getattr(phase.one_round, cap) for phase in phases) * len(study.orders[0])
        most = max(getattr(phase.all_rounds, cap) for phase in phases) * len(study.orders[0])
        if share < most and is_new:
            warnings.append(_check_small_share(project, study, cap, least, most))
        if most:
            covered = min(covered, share / most)
    total = CostEstimate()
    for phase in phases:
        total = total.plus(phase.all_rounds, study.seeds)
    is_priced = Ledger(project.database.apart(study.id), PILOT).spending().usd is not None
    deviation, source = _expected_deviation(project, study)
    comparisons = math.comb(len(study.conditions), 2) * len(study.measures)
    forecast = Forecast(
        runs=runs,
        candidates=sum(phase.candidates for phase in phases) * study.seeds,
        rollouts=round(total.rollouts),
        tokens=round(total.tokens),
        usd=total.usd if is_priced else None,
        minutes=total.minutes / study.parallel,
        covered=covered,
        deviation=deviation,
        deviation_from=source,
        smallest_difference=minimum_detectable_difference(deviation, study.seeds, comparisons),
    )
    return study.replace(forecast=forecast, warnings=warnings)


def _estimate_phases(
    project: Project, study: Study, costs: dict[str, Cost]
) -> list[_PhaseEstimate]:
    """Return an estimate for each phase of each run of one seed."""
    estimates = []
    for study_run in (study_run for study_run in study.study_runs() if study_run.seed == 0):
        cost = costs[study_run.condition]
        for phase in range(len(study.orders[0])):
            own = phase_project(project, study, study_run, phase)
            config, tasks, rounds = own.config, len(own.splits.validation), own.config.search.rounds
            scoring = estimate_rollouts(config, cost, 2 * scoring_rollouts(own, study, phase))
            fixed = estimate_baseline(config, cost, tasks).plus(scoring)
            a_round = estimate_round(config, cost, tasks, own.own_harness.characters)
            one_round, all_rounds = fixed.plus(a_round, min(rounds, 1)), fixed.plus(a_round, rounds)
            estimates.append(
                _PhaseEstimate(one_round, all_rounds, rounds * config.search.proposals)
            )
    return estimates


def _check_small_share(project: Project, study: Study, cap: str, least: float, most: float) -> str:
    """Return a warning about a share below `most`, or raise `InputError` if it is below `least`."""
    runs, share = len(list(study.study_runs())), study.shares[cap]
    gets = f"Each of the {runs} runs would get {format_amount(cap, share)}"
    advice = f"All the rounds take about {format_amount(cap, most * runs)}. "
    advice += how_to_raise(project, study, cap, most * runs)
    if share < least:
        raise InputError(
            f"{gets}, which does not buy it one round. {advice} "
            "Or make the study smaller, with --seeds, --rounds or --only."
        )
    return f"{gets}, which may end it early. {advice}"


def _run_pilots(project: Project, study: Study, opener: OpenServices) -> dict[str, Cost]:
    """Return each condition's cost of a rollout. Like harnesses and models share a pilot."""
    kinds = {n: digest(o.get("harness"), o.get("models")) for n, o in study.conditions.items()}
    one_of_each = {kind: name for name, kind in kinds.items()}
    costs = {kind: _run_pilot(project, study, name, opener) for kind, name in one_of_each.items()}
    return {name: costs[kind] for name, kind in kinds.items()}


def _run_pilot(project: Project, study: Study, condition: str, opener: OpenServices) -> Cost:
    own = condition_project(project, study, condition)
    own.config = with_caps(own.config, budget_left(project, study))
    batch = trials(study.baselines[condition], own.splits.optimisation[:PILOT_ROLLOUTS], [0], PILOT)
    try:
        with opener(own, PILOT) as services:
            results = services.evaluator.evaluate(batch, PILOT)
    except CapReached as reached:
        raise InputError(
            f"The study's budget does not buy the {len(batch)} rollouts that estimate its cost. "
            f"Raise {'--tokens' if reached.cap == 'tokens' else f'budget.{reached.cap}'}."
        ) from None
    if all(result.rollout.error for result in results):
        raise SgpoError(
            f"The baseline failed on the {len(results)} tasks tried. Correct the harness.\n"
            f"{results[0].rollout.error}"
        )
    given = list(mean_metrics(results))
    if missing := [m[1:] for m in study.measures if m not in MEASURES and m[1:] not in given]:
        raise InputError(
            f"The study compares the metric {missing[0]!r}, and the scorer gave "
            f"{f'only: {join_with_and(given)}' if given else 'none'}. Correct `metrics`."
        )
    # The first rollouts also wait for a container to start, or for a model to load.
    seconds = min(mean_cost([result]).seconds for result in results)
    return mean_cost(results).replace(seconds=seconds)


def _expected_deviation(project: Project, study: Study) -> tuple[float, str | None]:
    """Return the deviation of a paired difference, and any earlier study that measured it."""
    for earlier in all_studies(project.database):
        if earlier.basis == study.basis and earlier.status == "finished":
            found = differences(earlier.outcomes, ["final"], earlier.span)
            return math.sqrt(fmean((d.deviation or 0) ** 2 for d in found)), earlier.id
    step = 1 / len(project.splits.final) / project.config.release.replays
    return max(math.sqrt(2) * ASSUMED_DEVIATION, step / 2) * study.span, None
