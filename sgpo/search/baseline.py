"""Before the first round: measure the baseline, and say at once if the run looks futile."""

from statistics import fmean, pstdev

from sgpo.common.logs import get_logger
from sgpo.errors import CapReached, SgpoError
from sgpo.evaluation.evaluator import ScoredRollout, completion, domain_means, mean_cost, mean_score
from sgpo.search.allowance import cost_of, rollouts_a_round, set_release_aside
from sgpo.search.context import Search
from sgpo.store.records import Cost, Round

log = get_logger(__name__)
SURE_ERRORS = 2
ROLLOUT_TOKENS_MULTIPLE = 10
LEAST_ROLLOUT_TOKENS = 20_000  # a short prompt grows many times over with a few examples


def measure_baseline(search: Search) -> None:
    baseline, passes = search.run().baseline, search.passes
    replays: list[ScoredRollout] = []
    for number in range(passes):
        try:
            replays += search.validate(baseline, [number])
        except CapReached as reached:
            search.warn(f"The budget does not cover the baseline. Raise budget.{reached.cap}.")
            raise
        if all(replay.rollout.error for replay in replays):
            raise SgpoError(
                f"The baseline failed on all {len(replays)} validation tasks, so there is nothing "
                f"to improve on. Correct the harness and run again.\n{replays[0].rollout.error}"
            )
        _record(search, baseline, replays)
        set_release_aside(search)
        if number == 0 and not search.run().rounds_done:
            _warn_if_short(search, mean_cost(replays))
    if mean_score(replays) >= search.config.scorer.range[1]:
        search.warn(
            "The baseline is already perfect on validation, so no candidate can beat it. "
            "Add harder tasks."
        )
    usual = max(ROLLOUT_TOKENS_MULTIPLE * mean_cost(replays).largest_tokens, LEAST_ROLLOUT_TOKENS)
    search.evaluator.runner.token_limit = search.config.budget.rollout_tokens or usual
    if (incumbent := search.run().incumbent) != baseline and not _has_raced(search):
        _record(search, incumbent, own := search.validate(incumbent))
        _drop_if_harmful(search, replays, own)


def _drop_if_harmful(
    search: Search, baseline: list[ScoredRollout], incumbent: list[ScoredRollout]
) -> None:
    """Edits that were carried over to the user's new version, and clearly make it worse."""
    run = search.run()
    if not run.carried or search.database.get(Round, run=run.id, number=1):
        return
    pairs = zip(baseline, incumbent, strict=True)
    gains = [after.score.value - before.score.value for before, after in pairs]
    if fmean(gains) + SURE_ERRORS * pstdev(gains) / len(gains) ** 0.5 >= 0:
        return
    reason = f"Together they cost your new version {-fmean(gains):.3f} on validation."
    warning = f"Pending edits were dropped: {'; '.join(run.carried.kept)}. {reason}"
    dropped = [*run.carried.dropped, *(f"{e} made your version worse" for e in run.carried.kept)]
    log.warning(warning)
    search.update(
        incumbent=run.baseline,
        incumbent_score=run.baseline_score,
        incumbent_cost=run.baseline_cost,
        incumbent_domains=run.baseline_domains,
        incumbent_completion=run.baseline_completion,
        characters=(run.characters[0],) * 2,
        carried=run.carried.replace(kept=[], dropped=dropped),
        warnings=[*run.warnings, warning],
    )


def _record(search: Search, snapshot: str, replays: list[ScoredRollout]) -> None:
    if _has_raced(search):
        return
    run, score, cost = search.run(), mean_score(replays), mean_cost(replays)
    domains = domain_means(replays)
    if snapshot == run.baseline:
        run = run.replace(baseline_score=score, baseline_cost=cost, baseline_domains=domains)
        run = run.replace(baseline_completion=completion(replays))
    if snapshot == run.incumbent:
        run = run.replace(incumbent_score=score, incumbent_cost=cost, incumbent_domains=domains)
        run = run.replace(incumbent_completion=completion(replays))
    search.database.save(run)


def _has_raced(search: Search) -> bool:
    """Then this run is being resumed, and its races know more than one pass could."""
    form = search.run().form
    return form is not None and form.basis == search.basis


def _warn_if_short(search: Search, cost: Cost) -> None:
    settings, tasks = search.config.search, len(search.splits.validation)
    rollouts = rollouts_a_round(settings, tasks) + len(search.panel) * (search.passes - 1)
    if settings.rounds and (cap := search.budget.lacking(cost_of(search, rollouts, cost))):
        search.warn(
            "The budget barely covers the baseline and the release test: less than one round is "
            f"left for the search. Raise budget.{cap}."
        )
