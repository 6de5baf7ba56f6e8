"""The release test: baseline against incumbent on the test split, once, and strictly."""

from collections import defaultdict
from statistics import fmean

from sgpo.errors import CapReached
from sgpo.logs import get_logger
from sgpo.replay.replayer import Replay, mean_metrics, mean_score, trials
from sgpo.search.context import Search
from sgpo.search.significance import compare, tasks_needed
from sgpo.store.records import Spent, TestResult, Verdict
from sgpo.tasks.task import TEST, Task

log = get_logger(__name__)
LEVEL = 0.05
Pair = tuple[Replay, Replay]  # baseline, incumbent


def release_tasks(search: Search) -> list[Task]:
    """The test split, and the must-pass tasks of the others, which can veto but never count."""
    others = search.splits.optimisation + search.splits.validation
    return search.splits.test + [task for task in others if task.must_pass]


def release(search: Search) -> None:
    run = search.run()
    verdict: Verdict = "unchanged"
    result = None
    if run.incumbent != run.baseline:
        log.info("Testing the incumbent against the baseline on the test split")
        search.budget.set_aside(Spent())
        pairs = _replayed(search, run.baseline, run.incumbent)
        result = _result(search, pairs) if pairs else None
        verdict = "confirmed" if result and _convincing(search, result) else "unconfirmed"
    search.update(
        status="finished", stopped_by=run.stopped_by or "rounds", verdict=verdict, test=result
    )


def _convincing(search: Search, result: TestResult) -> bool:
    enough = result.gain > search.config.release.min_gain
    return result.p_value <= LEVEL and enough and not result.regressed


def _replayed(search: Search, baseline: str, incumbent: str) -> list[Pair]:
    """Whole replays only: dropping the rollouts that a cap cut would favour cheap tasks."""
    tasks, wanted = release_tasks(search), search.config.release.replays
    # The seeds depend on the trees alone, so that running again cannot buy a second chance.
    pair = [search.snapshots.tree_id(snapshot) for snapshot in (baseline, incumbent)]
    pairs: list[Pair] = []
    for number in range(wanted):
        # One snapshot after the other, which keeps a provider's prompt cache warm.
        batch = [t for s in (baseline, incumbent) for t in trials(s, tasks, [number], pair, TEST)]
        try:
            replays = search.replayer.replay(batch, TEST)
        except CapReached as reached:
            search.warn(
                f"The release test cost more than was set aside, and had {number} of its {wanted} "
                f"replays. Raise budget.{reached.cap}."
            )
            break
        pairs += zip(replays[: len(tasks)], replays[len(tasks) :], strict=True)
    return pairs


def _result(search: Search, pairs: list[Pair]) -> TestResult:
    differences, tested = defaultdict(list), {task.id for task in search.splits.test}
    for before, after in pairs:
        differences[before.task.id].append(after.score.value - before.score.value)
    groups = defaultdict(list)
    for task in search.splits.test:
        groups[task.group].append(fmean(differences[task.id]))
    comparison = compare(list(groups.values()), LEVEL, search.config.scorer.span)
    run = search.run()
    hoped = (run.incumbent_score or 0) - (run.baseline_score or 0)
    likely_gain = comparison.gain if comparison.gain > 0 else hoped
    needed = tasks_needed(list(groups.values()), likely_gain, LEVEL)
    sides = [[pair[side] for pair in pairs if pair[side].task.id in tested] for side in (0, 1)]
    old, new = map(mean_metrics, sides)
    must_pass = (task.id for task in release_tasks(search) if task.must_pass)
    return TestResult(
        tasks=len(tested),
        groups=len(groups),
        baseline=mean_score(sides[0]),
        incumbent=mean_score(sides[1]),
        **comparison._asdict(),
        confidence=1 - 2 * LEVEL,
        tasks_needed=needed if comparison.p_value > LEVEL else None,
        regressed=[task for task in must_pass if fmean(differences[task]) < -1e-12],
        metrics={name: (old.get(name, 0), new.get(name, 0)) for name in old | new},
    )
