"""One budget for a whole study. Every entrant gets the same share, whoever starts first."""

import math

from sgpo.config import BudgetConfig
from sgpo.errors import InputError
from sgpo.models.monthly import lowered_caps
from sgpo.project import Project
from sgpo.store.ledger import Ledger, spent_apart
from sgpo.store.records import Run
from sgpo.store.studies import Entrant, Study
from sgpo.study.settings import condition_project


def funds_left(project: Project, study: Study) -> dict[str, float]:
    """Under the study's caps and the month's."""
    spent = spent_apart(project.database, study.id)
    left = {cap: size - getattr(spent, cap) for cap, size in study.caps.items()}
    caps: BudgetConfig = condition_project(project, study, min(study.conditions)).config.budget
    left |= lowered_caps(caps.model_copy(update=left), Ledger(project.database, ""))
    return {cap: max(size, 0) for cap, size in left.items()}


def with_shares(project: Project, study: Study) -> Study:
    entrants = len(list(study.entrants()))
    return study.but(shares={cap: n / entrants for cap, n in funds_left(project, study).items()})


def check_funds(project: Project, study: Study) -> None:
    """For a study that goes on. Its shares stay, or its runs would not compare."""
    waiting = [entrant for entrant in study.entrants() if not is_done(project, study, entrant)]
    spent = [spent_apart(project.database, study.place(e), exactly=True) for e in waiting]
    for cap, left in funds_left(project, study).items():
        if cap not in study.shares and waiting:
            raise InputError(f"Study {study.id} began with no cap on {cap}. Start it --fresh.")
        owed = sum(study.shares[cap] - getattr(own, cap) for own in spent)
        if owed > left * (1 + 1e-9):
            raise InputError(
                f"The {len(waiting):,} runs that study {study.id} has yet to finish may take "
                f"{amount(cap, owed)}, and the budget leaves {amount(cap, left)}. "
                f"{how_to_raise(project, study, cap, owed)}"
            )


def is_done(project: Project, study: Study, entrant: Entrant) -> bool:
    finished = project.database.apart(study.place(entrant)).find(Run, status="finished")
    return len(finished) == len(study.orders[entrant.order])


def amount(cap: str, size: float) -> str:
    return f"${size:,.2f}" if cap == "usd" else f"{math.ceil(size):,} {cap}"


def how_to_raise(project: Project, study: Study, cap: str, more: float) -> str:
    """So that this much is left."""
    spent = getattr(spent_apart(project.database, study.id), cap)
    if study.caps.get(cap, math.inf) >= spent + more:
        return f"Raise budget.monthly_{cap}, or wait for the next month (in UTC)."
    step = 10 ** (math.floor(math.log10(spent + more)) - 1)
    enough = math.ceil((spent + more) / step) * step
    return f"Give --tokens {enough:.0f}." if cap == "tokens" else f"Set budget.{cap} to {enough:g}."
