"""Which snapshot a round starts from."""

from typing import Literal, NamedTuple

from sgpo.common.seeds import rng_for
from sgpo.config.schedule import takes_archive_parent
from sgpo.search.archives import population
from sgpo.search.context import Search
from sgpo.search.retention import current_archive


class Parent(NamedTuple):
    snapshot: str
    source: Literal["incumbent", "archive"]
    island: int | None = None


def choose_parent(search: Search, number: int) -> Parent:
    archive, incumbent = current_archive(search), search.run().incumbent
    rng = rng_for(search.salt, number, "parent")
    if archive.policy == "islands":
        # They take turns, and each breeds from its own members, the better ones more often.
        members = population(archive, island := (number - 1) % search.config.search.islands)
        drawn = rng.choices(members, [0.5**rank for rank in range(len(members))])[0].snapshot
        if number > 1 and drawn != incumbent:
            return Parent(drawn, "archive", island)
        return Parent(incumbent, "incumbent", island)
    if archive.slots and takes_archive_parent(search.levels, number):
        return Parent(archive.slots[rng.choice(sorted(archive.slots))].snapshot, "archive")
    return Parent(incumbent, "incumbent")
