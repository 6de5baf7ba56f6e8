"""The run's archive: offering candidates to it, and rescoring it when its scores are stale."""

from collections.abc import Iterable

from sgpo.search.archives import ARCHIVES
from sgpo.search.context import Search
from sgpo.seeds import rng_for
from sgpo.store.records import ArchiveState, Candidate, Entry


def current_archive(search: Search) -> ArchiveState:
    settings, state = search.config.search, search.run().archive
    policy = settings.archive if settings.includes("robust") else "none"
    entries = {entry.snapshot: entry for entry in state.slots.values() if policy != "none"}
    if state.policy != policy or any(e.standing.basis != search.basis for e in entries.values()):
        rescored = [_rescored(search, entry) for entry in entries.values()]
        state = _offered(search, ArchiveState(policy=policy), rescored)
        search.update(archive=state)
    return state


def retain(search: Search, candidates: Iterable[Candidate]) -> ArchiveState:
    """Every valid candidate is offered, admitted or not."""
    entries = [
        Entry(snapshot=c.snapshot, category=str(c.request.operation), standing=c.standing)
        for c in candidates
        if c.snapshot and c.standing
    ]
    return _offered(search, search.run().archive, entries)


def _offered(search: Search, state: ArchiveState, entries: list[Entry]) -> ArchiveState:
    for entry in entries if state.policy in ARCHIVES else ():
        rng = rng_for(search.salt, "archive", state.offers)
        state = ARCHIVES[state.policy].offer(state, entry, rng)
    return state


def _rescored(search: Search, entry: Entry) -> Entry:
    if entry.standing.basis == search.basis:
        return entry
    return entry.but(standing=search.standing(search.validate(entry.snapshot, purpose="rescoring")))
