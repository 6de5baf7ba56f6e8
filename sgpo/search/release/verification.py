"""The release test of a single problem: both snapshots are run and scored again from scratch."""

import math
from dataclasses import dataclass

from sgpo.errors import CapReached
from sgpo.evaluation.evaluator import Evaluator, evaluate_batches, trials
from sgpo.models.budget import Budget
from sgpo.project import Project
from sgpo.search.release import ReleaseTest, finish, verdict_of
from sgpo.search.spec import ROUNDING
from sgpo.search.state import RunState
from sgpo.store.records import NO_TEST_SPLIT, Release, Run, Spent, Verification
from sgpo.store.scored import mean_score
from sgpo.tasks.task import TEST


@dataclass(frozen=True)
class VerificationTest(ReleaseTest):
    """Confirms a gain if every new pass reproduces the score that the search found."""

    project: Project
    state: RunState
    evaluator: Evaluator
    budget: Budget

    def rollouts_needed(self) -> int:
        return len(self.project.splits.final) * self.project.config.release.replays

    def decide(self) -> None:
        run = self.state.run()
        result = self._verify(run) if run.incumbent != run.baseline else None
        finish(
            self.state,
            verdict=verdict_of(run, result, self.project.config.release),
            verification=result,
            release=Release(look="none", reason=NO_TEST_SPLIT),
        )

    def _verify(self, run: Run) -> Verification | None:
        config, tasks = self.project.config, self.project.splits.final
        passes = config.release.replays
        # The run's id salts the seeds, so no stored rollout or reply has them.
        batches = [
            trials(snapshot, tasks, [number], run.id)
            for snapshot in (run.baseline, run.incumbent)
            for number in range(passes)
        ]
        self.budget.set_aside(Spent())
        try:
            scores = list(map(mean_score, evaluate_batches(self.evaluator, batches, TEST)))
        except CapReached as reached:
            self.state.warn(
                f"The budget did not cover the verification. Raise budget.{reached.cap}."
            )
            return None
        before, after = scores[:passes], scores[passes:]
        found = math.nan if run.incumbent_score is None else run.incumbent_score
        return Verification(
            baseline=max(before),
            incumbent=min(after),
            rollouts=passes * len(tasks),
            reproduced=all(abs(score - found) <= ROUNDING * config.scorer.span for score in after),
        )
