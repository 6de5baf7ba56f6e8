"""The archive seam: which valid snapshots are kept, and which one a round starts from."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol

from sgpo.store.records import ArchiveState, Entry, Round


class Parent(NamedTuple):
    """The snapshot that a round's edits start from."""

    snapshot: str
    source: Literal["incumbent", "archive"]
    island: int | None = None


class Archive(Protocol):
    """A policy for keeping snapshots as parents.

    It holds no state, and spends nothing: each method returns a new `ArchiveState`. Its random
    choices follow from the run's seed, so the same arguments give the same result.
    """

    def choose_parent(self, state: ArchiveState, incumbent: str, number: int) -> Parent:
        """Return the parent of round `number`: the incumbent, or a snapshot in `state`."""

    def retain(self, state: ArchiveState, round_: Round, entries: Sequence[Entry]) -> ArchiveState:
        """Return the archive after a round. `entries` are its valid candidates, admitted or not."""

    def fits(self, state: ArchiveState) -> bool:
        """Return whether a stored archive was built by this policy, with its present settings."""

    def reusable(self, state: ArchiveState) -> list[Entry]:
        """Return the entries that `rebuild` can use, from an archive of any policy."""

    def rebuild(self, entries: Sequence[Entry], incumbent: Callable[[], Entry]) -> ArchiveState:
        """Return an archive that `fits`, filled from `entries`.

        Args:
            entries: What `reusable` returned, with scores that are up to date.
            incumbent: Returns the incumbent's entry, for a policy that cannot start empty.
        """
