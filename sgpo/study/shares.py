"""Divides one budget among a study's runs in equal shares, whichever starts first."""

import math

from sgpo.errors import InputError
from sgpo.models.monthly import lowered_caps, monthly_caps
from sgpo.project import Project
from sgpo.store.ledger import spent_apart
from sgpo.store.months import Amount, Month
from sgpo.store.records import Run, Spent
from sgpo.store.studies import Study, StudyRun
from sgpo.study.settings import condition_project

FAR_TIMES = 3  # a share of this many times the costliest run has held none back
HELD_TIMES = 1.5  # its estimate: what a study keeps from the nights, unless its shares are less


def own_budget_left(project: Project, study: Study) -> dict[str, float]:
    """Return what is left under each of the study's own caps."""
    spent = spent_apart(project.database, study.id)
    return {cap: max(size - getattr(spent, cap), 0) for cap, size in study.caps.items()}


def month_left(project: Project, study: Study) -> dict[str, float]:
    """Return what the month leaves, under each cap where that is less than the study has."""
    own = condition_project(project, study, min(study.conditions))
    caps = own.config.budget.model_copy(update=own_budget_left(project, study))
    return lowered_caps(caps, Month(own.database, "").room(monthly_caps(caps)), Spent())


def budget_left(project: Project, study: Study) -> dict[str, float]:
    """Return what is left under each of the study's caps, lowered to the month's."""
    return own_budget_left(project, study) | month_left(project, study)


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


def hold_month(project: Project, study: Study) -> None:
    """Keep what the study has yet to spend, on its scoring too, from all that share the month."""
    assert study.forecast
    own, forecast = condition_project(project, study, min(study.conditions)), study.forecast
    spent, wanted = spent_apart(project.database, study.id), []
    to_come = 1 - sum(is_done(project, study, r) for r in study.study_runs()) / (forecast.runs + 1)
    left = budget_left(project, study)
    for cap in Amount._fields:
        expected = HELD_TIMES * (getattr(forecast, cap) or 0)
        rest = max(expected - getattr(spent, cap), expected * to_come)
        wanted.append(min(rest, left.get(cap, math.inf)))
    Month(own.database, "").hold(Amount(*wanted), monthly_caps(own.config.budget))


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
