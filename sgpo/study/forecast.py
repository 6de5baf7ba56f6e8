"""Estimates what a study will cost, and the smallest difference that it could detect."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from sgpo.common.logs import get_logger
from sgpo.common.seeds import digest
from sgpo.common.text import join_with_and
from sgpo.errors import CapReached, InputError, SgpoError
from sgpo.evaluation.evaluator import trials
from sgpo.project import Project
from sgpo.report.differences import MEASURES, differences, minimum_detectable_difference
from sgpo.search.costs import CostEstimate
from sgpo.search.services import OpenServices, open_services
from sgpo.store.history import all_studies
from sgpo.store.ledger import Ledger, spent_apart
from sgpo.store.records import Cost
from sgpo.store.scored import mean_cost, mean_metrics
from sgpo.store.studies import Forecast, Study, StudyRun
from sgpo.study.projection import PhaseEstimate, estimate_phase
from sgpo.study.sample import LEAST_ROUNDS, EditSample, sample_edits
from sgpo.study.settings import condition_project, phase_project, with_caps
from sgpo.study.shares import format_amount, how_to_raise, month_left, own_budget_left, with_shares

log = get_logger(__name__)
PILOT_ROLLOUTS = 4
PILOT = "pilot"
SAMPLE_SHARE = 0.15  # of the budget, by a rough estimate: the most that goes to sampling edits
# The sections of the settings on which the cost of a rollout depends, and that of an edit.
ROLLOUTS, EDITS = ("harness", "models"), ("harness", "models", "proposer", "checks")
ASSUMED_DEVIATION = 0.05  # of the scorer's range: how far one run's score lies from the usual


def forecast_study(project: Project, study: Study, opener: OpenServices = open_services) -> Study:
    """Pay for a few rollouts and edits, and return the study with its forecast and its shares.

    A study that has a forecast pays for nothing, and only scales it to its seeds.

    Raises:
        InputError: The budget would not buy each run a round, or the scorer lacks a metric.
        SgpoError: The baseline fails on every pilot task.
    """
    runs = len(list(study.study_runs()))
    if study.forecast:
        return study.replace(forecast=_scaled(study, study.forecast, runs))
    costs = _run_pilots(project, study, opener)
    study = with_shares(project, study)
    rough = _estimate_phases(project, study, costs, {})
    _check_shares(project, study, rough)  # so that a refusal costs no sample
    samples = _sample_edits(project, study, costs, _rounds_to_sample(study, rough), opener)
    study, phases = with_shares(project, study), _estimate_phases(project, study, costs, samples)
    warnings = [*study.warnings, *_check_shares(project, study, phases)]
    total = CostEstimate()
    for phase in phases:
        total = total.plus(phase.all_rounds, study.seeds)
    spent = spent_apart(project.database, study.id)
    is_priced = Ledger(project.database.apart(study.id), PILOT).spending().usd is not None
    deviation, source = _expected_deviation(project, study)
    needs = {cap: _needs(study, phases, cap)[1] for cap in study.shares}
    forecast = Forecast(
        runs=runs,
        candidates=sum(phase.candidates for phase in phases) * study.seeds,
        rollouts=round(total.rollouts) + spent.rollouts,
        tokens=round(total.tokens) + spent.tokens,
        usd=total.usd + spent.usd if is_priced else None,
        minutes=total.minutes / study.parallel,
        covered=min([1, *(study.shares[cap] / most for cap, most in needs.items() if most)]),
        deviation=deviation,
        deviation_from=source,
        smallest_difference=_smallest_difference(study, deviation),
        set_by_month=list(month_left(project, study)),
        sampled_edits=sum(samples.get(own[0], EditSample()).edits for own in _alike(study, EDITS)),
    )
    return study.replace(forecast=forecast, warnings=warnings)


def _scaled(study: Study, forecast: Forecast, runs: int) -> Forecast:
    times = runs / forecast.runs
    return forecast.replace(
        runs=runs,
        **{n: round(getattr(forecast, n) * times) for n in ("candidates", "rollouts", "tokens")},
        usd=forecast.usd and forecast.usd * times,
        minutes=forecast.minutes * times,
        smallest_difference=_smallest_difference(study, forecast.deviation),
    )


def _smallest_difference(study: Study, deviation: float) -> float:
    comparisons = math.comb(len(study.conditions), 2) * len(study.measures)
    return minimum_detectable_difference(deviation, study.seeds, comparisons)


def _alike(study: Study, sections: Sequence[str]) -> list[list[str]]:
    """Return the conditions, in groups that agree on these sections of the settings."""
    groups = defaultdict(list)
    for name, overrides in study.conditions.items():
        groups[digest(*map(overrides.get, sections))].append(name)
    return list(groups.values())


def _rounds_to_sample(study: Study, phases: list[PhaseEstimate]) -> int:
    """Return how many rounds the budget can spare for each group of like conditions."""
    runs, groups = len(list(study.study_runs())), len(_alike(study, EDITS))
    each = {cap: max(getattr(phase.one_round, cap) for phase in phases) for cap in study.shares}
    spare = (SAMPLE_SHARE * runs * study.shares[cap] / one for cap, one in each.items() if one)
    return int(min(spare, default=groups * len(study.conditions)) / groups)


def _sample_edits(
    project: Project, study: Study, costs: dict[str, Cost], most: int, opener: OpenServices
) -> dict[str, EditSample]:
    """Return a sample for each condition that searches, and that calls a model."""
    samples: dict[str, EditSample] = {}
    for conditions in _alike(study, EDITS):
        configs = {
            c: phase_project(project, study, StudyRun(condition=c, seed=0), 0).config
            for c in conditions
        }
        spending = [
            condition
            for condition, config in configs.items()
            if config.search.rounds and (costs[condition].tokens or config.models.configured())
        ]
        if spending and most:
            log.info(f"Trying a few edits of {join_with_and(spending)}, to estimate the cost")
            samples |= dict.fromkeys(
                conditions, sample_edits(project, study, spending, most, opener)
            )
    return samples


def _estimate_phases(
    project: Project, study: Study, costs: dict[str, Cost], samples: dict[str, EditSample]
) -> list[PhaseEstimate]:
    """Return an estimate for each phase of each run of one seed."""
    return [
        estimate_phase(
            phase_project(project, study, study_run, phase),
            study,
            phase,
            costs[study_run.condition],
            samples.get(study_run.condition, EditSample()),
        )
        for study_run in study.study_runs()
        if study_run.seed == 0
        for phase in range(len(study.orders[0]))
    ]


def _needs(study: Study, phases: list[PhaseEstimate], cap: str) -> tuple[float, float]:
    """Return the share that the costliest run needs for one round of each phase, and for all."""
    least = max(getattr(phase.one_round, cap) for phase in phases)
    most = max(getattr(phase.all_rounds, cap) for phase in phases)
    return least * len(study.orders[0]), most * len(study.orders[0])


def _check_shares(project: Project, study: Study, phases: list[PhaseEstimate]) -> list[str]:
    needs = {cap: _needs(study, phases, cap) for cap in study.shares}
    short = (cap for cap, (_, most) in needs.items() if study.shares[cap] < most)
    return [_check_small_share(project, study, cap, *needs[cap]) for cap in short]


def _check_small_share(project: Project, study: Study, cap: str, least: float, most: float) -> str:
    """Return a warning about a share below `most`, or raise `InputError` if it is below `least`."""
    runs, share = len(list(study.study_runs())), study.shares[cap]
    gets = f"Each of the {runs} runs would get {format_amount(cap, share)}"
    advice = f"All the rounds take about {format_amount(cap, most * runs)}. "
    sample = least * max(len(study.conditions), LEAST_ROUNDS)  # the next attempt pays for one too
    advice += how_to_raise(project, study, cap, most * runs + sample)
    if share < least:
        raise InputError(
            f"{gets}, which does not buy it one round. {advice} "
            "Or make the study smaller, with --seeds, --rounds or --only."
        )
    return f"{gets}, which may end it early. {advice}"


def _run_pilots(project: Project, study: Study, opener: OpenServices) -> dict[str, Cost]:
    """Return each condition's cost of a rollout. Like harnesses and models share a pilot."""
    costs: dict[str, Cost] = {}
    for conditions in _alike(study, ROLLOUTS):
        costs |= dict.fromkeys(conditions, _run_pilot(project, study, conditions[0], opener))
    return costs


def _run_pilot(project: Project, study: Study, condition: str, opener: OpenServices) -> Cost:
    own = condition_project(project, study, condition)
    own.config = with_caps(own.config, own_budget_left(project, study))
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
