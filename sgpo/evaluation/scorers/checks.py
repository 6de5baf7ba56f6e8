"""What scores each task: the configured scorer, the task's own checks, or both."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from sgpo.config import ScorerConfig
from sgpo.errors import InputError
from sgpo.tasks.assertions import JUDGED, Assertion, read_assertions
from sgpo.tasks.task import Task


@dataclass(frozen=True)
class Checks:
    """The division of work, for the tasks of one file."""

    config: ScorerConfig
    tasks: Sequence[Task]

    def kind_fits(self, task: Task) -> bool:
        """Return whether `scorer.kind` has anything to score a task by."""
        scorer, has_target = self.config, task.target is not None
        match scorer.kind:
            case "rubric":
                return has_target or bool(task.rubric or scorer.rubric)
            case "command":  # one that was written for targets has never met a task without
                return has_target or not self._any_target
            case "tests":
                return bool(task.workspace)
            case "milestones":
                return bool(task.cell("milestones") or scorer.milestones)
        return has_target or bool(scorer.kind == "regex" and scorer.pattern)

    def own(self, task: Task) -> list[Assertion]:
        """Return a task's assertions, and its rubric as one more if `scorer.kind` does not fit.

        Raises:
            InputError: They are malformed.
        """
        try:
            assertions = read_assertions(task.cell("assertions"))
        except ValueError as error:
            if self.config.kind != "command" or not self.kind_fits(task):
                raise InputError(f"Task {task.id} cannot be scored: {error}.") from None
            assertions = []  # the command may have a form of its own for them
        if task.rubric and not self.kind_fits(task):
            assertions.append(Assertion(JUDGED, task.rubric))
        return assertions

    def uses_kind(self, task: Task) -> bool:
        """Return whether `scorer.kind` is asked to score a task."""
        return self.kind_fits(task) or not self.own(task)

    @cached_property
    def any_own(self) -> bool:
        return any(map(self.own, self.tasks))

    @cached_property
    def judged(self) -> list[Task]:
        """The tasks whose own checks need the judge."""
        return [task for task in self.tasks if any(a.needs_judge for a in self.own(task))]

    @cached_property
    def _any_target(self) -> bool:
        return any(task.target is not None for task in self.tasks)
