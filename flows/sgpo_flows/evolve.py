"""One run as a flow, with each step as a task."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import UUID

from prefect import flow, tags, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.exceptions import Abort, CancelledRun
from prefect.runtime import flow_run
from prefect.states import Cancelled as CancelledState

from sgpo.common.logs import get_logger
from sgpo.config import load_config
from sgpo.errors import Cancelled, Outage, SgpoError
from sgpo.project import Project
from sgpo.search import loop
from sgpo.search.lifecycle import searching
from sgpo.store.records import Run
from sgpo.store.studies import Study
from sgpo_flows.artifacts import Artifacts
from sgpo_flows.contact import (
    TAG,
    ServerAway,
    absence_as_outage,
    drop_unsent_events,
    prefect_client,
)
from sgpo_flows.crashes import mark_killed, recent_runs
from sgpo_flows.server import prefect_server
from sgpo_flows.watch import Refresh, watched

log = get_logger("sgpo.flows")


def as_task(name: str, title: str, work: Callable[[], None]) -> None:
    # The store is the only state, so Prefect neither caches nor keeps a result.
    @task(
        name=name,
        task_run_name=title.replace("{", "{{").replace("}", "}}"),
        cache_policy=NO_CACHE,
        persist_result=False,
    )
    def step() -> None:
        work()

    step()


@flow(name="sgpo", flow_run_name="{run}", persist_result=False)
def evolve(config: str, run: str) -> State[None] | None:
    """Takes a run to its verdict. Parameters are stored in clear, so they are a path and an id."""
    try:
        with Project(load_config(Path(config))) as project, shown(project, run) as artifacts:
            conduct(project, run, artifacts)
    except Cancelled as cancelled:
        return CancelledState(message=str(cancelled))
    return None


def conduct(project: Project, run: str, artifacts: Artifacts) -> None:
    """Inside a flow, and with the project's lock held."""
    with (
        searching(project.config, run) as search,
        watched(search.config, artifacts.refresh, search.resources.halt),
    ):
        loop.evolve(search, as_task)


@contextmanager
def shown(project: Project, run: str) -> Iterator[Artifacts]:
    with prefect_client() as client:
        mark_killed(client, recent_runs(project), living=UUID(flow_run.id))
    artifacts = Artifacts(project, run, UUID(flow_run.id))
    with shown_at_the_end(project, artifacts.show_all):
        yield artifacts


@contextmanager
def shown_at_the_end(project: Project, show: Refresh) -> Iterator[None]:
    """However the work ends, the artifacts say so."""
    try:
        yield
    except BaseException:
        project.database.patience.end()
        raise
    finally:
        try:
            with prefect_client() as client:
                show(client)
        except ServerAway:
            drop_unsent_events()
        except SgpoError as error:
            log.info(f"The artifacts are out of date. {error}")


@contextmanager
def prefects_errors_as_ours() -> Iterator[None]:
    """Around a call of the `evolve` flow."""
    try:
        with absence_as_outage():
            yield
    except (CancelledRun, Abort):
        raise Cancelled("The run was cancelled in Prefect.") from None


def run_as_flow(project: Project, run: str) -> None:
    call_flow(project, evolve, Run, run)


def call_flow(
    project: Project, work: Callable[[str, str], object], kind: type[Run | Study], name: str
) -> None:
    try:
        with prefect_server(project.config), prefects_errors_as_ours(), tags(TAG, project.name):
            work(str(project.config.file), name)
    except Outage as outage:
        record: Run | Study = project.database.one(kind, id=name)
        if record.status != "finished":
            raise
        log.warning(f"It has finished, but Prefect could not be told. {outage}")
