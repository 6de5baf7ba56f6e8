"""One budget for a whole study. Every entrant gets the same share, whoever starts first."""

import math

from sgpo.config import BudgetConfig
from sgpo.errors import InputError, RunBlocked
from sgpo.models.monthly import lowered_caps
from sgpo.project import Project
from sgpo.store.ledger import Ledger, spent_apart
from sgpo.store.records import Run
from sgpo.store.studies import Study, StudyRun
from sgpo.study.settings import condition_project

FAR_TIMES = 3  # a share of this many times the costliest run has held none back


def funds_left(project: Project, study: Study) -> dict[str, float]:
    """Under the study's caps and the month's."""
    spent = spent_apart(project.database, study.id)
    left = {cap: size - getattr(spent, cap) for cap, size in study.caps.items()}
    caps: BudgetConfig = condition_project(project, study, min(study.conditions)).config.budget
    left |= lowered_caps(caps.model_copy(update=left), Ledger(project.database, ""))
    return {cap: max(size, 0) for cap, size in left.items()}


def with_shares(project: Project, study: Study) -> Study:
    entrants = len(list(study.study_runs()))
    return study.replace(
        shares={cap: n / entrants for cap, n in funds_left(project, study).items()}
    )


def funded_again(project: Project, study: Study) -> Study:
    """For a study that goes on. Its shares stay, or its runs would not compare.

    Only one that no run has come near may shrink, to make room for more seeds.
    """
    spent = {
        e: spent_apart(project.database, study.place(e), exactly=True) for e in study.study_runs()
    }
    if not (waiting := [entrant for entrant in spent if not is_done(project, study, entrant)]):
        return study
    shares = dict(study.shares)
    for cap, left in funds_left(project, study).items():
        most = max(getattr(own, cap) for own in spent.values())
        begun = sum(getattr(spent[entrant], cap) for entrant in waiting)
        share = study.shares.get(cap, math.inf)
        if len(waiting) < len(spent) or cap not in shares:
            share = min(share, max(FAR_TIMES * most, (left + begun) / len(waiting)))
        if (owed := share * len(waiting) - begun) > left * (1 + 1e-9):
            raise InputError(
                f"The {len(waiting):,} runs that study {study.id} has yet to finish may take "
                f"{amount(cap, owed)}, and the budget leaves {amount(cap, left)}. "
                f"{how_to_raise(project, study, cap, owed)}"
            )
        shares[cap] = share
    return study.replace(shares=shares)


def require_room(project: Project, study: Study, entrant: StudyRun) -> None:
    """Nights may have used up the month since the shares were fixed."""
    spent = spent_apart(project.database, study.place(entrant), exactly=True)
    for cap, left in funds_left(project, study).items():
        if (owed := study.shares.get(cap, 0) - getattr(spent, cap)) > left * (1 + 1e-9):
            raise RunBlocked(
                f"The study's next run may take {amount(cap, owed)}, and {amount(cap, left)} "
                f"are left. {how_to_raise(project, study, cap, owed)} The same command goes on."
            )


def was_starved(project: Project, study: Study) -> bool:
    places = (project.database.apart(study.place(entrant)) for entrant in study.study_runs())
    return any(run.stopped_by in study.caps for own in places for run in own.find(Run))


def is_done(project: Project, study: Study, entrant: StudyRun) -> bool:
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
