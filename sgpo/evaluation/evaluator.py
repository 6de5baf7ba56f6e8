"""Scored rollouts, side by side, each paid for once."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from statistics import fmean
from typing import NamedTuple

from sgpo.common.parallel import map_parallel
from sgpo.common.seeds import digest, seed_for
from sgpo.evaluation.grades import crash_score
from sgpo.evaluation.runner import LoadedSnapshot, Runner, retry_transient
from sgpo.evaluation.scorers import Scorer, ScorerError, scorer_identity
from sgpo.evaluation.trace import REFUSED, Tracer
from sgpo.models.budget import Budget
from sgpo.project import Project
from sgpo.store.records import Cost, Reply, Rollout, Score
from sgpo.tasks.milestones import STRICT_COMPLETION
from sgpo.tasks.task import Task


class Trial(NamedTuple):
    snapshot: str
    task: Task
    seed: int


@dataclass(frozen=True)
class ScoredRollout:
    task: Task
    rollout: Rollout
    score: Score


def trials(
    snapshot: str, tasks: Sequence[Task], replays: Iterable[int], *salt: object
) -> list[Trial]:
    """Seeds never depend on the snapshot, which is what pairs two snapshots' rollouts."""
    return [
        Trial(snapshot, task, seed_for(*salt, replay, task.input))
        for replay in replays
        for task in tasks
    ]


class Evaluator:
    def __init__(self, project: Project, runner: Runner, scorer: Scorer, budget: Budget) -> None:
        self.runner = runner
        self._project, self._scorer, self._budget = project, scorer, budget
        self._subject = lru_cache(maxsize=16)(self._load)
        scoring = scorer_identity(project.config)
        self.identity = digest(runner.identity, scoring)
        # A command may read files that sgpo knows nothing of, so its scores last for one run only.
        self._scoring = digest(scoring, budget.account if project.config.scorer.command else "")

    def replay(self, batch: Sequence[Trial], purpose: str) -> list[ScoredRollout]:
        """In the batch's order. After an error no more start, and those that finish are kept."""
        subjects = {trial.snapshot: self._subject(trial.snapshot) for trial in batch}
        keys = [self.runner.key(subjects[snapshot], task, seed) for snapshot, task, seed in batch]
        twins: dict[str, list[int]] = {}  # tasks with one input share a rollout, and not a score
        for index, key in enumerate(keys):
            twins.setdefault(key, []).append(index)
        stored = {key: self._stored(key) for key in twins}
        self._budget.claim(list(stored.values()).count(None), purpose)
        replays: dict[int, ScoredRollout] = {}

        def work(key: str) -> None:
            with self._budget.throttle.job():
                if not (rollout := stored[key]):
                    snapshot, task, seed = batch[twins[key][0]]
                    rollout = self.runner.roll_out(subjects[snapshot], task, seed, purpose)
                    self._project.database.save(rollout)
                for index in twins[key]:
                    task = batch[index].task
                    replays[index] = ScoredRollout(task, rollout, self._score(task, rollout))

        jobs = [partial(work, key) for key in twins]
        map_parallel(jobs, self._project.config.sandbox.concurrency)
        return [replays[index] for index in range(len(batch))]

    def _load(self, snapshot: str) -> LoadedSnapshot:
        harness = self._project.harness(snapshot)
        tree_id = self._project.snapshots.tree_id(snapshot)
        return LoadedSnapshot(
            tree_id,
            harness,
            {**harness.tree, **self.runner.supplies.links},
            Tracer(harness.agents.values()),
        )

    def _stored(self, key: str) -> Rollout | None:
        rollout = self._project.database.get(Rollout, key=key)
        stale = rollout and rollout.account != self._budget.account and _went_wrong(rollout)
        return None if stale else rollout

    def _score(self, task: Task, rollout: Rollout) -> Score:
        database, key = self._project.database, digest(self._score_key(task), rollout.account)
        scored = partial(Score, rollout=rollout.key, scorer=key)
        if rollout.error:
            return crash_score(rollout, self._project.config)

        def marked() -> Score:
            usage, began = self.runner.usage("judge", task, rollout.seed), time.monotonic()
            try:
                mark = self._scorer.mark(task, rollout, usage)
            except ScorerError:
                for reply in usage.keys:  # or a resumed run would fail on the same replies
                    database.delete(Reply, key=reply)
                raise
            return scored(cost=usage.cost.replace(seconds=time.monotonic() - began), **vars(mark))

        if not (score := database.get(Score, rollout=rollout.key, scorer=key)):
            database.save(score := retry_transient(self._budget, marked))
        return score

    def _score_key(self, task: Task) -> str:
        return digest(
            self._scoring,
            task.key,
            self.runner.workspaces.id(task.hidden_tests),
            task.id if self._project.config.scorer.command else "",
        )


def _went_wrong(rollout: Rollout) -> bool:
    """Then the cause may lie outside its key, as a missing package does, and be gone by now."""
    return bool(rollout.error) or any(REFUSED in event for event in rollout.trace)


def mean_score(replays: Iterable[ScoredRollout]) -> float:
    return fmean(replay.score.value for replay in replays)


def domain_means(replays: Iterable[ScoredRollout]) -> dict[str, float]:
    by_domain = defaultdict(list)
    for replay in replays:
        by_domain[replay.task.domain].append(replay)
    return {domain: mean_score(own) for domain, own in by_domain.items()}


def mean_metrics(replays: Sequence[ScoredRollout]) -> dict[str, float]:
    """A rollout that crashed has no metrics, and counts as zero."""
    names = sorted({name for replay in replays for name in replay.score.metrics})
    return {name: fmean(r.score.metrics.get(name, 0) for r in replays) for name in names}


def completion(replays: Sequence[ScoredRollout]) -> float | None:
    """None without milestones."""
    return mean_metrics(replays).get(STRICT_COMPLETION)


def mean_cost(replays: Sequence[ScoredRollout]) -> Cost:
    costs = [part.cost for replay in replays for part in (replay.rollout, replay.score)]
    return Cost(
        tokens=sum(cost.tokens for cost in costs) / len(replays),
        usd=sum(cost.usd for cost in costs) / len(replays),
        seconds=sum(cost.seconds for cost in costs) / len(replays),
        largest_tokens=int(max(replay.rollout.cost.tokens for replay in replays)),
        reserved_tokens=max(cost.reserved_tokens for cost in costs),
        reserved_usd=max(cost.reserved_usd for cost in costs),
    )
