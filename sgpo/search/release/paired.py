"""Turns the paired rollouts of one look into its result."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, stdev

from sgpo.search.release.significance import confidence, sign_flip_test, tasks_needed
from sgpo.store.records import TestResult
from sgpo.store.scored import ScoredRollout, domain_means, mean_metrics, mean_score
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
    differences = defaultdict(list)
    for before, after in pairs:
        differences[before.task.id].append(after.score.value - before.score.value)
    by_group = defaultdict(list)
    for task in splits.test:
        by_group[task.group].append(fmean(differences[task.id]))
    groups, counted = list(by_group.values()), {task.id for task in splits.test}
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
        regressed=[task for task in must_pass if fmean(differences[task]) < -1e-12],
        metrics=_before_and_after(mean_metrics(old), mean_metrics(new)),
        domains=_before_and_after(domain_means(old), domain_means(new)),
        tokens=(_mean_tokens(old), _mean_tokens(new)),
    )


def _before_and_after(
    before: dict[str, float], after: dict[str, float]
) -> dict[str, tuple[float, float]]:
    return {name: (before.get(name, 0), after.get(name, 0)) for name in before | after}


def _mean_tokens(results: list[ScoredRollout]) -> float:
    return fmean(result.rollout.cost.tokens for result in results)
