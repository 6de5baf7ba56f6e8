"""Turns the paired rollouts of one look into its result."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, stdev

from sgpo.search.release.significance import confidence, sign_flip_test, tasks_needed
from sgpo.store.records import CostResult, TestResult
from sgpo.store.scored import ScoredRollout, domain_means, mean_metrics, mean_score, rollout_costs
from sgpo.tasks.split import Splits
from sgpo.tasks.task import Task

Pair = tuple[ScoredRollout, ScoredRollout]  # baseline and incumbent, on one task with one seed


def release_tasks(splits: Splits) -> list[Task]:
    """Return the test split, and the other splits' must-pass tasks, which can only veto."""
    return splits.test + [t for t in splits.optimisation + splits.validation if t.must_pass]


def analyse_pairs(
    pairs: Sequence[Pair], splits: Splits, alpha: float, span: float, hoped_gain: float
) -> TestResult:
    """Return the gain on the test split, its significance, and what else changed.

    Args:
        pairs: Whole replays of `release_tasks`.
        splits: The project's tasks.
        alpha: The look's significance level.
        span: The width of the scorer's range.
        hoped_gain: The gain on validation. If the test shows none, `tasks_needed` is for this.
    """
    differences = _by_task(
        pairs, [after.score.value - before.score.value for before, after in pairs]
    )
    groups, counted = score_differences(pairs, splits), {task.id for task in splits.test}
    comparison = sign_flip_test(groups, alpha, span)
    needed = None
    if comparison.p_value > alpha:
        deviation = stdev(map(fmean, groups)) if len(groups) > 1 else 0
        likely_gain = comparison.gain if comparison.gain > 0 else hoped_gain
        if groups_needed := tasks_needed(len(groups), deviation, likely_gain, alpha):
            needed = groups_needed * len(counted) // len(groups)
    old = [before for before, _ in pairs if before.task.id in counted]
    new = [after for _, after in pairs if after.task.id in counted]
    must_pass = [task.id for task in release_tasks(splits) if task.must_pass]
    return TestResult(
        tasks=len(counted),
        groups=len(groups),
        baseline=mean_score(old),
        incumbent=mean_score(new),
        **comparison._asdict(),
        level=alpha,
        confidence=confidence(alpha),
        tasks_needed=needed,
        regressed=[task for task in must_pass if differences[task] < -1e-12],
        metrics=_before_and_after(mean_metrics(old), mean_metrics(new)),
        domains=_before_and_after(domain_means(old), domain_means(new)),
        tokens=(_mean_tokens(old), _mean_tokens(new)),
        cost=_compare_costs(old, new, splits, alpha),
    )


def score_differences(pairs: Sequence[Pair], splits: Splits) -> list[list[float]]:
    """Return, for each group of the test split, the mean gain on each of its tasks."""
    gains = [after.score.value - before.score.value for before, after in pairs]
    return _by_group(_by_task(pairs, gains), splits)


def _by_task(pairs: Sequence[Pair], values: Sequence[float]) -> dict[str, float]:
    by_task = defaultdict(list)
    for (before, _), value in zip(pairs, values, strict=True):
        by_task[before.task.id].append(value)
    return {task: fmean(own) for task, own in by_task.items()}


def _by_group(by_task: dict[str, float], splits: Splits) -> list[list[float]]:
    by_group = defaultdict(list)
    for task in splits.test:
        by_group[task.group].append(by_task[task.id])
    return list(by_group.values())


def _compare_costs(
    old: list[ScoredRollout], new: list[ScoredRollout], splits: Splits, alpha: float
) -> CostResult | None:
    unit, (before, after) = rollout_costs(old, new)
    if not (largest := max(*before, *after)):
        return None
    savings = [one - other for one, other in zip(before, after, strict=True)]
    groups = _by_group(_by_task(list(zip(old, new, strict=True)), savings), splits)
    p_value = sign_flip_test(groups, alpha, largest).p_value
    return CostResult(unit=unit, baseline=fmean(before), incumbent=fmean(after), p_value=p_value)


def _before_and_after(
    before: dict[str, float], after: dict[str, float]
) -> dict[str, tuple[float, float]]:
    return {name: (before.get(name, 0), after.get(name, 0)) for name in before | after}


def _mean_tokens(results: list[ScoredRollout]) -> float:
    return fmean(result.rollout.cost.tokens for result in results)
