"""The archive seam: which valid snapshots are kept as parents. It knows nothing of proposers."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Protocol

from sgpo.store.records import ArchiveState, Entry

CAPACITY = 10
ISLAND_CAPACITY = 3


class Archive(Protocol):
    def offer(self, state: ArchiveState, entry: Entry, rng: Random) -> ArchiveState: ...


@dataclass(frozen=True)
class BestOfNiche:
    """A slot holds one niche's best snapshot. A reservoir picks which niches have slots."""

    niches: Callable[[Entry], dict[str, float]]

    def offer(self, state: ArchiveState, entry: Entry, rng: Random) -> ArchiveState:
        slots, seen = dict(state.slots), list(state.seen)
        for niche, score in sorted(self.niches(entry).items()):
            if niche not in seen:
                seen.append(niche)
                slots = _sampled(slots, len(seen), niche, entry, rng)
            elif niche in slots and score > self.niches(slots[niche])[niche]:
                slots[niche] = entry
        return state.replace(slots=slots, seen=seen, offers=state.offers + 1)


class RandomSample:
    """Every valid snapshot has the same chance, whatever its score."""

    def offer(self, state: ArchiveState, entry: Entry, rng: Random) -> ArchiveState:
        slots = _sampled(state.slots, state.offers + 1, entry.snapshot, entry, rng)
        return state.replace(slots=slots, offers=state.offers + 1)


class Islands:
    """Separate populations. Each keeps the best few of those born on it, or brought to it."""

    def offer(self, state: ArchiveState, entry: Entry, rng: Random) -> ArchiveState:
        return _settled(state, entry).replace(offers=state.offers + 1)


def population(state: ArchiveState, island: int | None) -> list[Entry]:
    """The best first."""
    return [entry for _, entry in sorted(state.slots.items()) if entry.island == island]


def migrated(state: ArchiveState, islands: int) -> ArchiveState:
    """Each island's best also settles on the next, around a ring."""
    for island, best in [(n, population(state, n)[0]) for n in range(islands)]:
        state = _settled(state, best.replace(island=(island + 1) % islands))
    return state


def _settled(state: ArchiveState, entry: Entry) -> ArchiveState:
    members = {own.snapshot: own for own in (*population(state, entry.island), entry)}
    ranked = sorted(members.values(), key=lambda own: -own.standing.score)[:ISLAND_CAPACITY]
    name = f"island {(entry.island or 0) + 1}"
    return state.replace(
        slots=state.slots | {f"{name}, no. {n}": e for n, e in enumerate(ranked, 1)}
    )


ARCHIVES: dict[str, Archive] = {
    "category": BestOfNiche(lambda entry: {entry.category: entry.standing.score}),
    "domain": BestOfNiche(lambda entry: entry.standing.domains),
    "random": RandomSample(),
    "islands": Islands(),
}


def _sampled(
    slots: dict[str, Entry], arrivals: int, name: str, entry: Entry, rng: Random
) -> dict[str, Entry]:
    """One step of reservoir sampling."""
    if len(slots) < CAPACITY:
        return {**slots, name: entry}
    if (place := rng.randrange(arrivals)) >= CAPACITY:
        return slots
    evicted = sorted(slots)[place]
    return {**{key: kept for key, kept in slots.items() if key != evicted}, name: entry}
