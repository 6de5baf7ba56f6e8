"""Which page `sgpo report`'s arguments ask for."""

from sgpo.errors import InputError
from sgpo.project import Project
from sgpo.report.comparison import compare_study
from sgpo.report.pages import Page
from sgpo.report.pages.comparison import runs_page, study_page
from sgpo.report.pages.nights import nights_page
from sgpo.report.pages.run import run_page
from sgpo.report.study import summarise_study
from sgpo.store.history import all_runs, all_studies, find_run
from sgpo.store.studies import Study


def build_page(project: Project, names: list[str], nights: bool) -> Page:
    """Return the page of a run, a study, several runs or all the nights.

    Args:
        project: The open project.
        names: Runs, or one study. With none, the latest run is shown, or else the latest study.
        nights: Show every run, night by night.

    Raises:
        InputError: A name fits nothing, or the arguments do not go together.
    """
    database = project.database
    if nights:
        if names:
            raise InputError("--nights shows every run, and takes no RUN. Leave one of them out.")
        find_run(database, None)
        return nights_page(project, all_runs(database)[::-1])
    if study := _study(project, names):
        comparison = compare_study(project, study)
        return study_page(study, summarise_study(project, study, comparison), comparison)
    runs = list({run.id: run for run in (find_run(database, n) for n in names or [""])}.values())
    return runs_page(project, runs) if len(runs) > 1 else run_page(project, runs[0])


def _study(project: Project, names: list[str]) -> Study | None:
    """Return the study with this id or name; with no names, the latest if there is no run."""
    studies = all_studies(project.database)
    if not names:
        return studies[0] if studies and not all_runs(project.database, limit=1) else None
    named = [study for study in studies if {study.id, study.name}.intersection(names)]
    if named and len(names) > 1:
        raise InputError(f"{named[0].id} is a study, and a comparison itself. Name it alone.")
    return named[0] if named else None
