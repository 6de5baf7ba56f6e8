"""No archive: every round starts from the incumbent."""

from collections.abc import Callable, Sequence

from sgpo.search.archives import Archive, Parent
from sgpo.store.records import ArchiveState, Entry, Round


class NoArchive(Archive):
    """Keeps nothing."""

    def choose_parent(self, state: ArchiveState, incumbent: str, number: int) -> Parent:
        return Parent(incumbent, "incumbent")

    def retain(self, state: ArchiveState, round_: Round, entries: Sequence[Entry]) -> ArchiveState:
        return state

    def fits(self, state: ArchiveState) -> bool:
        return state.policy == "none"

    def reusable(self, state: ArchiveState) -> list[Entry]:
        return []

    def rebuild(self, entries: Sequence[Entry], incumbent: Callable[[], Entry]) -> ArchiveState:
        return ArchiveState(policy="none")
