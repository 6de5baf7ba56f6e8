"""Running a run or a study that has begun, under Prefect or directly."""

from sgpo.common.logs import get_logger
from sgpo.project import Project
from sgpo.search.lifecycle import searching, tracked
from sgpo.search.loop import directly, evolve
from sgpo.store.records import Run
from sgpo.store.studies import Study
from sgpo.study.runner import StudyRunner

log = get_logger(__name__)


def launch(project: Project, run_id: str, prefect: bool) -> None:
    if project.database.one(Run, id=run_id).status == "finished":
        log.info(f"Run {run_id} has finished already")
    elif prefect:
        with tracked(project, run_id):  # Prefect takes seconds to start, and may fail to
            from sgpo_flows.evolve import run_as_flow  # noqa: PLC0415 - slow to import

            run_as_flow(project, run_id)
    else:
        with searching(project.config, run_id) as search:
            evolve(search, directly)


def launch_study(project: Project, study_id: str, prefect: bool) -> None:
    if project.database.one(Study, id=study_id).status == "finished":
        return
    if prefect:
        with tracked(project, study_id, Study):
            from sgpo_flows.study import study_as_flow  # noqa: PLC0415 - slow to import

            study_as_flow(project, study_id)
    else:
        with (conductor := StudyRunner(project, study_id)).at_work():
            conductor.conduct(directly)
