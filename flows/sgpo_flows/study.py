"""A study as a flow. Each of its runs is a task, since their steps would be tens of thousands."""

from functools import partial
from pathlib import Path
from uuid import UUID

from prefect import flow
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import State
from prefect.runtime import flow_run
from prefect.states import Cancelled as CancelledState

from sgpo.config import load_config
from sgpo.errors import Cancelled
from sgpo.project import Project
from sgpo.report import markdown
from sgpo.report.charts.comparison import curves_chart
from sgpo.report.comparison import compare_study
from sgpo.report.progress import study_progress
from sgpo.report.study import summarise_study
from sgpo.store.studies import Study
from sgpo.study.runner import StudyRunner
from sgpo_flows.artifacts import Board
from sgpo_flows.contact import prefect_client
from sgpo_flows.crashes import mark_killed
from sgpo_flows.evolve import as_task, call_flow, shown_at_the_end
from sgpo_flows.watch import watched


@flow(name="sgpo study", flow_run_name="{study}", persist_result=False)
def compare(config: str, study: str) -> State[None] | None:
    with prefect_client() as client:
        mark_killed(client, [study], living=UUID(flow_run.id))
    try:
        with Project(load_config(Path(config))) as project:
            conductor, board = StudyRunner(project, study), Board(project, UUID(flow_run.id))
            refresh = partial(_show_progress, project, conductor, board)
            with (
                shown_at_the_end(project, partial(_show_all, project, conductor, board)),
                conductor.at_work(),
                watched(project.config, refresh, conductor.halt),
            ):
                conductor.conduct(as_task)
    except Cancelled as cancelled:
        return CancelledState(message=str(cancelled))
    return None


def study_as_flow(project: Project, study: str) -> None:
    call_flow(project, compare, Study, study)


def _show_progress(
    project: Project, conductor: StudyRunner, board: Board, client: SyncPrefectClient
) -> None:
    progress = study_progress(project.database, conductor.study())
    board.show_progress(client, "study-progress", progress)


def _show_all(
    project: Project, conductor: StudyRunner, board: Board, client: SyncPrefectClient
) -> None:
    _show_progress(project, conductor, board, client)
    comparison = compare_study(project, study := conductor.study())
    summary = summarise_study(project, study, comparison)
    curves = curves_chart(comparison, study.simulated, by_tokens=False).png()
    board.show_image(client, "study-curves", curves, "Each condition, round by round")
    board.show(client, "study", "markdown", markdown.study(study, summary), "The study's summary")
