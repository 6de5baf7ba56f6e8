"""Questions about earlier runs and candidates."""

from typing import Any

import sqlalchemy as sa

from sgpo.errors import InputError
from sgpo.store.database import Database
from sgpo.store.records import Candidate, Run
from sgpo.store.schema import assignments, candidates, runs


def all_runs(database: Database) -> list[Run]:
    """Newest first."""
    query = runs.select().where(database.where(runs)).order_by(runs.c.started_at.desc())
    return database.select(Run, query)


def find_run(database: Database, name: str | None) -> Run:
    """By its id, or by a start or end of it that fits no other; the latest by default."""
    known = all_runs(database)
    if not known:
        raise InputError("There is no run yet. Start one with `sgpo run`.")
    if not name:
        return known[0]
    found = [run for run in known if run.id.startswith(name) or run.id.endswith(name)]
    if len(found) != 1:
        problem = "Several runs match" if found else "There is no run"
        raise InputError(f"{problem} {name!r}. `sgpo runs` lists their ids.")
    return found[0]


def require_finished(run: Run) -> None:
    if run.status != "finished":
        raise InputError(f"Run {run.id} is {run.status}. Finish it with `sgpo resume` first.")


def with_tree(database: Database, run: Run, tree: str) -> list[Candidate]:
    return database.select(Candidate, _in_lineage(database, run).where(candidates.c.tree == tree))


def recent_rejections(database: Database, run: Run, limit: int) -> list[Candidate]:
    newest = (runs.c.generation.desc(), candidates.c.round.desc(), candidates.c.slot.desc())
    query = _in_lineage(database, run).where(
        candidates.c.outcome.in_(("rejected", "invalid")), candidates.c.snapshot.is_not(None)
    )
    return database.select(Candidate, query.order_by(*newest).limit(limit))


def _in_lineage(database: Database, run: Run) -> sa.Select[Any]:
    own = (runs.c.project == candidates.c.project) & (runs.c.id == candidates.c.run)
    ancestor = (runs.c.id == run.id) | (runs.c.status == "finished")
    query = candidates.select().join(runs, own)
    return query.where(database.where(runs, lineage=run.lineage), ancestor)


def stored_assignments(database: Database) -> dict[str, str]:
    query = sa.select(assignments.c.key, assignments.c.split).where(database.where(assignments))
    with database.transaction() as connection:
        return {row.key: row.split for row in connection.execute(query)}


def store_assignments(database: Database, known: dict[str, str], now: dict[str, str]) -> None:
    changed = [
        {"key": key, "split": split} for key, split in now.items() if known.get(key) != split
    ]
    with database.transaction() as connection:
        for row in (row for row in changed if row["key"] in known):
            connection.execute(
                assignments.delete().where(database.where(assignments, key=row["key"]))
            )
        if changed:
            connection.execute(assignments.insert().values(project=database.project), changed)
