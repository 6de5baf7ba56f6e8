"""The permission schedule, and the kind of parent that each round takes."""

import math

from sgpo.common.seeds import rng_for
from sgpo.config import SearchConfig


def levels(search: SearchConfig) -> list[int]:
    """Return the permission level of every round."""
    stages = math.ceil(search.rounds / search.rounds_per_stage)
    cycle = [1, 2, 3] if search.schedule == "shuffle" else search.schedule
    order: list[int] = [cycle[stage % len(cycle)] for stage in range(stages)]
    if search.schedule == "shuffle":
        rng_for(search.seed, "schedule").shuffle(order)
    return [level for level in order for _ in range(search.rounds_per_stage)][: search.rounds]


def takes_archive_parent(levels: list[int], number: int) -> bool:
    """Return whether round `number` takes its parent from the archive.

    Each level's own rounds alternate, so that no level is tied to one kind of parent.
    """
    return levels[:number].count(levels[number - 1]) % 2 == 0
