"""A study as a flow. Each of its runs is one task, since all their steps would be too many."""

from contextvars import ContextVar
from functools import partial
from uuid import UUID

from prefect import flow, states
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import State
from prefect.runtime import flow_run

from sgpo.errors import Cancelled
from sgpo.project import Project
from sgpo.report import markdown
from sgpo.report.charts.comparison import curves_chart
from sgpo.report.comparison import compare_study
from sgpo.report.study import summarise_study
from sgpo.search.lifecycle import track_status
from sgpo.store.progress import study_progress
from sgpo.store.studies import Study
from sgpo.study.runner import StudyRunner
from sgpo_flows.artifacts import Publisher
from sgpo_flows.client import prefect_client
from sgpo_flows.crashes import mark_killed
from sgpo_flows.monitor import monitor
from sgpo_flows.server import Server
from sgpo_flows.steps import as_task, call_flow, publish_at_end
from sgpo_flows.waiting import shown_as_waiting

# Prefect would try to store a parameter, so the open study reaches the flow this way.
_open_study: ContextVar[tuple[Project, StudyRunner]] = ContextVar("open_study")


def study_as_flow(project: Project, study_id: str, runner: StudyRunner, server: Server) -> None:
    """Take a stored study to its end in the `sgpo study` flow."""
    token = _open_study.set((project, runner))
    try:
        with track_status(project, study_id, Study):  # the flow may never start
            call_flow(compare, project, Study, study_id, server)
    finally:
        _open_study.reset(token)


@flow(name="sgpo study", flow_run_name="{study}", persist_result=False)
def compare(config: str, study: str) -> State[None] | None:
    """Runs every condition on every seed, and compares them. `sgpo study` starts it."""
    project, runner = _open_study.get()
    with prefect_client() as client:
        mark_killed(client, [study], living=UUID(flow_run.id))
    artifacts = project, study, Publisher(project, UUID(flow_run.id))
    wait_seconds = project.config.outages.wait_seconds
    try:
        with (
            publish_at_end(project, partial(_publish_all, *artifacts)),
            runner.tracking(),
            monitor(wait_seconds, partial(_publish_progress, *artifacts), runner.halt),
        ):
            runner.run(as_task, shown_as_waiting)
    except Cancelled as cancelled:
        return states.Cancelled(message=str(cancelled))
    return None


def _publish_progress(
    project: Project, study_id: str, publisher: Publisher, client: SyncPrefectClient
) -> None:
    progress = study_progress(project.database, project.database.one(Study, id=study_id))
    publisher.progress(client, "study-progress", progress)


def _publish_all(
    project: Project, study_id: str, publisher: Publisher, client: SyncPrefectClient
) -> None:
    _publish_progress(project, study_id, publisher, client)
    study = project.database.one(Study, id=study_id)
    comparison = compare_study(project, study)
    summary = summarise_study(project, study, comparison)
    curves = curves_chart(comparison, study.simulated, by_tokens=False).png()
    publisher.image(client, "study-curves", curves, "Each condition, round by round")
    publisher.markdown(client, "study", markdown.study(study, summary), "The study's summary")
