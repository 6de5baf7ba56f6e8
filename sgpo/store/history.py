"""Questions about earlier runs and candidates."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime

import sqlalchemy as sa

from sgpo.errors import InputError
from sgpo.store.database import Database
from sgpo.store.records import Candidate, Rollout, Run, Score
from sgpo.store.schema import assignments, candidates, rollouts, runs, scores
from sgpo.store.studies import Study

PAGE_ROLLOUTS = 200  # traces are large, so no more are held at once


def all_runs(database: Database, limit: int | None = None) -> list[Run]:
    """Newest first."""
    query = runs.select().where(database.where(runs)).order_by(runs.c.started_at.desc())
    return database.select(Run, query.limit(limit))


def all_studies(database: Database) -> list[Study]:
    """Newest first."""
    return sorted(database.find(Study), key=lambda study: study.started_at, reverse=True)


def last_finished(database: Database) -> Run | None:
    query = runs.select().where(database.where(runs, status="finished"))
    return next(iter(database.select(Run, query.order_by(runs.c.started_at.desc()).limit(1))), None)


def runs_finished_since(database: Database, moment: datetime | None) -> int:
    query = sa.select(sa.func.count()).where(database.where(runs, status="finished"))
    return int(database.rows(query.where(runs.c.started_at > moment) if moment else query)[0][0])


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


def as_interrupted(run: Run) -> Run:
    """For one that is stored as running, while nobody holds the project's lock."""
    return run.replace(status="interrupted", error="Its process was killed, or it lost the store.")


def require_finished(run: Run) -> None:
    if run.status != "finished":
        raise InputError(f"Run {run.id} is {run.status}. Finish it with `sgpo resume` first.")


def candidates_with_tree(database: Database, run: Run, tree: str) -> list[Candidate]:
    """Of this run, and of the finished ones in its lineage."""
    twins = database.find(Candidate, tree=tree)
    lineage = _lineage(database, run) if twins else []
    return [twin for twin in twins if twin.run in lineage]


def recent_candidates(
    database: Database,
    run: Run,
    limit: int,
    outcomes: Sequence[str] = ("admitted", "rejected", "invalid"),
) -> list[Candidate]:
    """Those with a patch, newest first. One run at a time, which needs no sort."""
    found: list[Candidate] = []
    query = candidates.select().order_by(candidates.c.round.desc(), candidates.c.slot.desc())
    query = query.where(candidates.c.outcome.in_(outcomes), candidates.c.snapshot.is_not(None))
    for name in _lineage(database, run):
        own = query.where(database.where(candidates, run=name)).limit(limit - len(found))
        if len(found := found + database.select(Candidate, own)) == limit:
            break
    return found


def has_proposer_written_code(database: Database) -> bool:
    """Whether any proposer but the optimiser has changed code that may yet be built on."""
    written = candidates.c.code.is_not(None) & (candidates.c.proposer != "tune")
    query = sa.select(candidates.c.run).where(database.anywhere(candidates), written)
    return bool(database.rows(query.limit(1)))


def _lineage(database: Database, run: Run) -> list[str]:
    query = sa.select(runs.c.id).order_by(runs.c.generation.desc())
    ancestor = (runs.c.id == run.id) | (runs.c.status == "finished")
    rows = database.rows(query.where(database.where(runs, lineage=run.lineage), ancestor))
    return [row.id for row in rows]


def load_assignments(database: Database) -> dict[str, str]:
    query = sa.select(assignments.c.key, assignments.c.split).where(database.where(assignments))
    return {row.key: row.split for row in database.rows(query)}


def save_assignments(database: Database, known: dict[str, str], now: dict[str, str]) -> None:
    changed = [
        {"key": key, "split": split} for key, split in now.items() if known.get(key) != split
    ]

    def write(connection: sa.Connection) -> None:
        for row in (row for row in changed if row["key"] in known):
            connection.execute(
                assignments.delete().where(database.where(assignments, key=row["key"]))
            )
        connection.execute(assignments.insert().values(project=database.project), changed)

    if changed:
        with suppress(sa.exc.IntegrityError):  # another process has just stored the same
            database.transact(write)


def scored_rollouts(
    database: Database, *wanted: sa.ColumnElement[bool]
) -> Iterator[tuple[Rollout, Score | None]]:
    """In the order of their keys. Where tasks share an input, the score is that of one."""
    own = rollouts.select().where(database.where(rollouts), *wanted)
    own, last = own.order_by(rollouts.c.key).limit(PAGE_ROLLOUTS), ""
    while page := database.select(Rollout, own.where(rollouts.c.key > last)):
        marked = database.where(scores), scores.c.rollout.in_([rollout.key for rollout in page])
        by_rollout = {s.rollout: s for s in database.select(Score, scores.select().where(*marked))}
        yield from ((rollout, by_rollout.get(rollout.key)) for rollout in page)
        last = page[-1].key
