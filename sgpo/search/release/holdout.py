"""The usual release test: a look at the held-out test split, if one is worth spending."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime

from sgpo.common.logs import get_logger
from sgpo.common.seeds import digest
from sgpo.common.text import count
from sgpo.edits.lineage import includes_result
from sgpo.errors import CapReached
from sgpo.evaluation.evaluator import Evaluator, evaluate_batches, trials
from sgpo.models.budget import Budget
from sgpo.project import Project
from sgpo.search.release import ReleaseTest, finish, verdict_of
from sgpo.search.release.looks import PowerEstimate, holdout_budget, task_marks, worn_warning
from sgpo.search.release.paired import Pair, analyse_pairs, release_tasks
from sgpo.search.release.significance import tasks_needed
from sgpo.search.state import RunState
from sgpo.store.history import runs_finished_since
from sgpo.store.records import Look, Release, Run, Spent, TestResult
from sgpo.tasks.task import TEST

log = get_logger(__name__)


class HoldoutTest(ReleaseTest):
    """Runs baseline and incumbent on the test split, and applies a paired test."""

    def __init__(
        self, project: Project, state: RunState, evaluator: Evaluator, budget: Budget
    ) -> None:
        self._project, self._state = project, state
        self._evaluator, self._budget = evaluator, budget
        self._settings, self._splits = project.config.release, project.splits
        self._holdout = holdout_budget(project)
        self._tasks = release_tasks(project.splits)

    def rollouts_needed(self) -> int:
        return len(self._tasks) * self._settings.replays if self._holdout.alpha else 0

    def decide(self) -> None:
        run, look = self._state.run(), None
        note = Release(look="none", reason="nothing was admitted")
        if run.incumbent != run.baseline:
            look, note = self._look(run)
        new_looks = [look] if look and look.run == run.id else []
        result = look.result if look else None
        left = holdout_budget(self._project, *new_looks)
        if warning := worn_warning(self._project, left):
            self._state.warn(warning)
        note = note.replace(looks=len(left.looks), next_level=left.alpha, worn=left.alpha is None)
        verdict = verdict_of(run, result, self._settings)
        finish(self._state, *new_looks, verdict=verdict, test=result, release=note)

    def _look(self, run: Run) -> tuple[Look | None, Release]:
        """Return a new look, an earlier one at the same pair, or none, each with the reason."""
        trees = [self._state.snapshots.tree_id(s) for s in (run.baseline, run.incumbent)]
        tasks = sorted((task.key, task.group, task.must_pass) for task in self._tasks)
        pair = digest(*trees, self._evaluator.identity, tasks, *self._question())
        if earlier := self._state.database.get(Look, pair=pair):
            reason = f"run {earlier.run} tested this very pair"
            return earlier, Release(look="earlier", reason=reason)
        alpha = self._holdout.alpha
        if not alpha:
            return None, Release(look="none", reason="the test split is worn")
        power = self._estimate_power(run, trees[0])
        if note := self._reason_to_wait(power, alpha):
            return None, note
        log.info("Testing the incumbent against the baseline on the test split")
        pairs = self._run_pairs(run, trees)
        if not pairs:
            return None, Release(look="none", reason="the budget did not cover the test")
        look = Look(
            run=run.id,
            made_at=datetime.now(UTC),
            pair=pair,
            baseline=trees[0],
            tasks=task_marks(self._splits.test),
            level=alpha,
            validation_gain=power.gain,
            result=self._analyse(pairs, alpha, power.gain),
        )
        number = len(self._holdout.looks) + 1
        return look, Release(look="spent", reason=f"look {number} at this test split")

    def _question(self) -> Sequence[object]:
        """Return what else tells this test from another one of the same pair."""
        return ()

    def _is_same_goal(self, look: Look) -> bool:
        return look.result.max_loss is None

    def _analyse(self, pairs: list[Pair], alpha: float, hoped_gain: float) -> TestResult:
        span = self._project.config.scorer.span
        return analyse_pairs(pairs, self._splits, alpha, span, hoped_gain)

    def _runs_left(self) -> int:
        """Return the runs until a look is due. `--rounds 0` asks for one."""
        looks = self._holdout.looks
        waited = runs_finished_since(self._state.database, looks[-1].made_at if looks else None) + 1
        return self._settings.every - waited if self._project.config.search.rounds else 0

    def _estimate_power(self, run: Run, baseline_tree: str) -> PowerEstimate:
        replays = 1 if run.form and run.form.steady else self._settings.replays
        # Edits that were rebased onto a new baseline are no news. If they counted as such, daily
        # commits would use up the looks.
        earlier = [
            look
            for look in filter(self._is_same_goal, self._holdout.looks)
            if look.baseline == baseline_tree
            or includes_result(self._project, run, self._state.database.one(Run, id=look.run))
        ]
        return PowerEstimate(
            gain=(run.incumbent_score or 0) - (run.baseline_score or 0),
            error=(run.noise or 0) / math.sqrt(len(self._splits.test) * replays),
            groups=len({task.group for task in self._splits.test}),
            gain_at_last_look=earlier[-1].validation_gain if earlier else None,
        )

    def _reason_to_wait(self, power: PowerEstimate, alpha: float) -> Release | None:
        settings, runs_left = self._settings, self._runs_left()
        if power.deserves_a_look(alpha, settings, settings.every - runs_left):
            return None
        if power._replace(gain_at_last_look=None).may_succeed(alpha, settings.min_gain):
            reason, needed = "validation shows little progress since the last look", None
        else:
            reason = "the gain on validation is too small for a look to succeed"
            tasks = len(self._splits.test)
            needed = tasks_needed(tasks, power.error * math.sqrt(tasks), power.gain, alpha)
        left = count(runs_left, "run")
        return Release(look="none", reason=f"{reason}; one is due in {left}", tasks_needed=needed)

    def _run_pairs(self, run: Run, trees: list[str]) -> list[Pair]:
        """Return the pairs of whole replays only. Part of a replay would favour cheap tasks."""
        tasks, wanted = self._tasks, self._settings.replays
        # The seeds depend on the trees alone, so that running again cannot buy a second chance.
        # One snapshot runs after the other, which keeps a provider's prompt cache warm.
        batches = [
            trials(run.baseline, tasks, [number], trees, TEST)
            + trials(run.incumbent, tasks, [number], trees, TEST)
            for number in range(wanted)
        ]
        self._budget.set_aside(Spent())
        pairs: list[Pair] = []
        try:
            for results in evaluate_batches(self._evaluator, batches, TEST):
                pairs += zip(results[: len(tasks)], results[len(tasks) :], strict=True)
        except CapReached as reached:
            self._state.warn(
                f"The release test cost more than was set aside, and had {len(pairs) // len(tasks)}"
                f" of its {wanted} replays. Raise budget.{reached.cap} for the next run."
            )
        return pairs
