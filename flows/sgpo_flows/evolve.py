"""One run as a flow, with each step as a task."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from uuid import UUID

from prefect import flow, states
from prefect.client.schemas.objects import State
from prefect.runtime import flow_run

from sgpo.api import OpenRun
from sgpo.errors import Cancelled
from sgpo.project import Project
from sgpo.store.records import Run
from sgpo_flows.artifacts import RunArtifacts
from sgpo_flows.client import prefect_client, server_errors_as_ours
from sgpo_flows.crashes import mark_killed, recent_runs
from sgpo_flows.monitor import monitor
from sgpo_flows.retention import prune_flow_runs
from sgpo_flows.server import Server
from sgpo_flows.steps import as_task, call_flow, publish_at_end
from sgpo_flows.waiting import shown_as_waiting

# Prefect would try to store a parameter, so the open run reaches the flow this way.
_open_run: ContextVar[OpenRun] = ContextVar("open_run")


def run_as_flow(run: OpenRun, server: Server) -> None:
    """Take an open run to its verdict in the `sgpo` flow, and close it."""
    token = _open_run.set(run)
    try:
        call_flow(evolve, run.project, Run, run.id, server)
    finally:
        _open_run.reset(token)


@flow(name="sgpo", flow_run_name="{run}", persist_result=False)
def evolve(config: str, run: str) -> State[None] | None:
    """Takes a run to its verdict. `sgpo run` and `sgpo resume` start it."""
    opened = _open_run.get()
    with prefect_client() as client:
        prune_flow_runs(client, opened.project)
    try:
        with run_artifacts(opened.project, run) as artifacts:
            evolve_in_tasks(opened, artifacts)
    except Cancelled as cancelled:
        return states.Cancelled(message=str(cancelled))
    return None


def evolve_in_tasks(run: OpenRun, artifacts: RunArtifacts) -> None:
    """Run each step as a task of the current flow, and then close the run."""
    wait_seconds = run.project.config.outages.wait_seconds
    with run, server_errors_as_ours(), monitor(wait_seconds, artifacts.refresh, run.halt):
        run.evolve(as_task, shown_as_waiting)


@contextmanager
def run_artifacts(project: Project, run_id: str) -> Iterator[RunArtifacts]:
    """Yield the current flow's artifacts for a run, and publish them once more at the end.

    The caller must hold the project's run lock, since earlier flow runs are marked as killed.
    """
    with prefect_client() as client:
        mark_killed(client, recent_runs(project), living=UUID(flow_run.id))
    artifacts = RunArtifacts(project, run_id, UUID(flow_run.id))
    with publish_at_end(project, artifacts.publish):
        yield artifacts
