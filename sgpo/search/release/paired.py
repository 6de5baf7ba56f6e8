"""Turns the paired rollouts of one look into its result."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean, stdev

from sgpo.common.significance import Comparison, confidence, sign_flip_test, tasks_needed
from sgpo.store.records import CostResult, TestResult
from sgpo.store.scored import ScoredRollout, domain_means, mean_metrics, mean_score, rollout_costs
from sgpo.tasks.task import Task

Pair = tuple[ScoredRollout, ScoredRollout]  # baseline and incumbent, on one task with one seed
Compare = Callable[[list[list[float]], float, float], Comparison]  # as `sign_flip_test`


def analyse_pairs(
    pairs: Sequence[Pair],
    counted: Sequence[Task],
    alpha: float,
    span: float,
    hoped_gain: float,
    compare: Compare = sign_flip_test,
) -> TestResult | None:
    """Return the gain on the test tasks, its significance, and what else changed.

    A task on which the judge declined the baseline is left out for both sides. So is one on which
    it declined the incumbent alone, but for the verdict: an edit could be hiding a loss there.

    Args:
        pairs: Whole replays.
        counted: The test tasks. Any other task in `pairs` is a must-pass one, which can only veto.
        alpha: The look's significance level.
        span: The width of the scorer's range.
        hoped_gain: The gain on validation. If the test shows none, `tasks_needed` is for this.
        compare: The test.

    Returns:
        The result, or None if no test task was scored for both sides.
    """
    aside = {before.task.id for before, _ in pairs if before.unscored}
    pairs = [pair for pair in pairs if pair[0].task.id not in aside]
    declined = {after.task.id for _, after in pairs if after.unscored}
    gains = _by_task(pairs, [after.score.value - before.score.value for before, after in pairs])
    tasks = [task for task in counted if task.id not in aside]
    if not (scored := [task for task in tasks if task.id not in declined]):
        return None
    groups = _by_group(gains, scored)
    comparison = compare(groups, alpha, span)
    worst = compare(_by_group(gains, tasks), alpha, span) if declined else comparison
    p_value, needed = max(comparison.p_value, worst.p_value), None
    if p_value > alpha:
        deviation = stdev(map(fmean, groups)) if len(groups) > 1 else 0
        likely_gain = comparison.gain if comparison.gain > 0 else hoped_gain
        if groups_needed := tasks_needed(len(groups), deviation, likely_gain, alpha):
            needed = groups_needed * len(scored) // len(groups)
    ids = {task.id for task in scored}
    old, new = ([pair[side] for pair in pairs if pair[0].task.id in ids] for side in (0, 1))
    must_pass = dict.fromkeys(before.task.id for before, _ in pairs if before.task.must_pass)
    return TestResult(
        tasks=len(scored),
        groups=len(groups),
        baseline=mean_score(old),
        incumbent=mean_score(new),
        gain=comparison.gain,
        interval=(min(comparison.interval[0], worst.interval[0]), comparison.interval[1]),
        p_value=p_value,
        declined=sorted(declined),
        least_gain=min(comparison.gain, worst.gain) if declined else None,
        level=alpha,
        confidence=confidence(alpha),
        tasks_needed=needed,
        regressed=[task for task in must_pass if gains[task] < -1e-12],
        metrics=_before_and_after(mean_metrics(old), mean_metrics(new)),
        domains=_before_and_after(domain_means(old), domain_means(new)),
        tokens=(_mean_tokens(old), _mean_tokens(new)),
        cost=compare_costs(old, new, scored, alpha),
    )


def _by_task(pairs: Sequence[Pair], values: Sequence[float]) -> dict[str, float]:
    by_task = defaultdict(list)
    for (before, _), value in zip(pairs, values, strict=True):
        by_task[before.task.id].append(value)
    return {task: fmean(own) for task, own in by_task.items()}


def _by_group(by_task: dict[str, float], tasks: Sequence[Task]) -> list[list[float]]:
    by_group = defaultdict(list)
    for task in tasks:
        by_group[task.group].append(by_task[task.id])
    return list(by_group.values())


def compare_costs(
    old: list[ScoredRollout], new: list[ScoredRollout], tasks: Sequence[Task], alpha: float
) -> CostResult | None:
    unit, (before, after) = rollout_costs(old, new)
    if not (largest := max(*before, *after)):
        return None
    savings = [one - other for one, other in zip(before, after, strict=True)]
    groups = _by_group(_by_task(list(zip(old, new, strict=True)), savings), tasks)
    p_value = sign_flip_test(groups, alpha, largest).p_value
    return CostResult(unit=unit, baseline=fmean(before), incumbent=fmean(after), p_value=p_value)


def _before_and_after(
    before: dict[str, float], after: dict[str, float]
) -> dict[str, tuple[float, float]]:
    return {name: (before.get(name, 0), after.get(name, 0)) for name in before | after}


def _mean_tokens(results: list[ScoredRollout]) -> float:
    return fmean(result.rollout.cost.tokens for result in results)
