"""The monthly caps, which lower a run's own to what the month has left."""

from sgpo.config import BudgetConfig
from sgpo.store.ledger import Ledger


def lowered_caps(caps: BudgetConfig, ledger: Ledger) -> dict[str, float]:
    """Return `tokens` and `usd`, each only if the month leaves less than the run's own cap."""
    if not (caps.monthly_tokens or caps.monthly_usd):
        return {}
    spent, lowered = ledger.others_this_month(), {}
    for name in ("tokens", "usd"):
        monthly, own = getattr(caps, f"monthly_{name}"), getattr(caps, name)
        if monthly and (own is None or monthly - getattr(spent, name) < own):
            lowered[name] = max(monthly - getattr(spent, name), 0)
    return lowered
