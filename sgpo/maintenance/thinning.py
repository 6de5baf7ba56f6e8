"""Choosing which candidates of old runs to delete: those that led nowhere, beyond a few.

A night of 30 rounds leaves about a hundred candidates, each with its snapshot, and nearly all of
them were turned down.
"""

from collections import Counter, defaultdict
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from sgpo.store.database import Database
from sgpo.store.records import Objection, Run
from sgpo.store.schema import candidates, rounds, runs

KEPT_CANDIDATES = 10  # of each old run, unless more of them are needed
NOTICE = "gc has removed old candidates that led nowhere"


class Slot(NamedTuple):
    """What is needed of a candidate to decide whether it stays."""

    run: str
    round: int
    slot: int
    snapshot: str | None
    outcome: str | None
    gain: float | None
    made_from: tuple[str, ...]  # its parent; or for a merge, its source and what it went onto


def spare_candidates(database: Database, history: list[Run], cutoff: datetime) -> list[Slot]:
    """Return the candidates that may go. A run loses some only once, and the latest never does.

    Args:
        database: The project's own rows. Those of studies are left whole.
        history: All its runs, newest first.
        cutoff: Runs that began later are left whole.
    """
    finished = [run for run in history if run.status == "finished"]
    old = {
        run.id
        for run in finished[1:]
        if run.started_at < cutoff
        and not (run.kept_whole or any(w.startswith(NOTICE) for w in run.warnings))
    }
    everyone = _slots(database)
    wanted = {name for run in history for name in (run.baseline, run.incumbent)}
    wanted |= {entry.snapshot for run in history for entry in run.archive.slots.values()}
    wanted |= {objection.snapshot for objection in database.find(Objection)}
    kept = _with_ancestors(
        everyone,
        [
            c
            for c in everyone
            if c.run not in old or c.outcome == "admitted" or c.snapshot in wanted
        ],
    )
    room, near_misses = Counter(c.run for c in kept), []
    for candidate in sorted(everyone, key=lambda c: (c.gain is None, -(c.gain or 0))):
        if candidate not in kept and room[candidate.run] < KEPT_CANDIDATES:
            room[candidate.run] += 1
            near_misses.append(candidate)
    kept = _with_ancestors(everyone, [*kept, *near_misses])
    return [candidate for candidate in everyone if candidate not in kept]


def delete_candidates(database: Database, history: list[Run], spare: list[Slot]) -> None:
    """Delete the candidates, and note in each run's warnings what its summary now leaves out."""
    for run in history:
        if own := [candidate for candidate in spare if candidate.run == run.id]:
            _thin(database, run, own)


def _thin(database: Database, run: Run, spare: list[Slot]) -> None:
    outcomes = Counter(candidate.outcome or "unjudged" for candidate in spare)
    tally = ", ".join(f"{number} {outcome}" for outcome, number in outcomes.most_common())
    notice = f"{NOTICE} ({tally}), so this run's counts and charts leave them out."
    of_run, own_rounds = database.where(candidates, run=run.id), database.where(rounds, run=run.id)
    place = sa.tuple_(candidates.c.round, candidates.c.slot)
    emptied = rounds.c.number.not_in(sa.select(candidates.c.round).where(of_run))
    statements = [
        candidates.delete().where(of_run, place.in_([(c.round, c.slot) for c in spare])),
        rounds.update().where(own_rounds).values(archive=None),
        rounds.update().where(own_rounds, emptied).values(gradient=""),
        runs.update()
        .where(database.where(runs, id=run.id))
        .values(warnings=[*run.warnings, notice]),
    ]
    database.transact(lambda connection: [connection.execute(each) for each in statements])


def _slots(database: Database) -> list[Slot]:
    opened = database.rows(
        sa.select(rounds.c.run, rounds.c.number, rounds.c.parent).where(database.where(rounds))
    )
    parents = {(row.run, row.number): row.parent for row in opened}
    columns = (candidates.c[name] for name in (*Slot._fields[:-1], "merge"))
    query = sa.select(*columns).where(database.where(candidates))
    return [
        Slot(
            run=c.run,
            round=c.round,
            slot=c.slot,
            snapshot=c.snapshot,
            outcome=c.outcome,
            gain=c.gain,
            made_from=(c.merge["source"], c.merge["onto"])
            if c.merge
            else (parents[c.run, c.round],),
        )
        for c in database.rows(query.order_by(*candidates.primary_key))
    ]


def _with_ancestors(everyone: list[Slot], start: list[Slot]) -> set[Slot]:
    """Return these candidates, and all that they were built on, which `show` explains them by."""
    by_snapshot = defaultdict[str | None, list[Slot]](list)
    for candidate in everyone:
        by_snapshot[candidate.snapshot].append(candidate)
    found, waiting = set(start), list(start)
    while waiting:
        for snapshot in waiting.pop().made_from:
            new = [other for other in by_snapshot.pop(snapshot, []) if other not in found]
            found.update(new)
            waiting += new
    return found
