"""The release test of a single problem: both snapshots are run and scored again from scratch."""

import math
from dataclasses import dataclass

from sgpo.errors import CapReached
from sgpo.evaluation.evaluator import Evaluator
from sgpo.evaluation.together import run_together
from sgpo.models.budget import Budget
from sgpo.project import Project
from sgpo.search.release import ReleaseTest, finish, verdict_of
from sgpo.search.set_aside import set_aside
from sgpo.search.spec import ROUNDING
from sgpo.search.state import RunState
from sgpo.store.records import NO_TEST_SPLIT, Release, Run, Verification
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
        snapshots = run.baseline, run.incumbent
        self.budget.use_set_aside()
        try:  # the run's id salts the seeds, so no stored rollout or reply has them
            replays = list(
                run_together(self.project, self.evaluator, snapshots, tasks, passes, [run.id], TEST)
            )
        except CapReached as reached:
            self.state.warn(
                f"The budget did not cover the verification. Raise budget.{reached.cap}."
            )
            return None
        aside = {row[0].task.id for rows in replays for row in rows if row[0].unscored}
        set_aside(self.state, [row[0] for rows in replays for row in rows])
        before, after = (
            [
                mean_score(row[side] for row in rows if row[0].task.id not in aside)
                for rows in replays
            ]
            for side in (0, 1)
        )
        found = math.nan if run.incumbent_score is None else run.incumbent_score
        return Verification(
            baseline=max(before),
            incumbent=min(after),
            rollouts=passes * len(tasks),
            reproduced=all(abs(score - found) <= ROUNDING * config.scorer.span for score in after),
        )
