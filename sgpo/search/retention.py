"""The run's archive: offering candidates to it, and rescoring it when its scores are stale."""

from collections.abc import Iterable

from sgpo.common.seeds import rng_for
from sgpo.search.archives import ARCHIVES, migrated, population
from sgpo.search.context import Search
from sgpo.store.records import ArchiveState, Candidate, Entry, Round


def current_archive(search: Search) -> ArchiveState:
    settings, state = search.config.search, search.run().archive
    policy = settings.archive if settings.includes("robust") else "none"
    entries = {
        (entry.snapshot, entry.island if policy == "islands" else None): entry
        for entry in state.slots.values()
        if policy != "none"
    }.values()
    regrouped = policy == "islands" and {e.island for e in entries} != {*range(settings.islands)}
    if (
        state.policy != policy
        or regrouped
        or any(e.standing.basis != search.basis for e in entries)
    ):
        rescored = [_rescored(search, entry) for entry in entries]
        state = _offered(search, ArchiveState(policy=policy), rescored)
        search.update(archive=(state := _founded(search, state) if policy == "islands" else state))
    return state


def retain(search: Search, opened: Round, candidates: Iterable[Candidate]) -> ArchiveState:
    """Every valid candidate is offered, admitted or not."""
    entries = [
        Entry(snapshot=c.snapshot, category=str(c.request.operation), standing=c.standing)
        for c in candidates
        if c.snapshot and c.standing
    ]
    born = [entry.replace(island=opened.island) for entry in entries]
    state, settings = _offered(search, search.run().archive, born), search.config.search
    due = opened.island is not None and not opened.number % (settings.islands * settings.migration)
    return migrated(state, settings.islands) if due else state


def _offered(search: Search, state: ArchiveState, entries: list[Entry]) -> ArchiveState:
    for entry in entries if state.policy in ARCHIVES else ():
        rng = rng_for(search.salt, "archive", state.offers)
        home = (
            state.offers if entry.island is None else entry.island
        ) % search.config.search.islands
        entry = entry.replace(island=home if state.policy == "islands" else None)
        state = ARCHIVES[state.policy].offer(state, entry, rng)
    return state


def _founded(search: Search, state: ArchiveState) -> ArchiveState:
    """An empty island starts from the incumbent, which has been measured already."""
    incumbent = search.run().incumbent
    standing = search.standing(search.validate(incumbent))
    founder = Entry(snapshot=incumbent, category="start", standing=standing)
    empty = (n for n in range(search.config.search.islands) if not population(state, n))
    return _offered(search, state, [founder.replace(island=island) for island in empty])


def _rescored(search: Search, entry: Entry) -> Entry:
    if entry.standing.basis == search.basis:
        return entry
    return entry.replace(
        standing=search.standing(search.validate(entry.snapshot, purpose="rescoring"))
    )
