"""What the steps of one run share. It holds no state of the search: the store does."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from sgpo.common.logs import get_logger
from sgpo.common.seeds import digest
from sgpo.config.schedule import levels
from sgpo.edits.checks import PatchRules
from sgpo.edits.operations import operations_of
from sgpo.edits.proposers import Proposer
from sgpo.edits.proposers.choose import Proposers
from sgpo.evaluation.evaluator import ScoredRollout, completion, domain_means, mean_score, trials
from sgpo.evaluation.resources import RunResources
from sgpo.project import Project
from sgpo.search.looks import HoldoutBudget
from sgpo.search.racing.form import MOST_CELLS
from sgpo.search.wear import wear_of
from sgpo.store.records import Candidate, Objection, Round, Run, ValidationScore
from sgpo.tasks.task import VALIDATION, Task

log = get_logger(__name__)


class Search:
    def __init__(self, project: Project, resources: RunResources, run_id: str) -> None:
        self.project, self.resources, self.id = project, resources, run_id
        self.config, self.database = project.config, project.database
        self.snapshots, self.splits = project.snapshots, project.splits
        self.budget, self.evaluator = resources.budget, resources.evaluator
        self.levels = levels(self.config.search)
        self.races = self.config.search.admission == "race"
        self.passes = 1 if self.races else self.config.search.replays  # to measure one snapshot
        self.proposer: Proposer = Proposers(project, resources)
        self.operations = operations_of(self.config.proposer)
        self.test_rollouts: int | None = None  # to leave room for, where no release follows
        # A run that continues another must not repeat its draws.
        self.salt = (self.config.search.seed, self.run().generation)

    def run(self) -> Run:
        return self.database.one(Run, id=self.id)

    def round(self, number: int) -> Round:
        return self.database.one(Round, run=self.id, number=number)

    def candidates(self, number: int, **having: str) -> list[Candidate]:
        return self.database.find(Candidate, run=self.id, round=number, **having)

    def update(self, **changes: Any) -> None:
        self.database.save(self.run().replace(**changes))

    def warn(self, message: str) -> None:
        if message not in (warnings := self.run().warnings):
            log.warning(message)
            self.update(warnings=[*warnings, message])

    def validate(
        self, snapshot: str, replays: Iterable[int] | None = None, purpose: str = VALIDATION
    ) -> list[ScoredRollout]:
        replays = range(self.passes) if replays is None else replays
        batch = trials(snapshot, self.panel, replays, *self.salt, VALIDATION)
        return self.evaluator.replay(batch, purpose)

    def standing(self, replays: Sequence[ScoredRollout]) -> ValidationScore:
        return ValidationScore(
            score=mean_score(replays),
            domains=domain_means(replays),
            completion=completion(replays),
            basis=self.basis,
        )

    @cached_property
    def panel(self) -> list[Task]:
        """The validation tasks of this run. A race could not use more than so many."""
        tasks = self.splits.validation
        if not self.races:
            return tasks
        tasks = sorted(tasks, key=lambda task: digest(self.salt, task.key))
        return tasks[:MOST_CELLS]

    @cached_property
    def wear(self) -> HoldoutBudget:
        return wear_of(self.project)

    @cached_property
    def basis(self) -> str:
        return digest(self.evaluator.identity, sorted(task.key for task in self.splits.validation))

    @cached_property
    def objections(self) -> list[Objection]:
        """Of every run, since a reviewer's reason outlasts the result that it was about."""
        return sorted(self.database.find(Objection), key=lambda objection: objection.made_at)

    @cached_property
    def rules(self) -> PatchRules:
        return PatchRules(
            limits=self.config.checks,
            baseline_characters=self.run().characters[0],
            exact_targets=self.config.search.includes("constrained"),
            visible_tasks=self.splits.optimisation,
            held_out_tasks=self.splits.held_out,
            objections=self.objections,
            baseline_code_characters=self.project.harness(self.run().baseline).code_characters,
        )
