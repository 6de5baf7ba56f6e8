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
    return runs_page(project, runs) if runs[1:] else run_page(project, runs[0])


def _study(project: Project, names: list[str]) -> Study | None:
    """By its id or its name; the latest, if there is nothing else to show."""
    studies = all_studies(project.database)
    if not names:
        return studies[0] if studies and not all_runs(project.database, limit=1) else None
    named = [study for study in studies if {study.id, study.name}.intersection(names)]
    if named and names[1:]:
        raise InputError(f"{named[0].id} is a study, and a comparison itself. Name it alone.")
    return named[0] if named else None
