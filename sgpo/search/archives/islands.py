"""The island model: separate populations that take turns, with migration around a ring."""

from collections.abc import Callable, Sequence

from sgpo.search.archives import Archive, Parent
from sgpo.search.spec import SearchSpec
from sgpo.store.records import ArchiveState, Entry, Round

ISLAND_CAPACITY = 3


class IslandArchive(Archive):
    """Each island keeps the best few snapshots that were made on it or migrated to it."""

    def __init__(self, spec: SearchSpec) -> None:
        self._spec, self._islands = spec, spec.config.search.islands

    def choose_parent(self, state: ArchiveState, incumbent: str, number: int) -> Parent:
        island = (number - 1) % self._islands
        members = population(state, island)
        weights = [0.5**rank for rank in range(len(members))]
        (drawn,) = self._spec.rng(number, "parent").choices(members, weights)
        if number > 1 and drawn.snapshot != incumbent:
            return Parent(drawn.snapshot, "archive", island)
        return Parent(incumbent, "incumbent", island)

    def retain(self, state: ArchiveState, round_: Round, entries: Sequence[Entry]) -> ArchiveState:
        state = self._offer_all(state, [entry.replace(island=round_.island) for entry in entries])
        if round_.number % (self._islands * self._spec.config.search.migration):
            return state
        for island, best in [(n, population(state, n)[0]) for n in range(self._islands)]:
            state = _with_member(state, best.replace(island=(island + 1) % self._islands))
        return state

    def fits(self, state: ArchiveState) -> bool:
        inhabited = {entry.island for entry in state.slots.values()}
        return state.policy == "islands" and inhabited == set(range(self._islands))

    def reusable(self, state: ArchiveState) -> list[Entry]:
        return list({(e.snapshot, e.island): e for e in state.slots.values()}.values())

    def rebuild(self, entries: Sequence[Entry], incumbent: Callable[[], Entry]) -> ArchiveState:
        state, founder = self._offer_all(ArchiveState(policy="islands"), entries), incumbent()
        empty = [island for island in range(self._islands) if not population(state, island)]
        return self._offer_all(state, [founder.replace(island=island) for island in empty])

    def _offer_all(self, state: ArchiveState, entries: Sequence[Entry]) -> ArchiveState:
        for entry in entries:  # those from another policy are dealt out in turn
            home = state.offers if entry.island is None else entry.island
            state = _with_member(state, entry.replace(island=home % self._islands))
            state = state.replace(offers=state.offers + 1)
        return state


def population(state: ArchiveState, island: int | None) -> list[Entry]:
    """Return an island's members, best first."""
    return [entry for _, entry in sorted(state.slots.items()) if entry.island == island]


def _with_member(state: ArchiveState, entry: Entry) -> ArchiveState:
    members = {own.snapshot: own for own in (*population(state, entry.island), entry)}
    ranked = sorted(members.values(), key=lambda own: -own.standing.score)[:ISLAND_CAPACITY]
    name = f"island {(entry.island or 0) + 1}"
    places = {f"{name}, no. {rank}": member for rank, member in enumerate(ranked, 1)}
    return state.replace(slots=state.slots | places)
