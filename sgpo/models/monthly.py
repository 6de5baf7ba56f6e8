"""The monthly caps, which lower a run's own to what the month has left."""

import math

from sgpo.config import BudgetConfig
from sgpo.store.months import Amount, Room
from sgpo.store.records import Spent


def monthly_caps(caps: BudgetConfig) -> Amount:
    """Return the caps on a month."""
    return Amount(caps.monthly_tokens or math.inf, caps.monthly_usd or math.inf)


def lowered_caps(caps: BudgetConfig, room: Room, spent: Spent) -> dict[str, float]:
    """Return `tokens` and `usd`, each only if the month leaves less than an account's own cap.

    `spent` is what the account has spent, in any month.
    """
    lowered = {}
    for name, left in room.at_most._asdict().items():
        own, most = getattr(caps, name), max(getattr(spent, name) + left, 0)
        if most < (math.inf if own is None else own):
            lowered[name] = most
    return lowered
