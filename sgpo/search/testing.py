"""One look: baseline against incumbent on the test split, with the same seeds."""

from collections import defaultdict
from collections.abc import Callable
from statistics import fmean, stdev

from sgpo.errors import CapReached
from sgpo.evaluation.evaluator import ScoredRollout, domain_means, mean_metrics, mean_score, trials
from sgpo.search.context import Search
from sgpo.search.significance import compare, confidence, tasks_needed
from sgpo.store.records import TestResult
from sgpo.tasks.task import TEST, Task

Pair = tuple[ScoredRollout, ScoredRollout]  # baseline, incumbent


def release_tasks(search: Search) -> list[Task]:
    """The test split, and the must-pass tasks of the others, which can veto but never count."""
    splits = search.splits
    others = splits.optimisation + splits.validation if splits.test else []
    return splits.final + [task for task in others if task.must_pass]


def tested(search: Search, level: float, hoped_gain: float) -> TestResult | None:
    """None if the budget did not pay for one whole replay."""
    if not (pairs := _replayed(search)):
        return None
    differences, counted = defaultdict(list), {task.id for task in search.splits.test}
    for before, after in pairs:
        differences[before.task.id].append(after.score.value - before.score.value)
    by_group = defaultdict(list)
    for task in search.splits.test:
        by_group[task.group].append(fmean(differences[task.id]))
    groups = list(by_group.values())
    comparison = compare(groups, level, search.config.scorer.span)
    deviation = stdev(map(fmean, groups)) if len(groups) > 1 else 0
    likely_gain = comparison.gain if comparison.gain > 0 else hoped_gain
    needed = tasks_needed(len(groups), deviation, likely_gain, level) or 0
    old, new = ([pair[side] for pair in pairs if pair[side].task.id in counted] for side in (0, 1))
    must_pass = (task.id for task in release_tasks(search) if task.must_pass)
    return TestResult(
        tasks=len(counted),
        groups=len(groups),
        baseline=mean_score(old),
        incumbent=mean_score(new),
        **comparison._asdict(),
        level=level,
        confidence=confidence(level),
        tasks_needed=(needed * len(counted) // len(groups) or None)
        if comparison.p_value > level
        else None,
        regressed=[task for task in must_pass if fmean(differences[task]) < -1e-12],
        metrics=_both(mean_metrics, old, new),
        domains=_both(domain_means, old, new),
        tokens=(_mean_tokens(old), _mean_tokens(new)),
    )


def _replayed(search: Search) -> list[Pair]:
    """Whole replays only: dropping the rollouts that a cap cut would favour cheap tasks."""
    run, tasks, wanted = search.run(), release_tasks(search), search.config.release.replays
    snapshots = (run.baseline, run.incumbent)
    # The seeds depend on the trees alone, so that running again cannot buy a second chance.
    pair = [search.snapshots.tree_id(snapshot) for snapshot in snapshots]
    pairs: list[Pair] = []
    for number in range(wanted):
        # One snapshot after the other, which keeps a provider's prompt cache warm.
        batch = [trial for s in snapshots for trial in trials(s, tasks, [number], pair, TEST)]
        try:
            replays = search.evaluator.replay(batch, TEST)
        except CapReached as reached:
            search.warn(
                f"The release test cost more than was set aside, and had {number} of its {wanted} "
                f"replays. Raise budget.{reached.cap} for the next run."
            )
            break
        pairs += zip(replays[: len(tasks)], replays[len(tasks) :], strict=True)
    return pairs


def _both(
    means: Callable[[list[ScoredRollout]], dict[str, float]],
    old: list[ScoredRollout],
    new: list[ScoredRollout],
) -> dict[str, tuple[float, float]]:
    before, after = means(old), means(new)
    return {name: (before.get(name, 0), after.get(name, 0)) for name in before | after}


def _mean_tokens(replays: list[ScoredRollout]) -> float:
    return fmean(replay.rollout.cost.tokens for replay in replays)
