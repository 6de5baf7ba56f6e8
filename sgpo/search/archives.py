"""The archive seam: which valid snapshots are kept as parents. It knows nothing of proposers."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Protocol

from sgpo.store.records import ArchiveState, Entry

CAPACITY = 10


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
        return state.but(slots=slots, seen=seen, offers=state.offers + 1)


class RandomSample:
    """Every valid snapshot has the same chance, whatever its score."""

    def offer(self, state: ArchiveState, entry: Entry, rng: Random) -> ArchiveState:
        slots = _sampled(state.slots, state.offers + 1, entry.snapshot, entry, rng)
        return state.but(slots=slots, offers=state.offers + 1)


ARCHIVES: dict[str, Archive] = {
    "category": BestOfNiche(lambda entry: {entry.category: entry.standing.score}),
    "domain": BestOfNiche(lambda entry: entry.standing.domains),
    "random": RandomSample(),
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
