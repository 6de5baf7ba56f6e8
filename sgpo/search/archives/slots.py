"""Archives of up to ten slots, whose entries take turns with the incumbent as the parent."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from sgpo.config.schedule import takes_archive_parent
from sgpo.search.archives import Archive, Parent
from sgpo.search.spec import SearchSpec
from sgpo.store.records import ArchiveState, Entry, Round

CAPACITY = 10


@dataclass(frozen=True)
class SlotArchive(Archive):
    """What these archives share. A subclass decides what becomes of one entry."""

    spec: SearchSpec
    policy: ClassVar[str]

    def choose_parent(self, state: ArchiveState, incumbent: str, number: int) -> Parent:
        if state.slots and takes_archive_parent(self.spec.levels, number):
            slot = self.spec.rng(number, "parent").choice(sorted(state.slots))
            return Parent(state.slots[slot].snapshot, "archive")
        return Parent(incumbent, "incumbent")

    def retain(self, state: ArchiveState, round_: Round, entries: Sequence[Entry]) -> ArchiveState:
        return self._offer_all(state, entries)

    def fits(self, state: ArchiveState) -> bool:
        return state.policy == self.policy

    def reusable(self, state: ArchiveState) -> list[Entry]:
        return list({entry.snapshot: entry for entry in state.slots.values()}.values())

    def rebuild(self, entries: Sequence[Entry], incumbent: Callable[[], Entry]) -> ArchiveState:
        return self._offer_all(ArchiveState(policy=self.policy), entries)

    def _offer_all(self, state: ArchiveState, entries: Sequence[Entry]) -> ArchiveState:
        for entry in entries:
            state = self._offer(state, entry.replace(island=None)).replace(offers=state.offers + 1)
        return state

    @abstractmethod
    def _offer(self, state: ArchiveState, entry: Entry) -> ArchiveState: ...


class BestOfNiche(SlotArchive):
    """A slot holds the best snapshot of one niche. A reservoir picks which niches have slots."""

    def _offer(self, state: ArchiveState, entry: Entry) -> ArchiveState:
        slots, seen = dict(state.slots), list(state.seen)
        rng = self.spec.rng("archive", state.offers)
        for niche, score in sorted(self._scores(entry).items()):
            if niche not in seen:
                seen.append(niche)
                slots = _reservoir_step(slots, len(seen), niche, entry, rng.randrange)
            elif niche in slots and score > self._scores(slots[niche])[niche]:
                slots[niche] = entry
        return state.replace(slots=slots, seen=seen)

    @abstractmethod
    def _scores(self, entry: Entry) -> dict[str, float]:
        """Return the entry's score in each niche that it belongs to."""


class CategoryArchive(BestOfNiche):
    """Keeps the best snapshot of each category of edit, as the paper does."""

    policy = "category"

    def _scores(self, entry: Entry) -> dict[str, float]:
        return {entry.category: entry.standing.score}


class DomainArchive(BestOfNiche):
    """Keeps the best snapshot on each task domain."""

    policy = "domain"

    def _scores(self, entry: Entry) -> dict[str, float]:
        return entry.standing.domains


class RandomArchive(SlotArchive):
    """Keeps a uniform sample of all valid snapshots, whatever their scores."""

    policy = "random"

    def _offer(self, state: ArchiveState, entry: Entry) -> ArchiveState:
        draw = self.spec.rng("archive", state.offers).randrange
        slots = _reservoir_step(state.slots, state.offers + 1, entry.snapshot, entry, draw)
        return state.replace(slots=slots)


def _reservoir_step(
    slots: dict[str, Entry], arrivals: int, name: str, entry: Entry, draw: Callable[[int], int]
) -> dict[str, Entry]:
    """Return the slots after one arrival, by reservoir sampling (Algorithm R in Vitter, 1985)."""
    if len(slots) < CAPACITY:
        return {**slots, name: entry}
    place = draw(arrivals)
    if place >= CAPACITY:
        return slots
    evicted = sorted(slots)[place]
    return {**{key: kept for key, kept in slots.items() if key != evicted}, name: entry}
