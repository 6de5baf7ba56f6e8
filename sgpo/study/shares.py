"""Divides one budget among a study's runs in equal shares, whichever starts first."""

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


def budget_left(project: Project, study: Study) -> dict[str, float]:
    """Return what is left under each of the study's caps, lowered to the month's."""
    spent = spent_apart(project.database, study.id)
    left = {cap: size - getattr(spent, cap) for cap, size in study.caps.items()}
    caps: BudgetConfig = condition_project(project, study, min(study.conditions)).config.budget
    left |= lowered_caps(caps.model_copy(update=left), Ledger(project.database, ""))
    return {cap: max(size, 0) for cap, size in left.items()}


def with_shares(project: Project, study: Study) -> Study:
    """Return the study with what is left of its budget divided among its runs."""
    study_runs = len(list(study.study_runs()))
    return study.replace(
        shares={cap: n / study_runs for cap, n in budget_left(project, study).items()}
    )


def with_renewed_shares(project: Project, study: Study) -> Study:
    """Return a study that goes on, with the shares of its remaining runs.

    The shares stay, or the runs would not compare. Only a share that no run has come near may
    shrink, to make room for more seeds.

    Raises:
        InputError: The budget does not cover the remaining runs' shares.
    """
    spent = {
        e: spent_apart(project.database, study.place(e), exactly=True) for e in study.study_runs()
    }
    if not (
        waiting := [study_run for study_run in spent if not is_done(project, study, study_run)]
    ):
        return study
    shares = dict(study.shares)
    for cap, left in budget_left(project, study).items():
        most = max(getattr(own, cap) for own in spent.values())
        begun = sum(getattr(spent[study_run], cap) for study_run in waiting)
        share = study.shares.get(cap, math.inf)
        if len(waiting) < len(spent) or cap not in shares:
            share = min(share, max(FAR_TIMES * most, (left + begun) / len(waiting)))
        if (owed := share * len(waiting) - begun) > left * (1 + 1e-9):
            raise InputError(
                f"The {len(waiting):,} runs that study {study.id} has yet to finish may take "
                f"{format_amount(cap, owed)}, and the budget leaves {format_amount(cap, left)}. "
                f"{how_to_raise(project, study, cap, owed)}"
            )
        shares[cap] = share
    return study.replace(shares=shares)


def require_room(project: Project, study: Study, study_run: StudyRun) -> None:
    """Raise `RunBlocked` if nights have left too little of the month for this run's share."""
    spent = spent_apart(project.database, study.place(study_run), exactly=True)
    for cap, left in budget_left(project, study).items():
        if (owed := study.shares.get(cap, 0) - getattr(spent, cap)) > left * (1 + 1e-9):
            raise RunBlocked(
                f"The study's next run may take {format_amount(cap, owed)}, and "
                f"{format_amount(cap, left)} are left. "
                f"{how_to_raise(project, study, cap, owed)} The same command goes on."
            )


def ran_out_of_budget(project: Project, study: Study) -> bool:
    """Return whether its share of a cap ended any of the study's runs."""
    places = (project.database.apart(study.place(study_run)) for study_run in study.study_runs())
    return any(run.stopped_by in study.caps for own in places for run in own.find(Run))


def is_done(project: Project, study: Study, study_run: StudyRun) -> bool:
    """Return whether the search of every phase has finished."""
    finished = project.database.apart(study.place(study_run)).find(Run, status="finished")
    return len(finished) == len(study.orders[study_run.order])


def format_amount(cap: str, size: float) -> str:
    """Return an amount for a message, such as `$1.50` or `2,000 tokens`."""
    return f"${size:,.2f}" if cap == "usd" else f"{math.ceil(size):,} {cap}"


def how_to_raise(project: Project, study: Study, cap: str, more: float) -> str:
    """Return a sentence that says how to raise a cap so that `more` is left under it."""
    spent = getattr(spent_apart(project.database, study.id), cap)
    if study.caps.get(cap, math.inf) >= spent + more:
        return f"Raise budget.monthly_{cap}, or wait for the next month (in UTC)."
    step = 10 ** (math.floor(math.log10(spent + more)) - 1)
    enough = math.ceil((spent + more) / step) * step
    return f"Give --tokens {enough:.0f}." if cap == "tokens" else f"Set budget.{cap} to {enough:g}."
