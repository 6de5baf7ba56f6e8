"""A SQLite copy of the history, for a coding agent.

It is built from what a proposer may see, so it has no score or rollout from validation or test.
"""

import sqlite3
from contextlib import closing

import sqlalchemy as sa

from sgpo.common.text import trim
from sgpo.edits.evidence.background import WITHHELD
from sgpo.project import Project
from sgpo.store.history import recent_candidates
from sgpo.store.records import Candidate, Run
from sgpo.store.schema import WITH_SCORES, rollouts, scores
from sgpo.tasks.task import OPTIMISATION

MOST_ATTEMPTS, MOST_ROLLOUTS, MOST_CHARACTERS = 60, 1_000, 4_000
TABLES = """
CREATE TABLE attempts (run, round, operation, targets, tree, outcome, fault, patch);
CREATE TABLE rollouts (tree, input, target, output, error, score, feedback);
"""


def build_history_database(project: Project, run: str) -> bytes:
    """Return a SQLite file's bytes, with the recent attempts and a run's optimisation rollouts."""
    stored = project.database.get(Run, id=run)
    attempts = recent_candidates(project.database, stored, MOST_ATTEMPTS) if stored else []
    with closing(sqlite3.connect(":memory:")) as copy:
        copy.executescript(TABLES)
        for candidate in reversed(attempts):
            copy.execute(
                "INSERT INTO attempts VALUES (?,?,?,?,?,?,?,?)", _attempt(project, candidate)
            )
        copy.executemany("INSERT INTO rollouts VALUES (?,?,?,?,?,?,?)", _rollouts(project, run))
        copy.commit()
        return copy.serialize()


def _attempt(project: Project, candidate: Candidate) -> tuple[object, ...]:
    request, snapshot, patch = candidate.request, str(candidate.snapshot), None
    if candidate.fault not in WITHHELD:
        patch = _text(project.snapshots.patch(f"{snapshot}^", snapshot).decode(errors="replace"))
    about = candidate.run, candidate.round, request.operation, ", ".join(request.names)
    return *about, candidate.tree, candidate.outcome, candidate.fault, patch


def _rollouts(project: Project, run: str) -> list[tuple[object, ...]]:
    """Return this run's rollouts alone, since a task may have changed its split since another."""
    tasks, columns = {task.id: task for task in project.splits.optimisation}, rollouts.c
    query = (
        sa.select(columns.tree, columns.task, columns.output, columns.error)
        .add_columns(scores.c.value, scores.c.feedback)
        .select_from(WITH_SCORES)
        .where(project.database.where(rollouts, account=run, purpose=OPTIMISATION))
    )
    rows = project.database.rows(query.order_by(columns.made_at.desc()).limit(MOST_ROLLOUTS))
    return [
        (
            *(row.tree, _text(task.input_text), _text(task.target_text), _text(row.output)),
            *(row.error and _text(row.error), row.value, _text(row.feedback or "")),
        )
        for row in reversed(rows)
        if (task := tasks.get(row.task))
    ]


def _text(text: str) -> str:
    return trim(text, MOST_CHARACTERS).encode(errors="replace").decode()
