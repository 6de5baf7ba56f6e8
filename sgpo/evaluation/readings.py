"""Counts each use of the test split outside a release test, since it may guide the next edit."""

from collections.abc import Sequence
from datetime import UTC, datetime

from sgpo.common.logs import get_logger
from sgpo.common.seeds import digest
from sgpo.common.text import normalise
from sgpo.project import Project
from sgpo.store.records import Reading
from sgpo.tasks.task import Task

log = get_logger(__name__)


def task_marks(tasks: Sequence[Task]) -> list[str]:
    """Return a short digest of each distinct input. A new target or id makes no new task."""
    return sorted({digest(normalise(task.input_text), task.workspace)[:12] for task in tasks})


def count_as_look(project: Project, tasks: Sequence[Task], *question: object) -> None:
    """Store that scores on these test tasks are about to be shown.

    Args:
        project: The project itself, and no study's place in it.
        tasks: Those that were scored.
        question: What was scored, and how. To ask the same again tells nothing new, and is free.
    """
    marks = task_marks(tasks)
    name = digest(marks, *question)
    if marks and not project.database.get(Reading, id=name):
        project.database.save(Reading(id=name, made_at=datetime.now(UTC), tasks=marks))
        log.info(
            "That counts as a look at the test split, so the next release test is stricter. "
            "`sgpo check --offline` says what it can still confirm."
        )
