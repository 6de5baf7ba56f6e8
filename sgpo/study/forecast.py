"""What a study will cost, and the smallest difference that it could detect."""

import math
from statistics import fmean

from sgpo.common.seeds import digest
from sgpo.common.text import join_with_and
from sgpo.errors import CapReached, InputError, SgpoError
from sgpo.evaluation.evaluator import mean_cost, mean_metrics, trials
from sgpo.evaluation.resources import open_resources
from sgpo.project import Project
from sgpo.report.differences import MEASURES, differences, minimum_detectable_difference
from sgpo.search.prices import Price, price_of_baseline, price_of_rollouts, price_of_round
from sgpo.store.history import all_studies
from sgpo.store.ledger import Ledger
from sgpo.store.records import Cost
from sgpo.store.studies import Forecast, Study
from sgpo.study.funds import amount, funds_left, how_to_raise, with_shares
from sgpo.study.settings import condition_project, phase_project, test_rollouts, with_caps

PILOT_ROLLOUTS = 4
PILOT = "pilot"
ASSUMED_DEVIATION = 0.05  # of the scorer's range: how far one run's score lies from the usual


def with_forecast(project: Project, study: Study) -> Study:
    """Pays for a few rollouts. Refuses a budget that would not buy each run a round."""
    is_new = study.forecast is None
    if not is_new and study.forecast and study.forecast.runs == len(list(study.study_runs())):
        return study
    pilots = _pilots(project, study)
    priced = Ledger(project.database.apart(study.id), PILOT).spending().usd is not None
    study = with_shares(project, study) if is_new else study
    entrants = [entrant for entrant in study.study_runs() if not entrant.seed]
    runs, candidates, least, whole = len(entrants) * study.seeds, 0, [], []
    for entrant in entrants:
        cost = pilots[entrant.condition]
        for phase in range(len(study.orders[0])):
            own = phase_project(project, study, entrant, phase)
            config, tasks = own.config, len(own.splits.validation)
            once = price_of_baseline(config, cost, tasks).plus(
                price_of_rollouts(config, cost, 2 * test_rollouts(own, study, phase))
            )
            a_round = price_of_round(config, cost, tasks, own.own_harness.characters)
            least.append(once.plus(a_round, min(config.search.rounds, 1)))
            whole.append(once.plus(a_round, config.search.rounds))
            candidates += config.search.rounds * config.search.proposals * study.seeds
    total = Price(*(sum(amounts) * study.seeds for amounts in zip(*whole, strict=True)))
    covered, warnings = 1.0, list(study.warnings)
    for cap, share in study.shares.items():
        fewest, most = (
            max(getattr(price, cap) for price in prices) * len(study.orders[0])
            for prices in (least, whole)
        )
        if share < most and is_new:
            advice = f"All the rounds take about {amount(cap, most * runs)}. "
            advice += how_to_raise(project, study, cap, most * runs)
            gets = f"Each of the {runs} runs would get {amount(cap, share)}"
            if share < fewest:
                raise InputError(
                    f"{gets}, which does not buy it one round. {advice} "
                    "Or make the study smaller, with --seeds, --rounds or --only."
                )
            warnings.append(f"{gets}, which may end it early. {advice}")
        covered = min(covered, share / most) if most else covered
    deviation, source = _deviation(project, study)
    comparisons = math.comb(len(study.conditions), 2) * len(study.measures)
    forecast = Forecast(
        runs=runs,
        candidates=candidates,
        rollouts=round(total.rollouts),
        tokens=round(total.tokens),
        usd=total.usd if priced else None,
        minutes=total.minutes / study.parallel,
        covered=covered,
        deviation=deviation,
        deviation_from=source,
        smallest_difference=minimum_detectable_difference(deviation, study.seeds, comparisons),
    )
    return study.replace(forecast=forecast, warnings=warnings)


def _pilots(project: Project, study: Study) -> dict[str, Cost]:
    """One for each distinct harness and set of models."""
    kinds = {n: digest(o.get("harness"), o.get("models")) for n, o in study.conditions.items()}
    costs = {
        kind: _pilot(project, study, n) for kind, n in {k: n for n, k in kinds.items()}.items()
    }
    return {name: costs[kind] for name, kind in kinds.items()}


def _pilot(project: Project, study: Study, condition: str) -> Cost:
    own = condition_project(project, study, condition)
    own.config = with_caps(own.config, funds_left(project, study))
    batch = trials(study.baselines[condition], own.splits.optimisation[:PILOT_ROLLOUTS], [0], PILOT)
    try:
        with open_resources(own, PILOT) as resources:
            replays = resources.evaluator.replay(batch, PILOT)
    except CapReached as reached:
        raise InputError(
            f"The study's budget does not buy the {len(batch)} rollouts that estimate its cost. "
            f"Raise {'--tokens' if reached.cap == 'tokens' else f'budget.{reached.cap}'}."
        ) from None
    if all(replay.rollout.error for replay in replays):
        raise SgpoError(
            f"The baseline failed on the {len(replays)} tasks tried. Correct the harness.\n"
            f"{replays[0].rollout.error}"
        )
    given = mean_metrics(replays)
    for name in (m[1:] for m in study.measures if m not in MEASURES and m[1:] not in given):
        raise InputError(
            f"The study compares the metric {name!r}, and the scorer gave "
            f"{f'only: {join_with_and(list(given))}' if given else 'none'}. Correct `metrics`."
        )
    # The first ones also wait for a container to start, or for a model to load.
    seconds = min(mean_cost([replay]).seconds for replay in replays)
    return mean_cost(replays).replace(seconds=seconds)


def _deviation(project: Project, study: Study) -> tuple[float, str | None]:
    """From the latest study on the same tasks, scorer and models, if there is one."""
    for earlier in all_studies(project.database):
        if earlier.basis == study.basis and earlier.status == "finished":
            found = differences(earlier.outcomes, ["final"], earlier.span)
            return math.sqrt(fmean((d.deviation or 0) ** 2 for d in found)), earlier.id
    step = 1 / len(project.splits.final) / project.config.release.replays
    return max(math.sqrt(2) * ASSUMED_DEVIATION, step / 2) * study.span, None
