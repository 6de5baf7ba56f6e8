"""What all the flows share: steps as tasks, final artifacts, and how a flow is called."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from prefect import tags, task
from prefect.cache_policies import NO_CACHE
from prefect.exceptions import Abort, CancelledRun

from sgpo.common.logs import get_logger
from sgpo.errors import Cancelled, Outage, SgpoError
from sgpo.project import Project
from sgpo.store.records import Run
from sgpo.store.studies import Study
from sgpo_flows.client import TAG, ServerDown, prefect_client, server_errors_as_ours
from sgpo_flows.monitor import Publish
from sgpo_flows.server import Server

log = get_logger("sgpo.flows")


def as_task(name: str, title: str, work: Callable[[], None]) -> None:
    """Run one step as a Prefect task. The store is the only state, so Prefect keeps no result."""

    @task(
        name=name,
        task_run_name=title.replace("{", "{{").replace("}", "}}"),
        cache_policy=NO_CACHE,
        persist_result=False,
    )
    def step() -> None:
        work()

    step()


@contextmanager
def publish_at_end(project: Project, publish: Publish) -> Iterator[None]:
    """Publish the artifacts after the block, however it ends. Failing to do so is no error."""
    try:
        with project.no_retries_after_error():
            yield
    finally:
        try:
            with suppress(ServerDown), prefect_client() as client:
                publish(client)
        except SgpoError as error:
            log.info(f"The artifacts are out of date. {error}")


@contextmanager
def flow_errors_as_ours() -> Iterator[None]:
    """Turn the errors that calling a flow can raise into sgpo's own."""
    try:
        with server_errors_as_ours():
            yield
    except (CancelledRun, Abort):
        raise Cancelled("The run was cancelled in Prefect.") from None


def call_flow(
    flow: Callable[[str, str], object],
    project: Project,
    kind: type[Run | Study],
    name: str,
    server: Server,
) -> None:
    """Call the flow of the run or study `name`, and have it report to `server`.

    Prefect stores parameters unencrypted, so a flow gets only the config's path and the name.
    """
    try:
        with server.connect(project.config), flow_errors_as_ours(), tags(TAG, project.name):
            flow(str(project.config.file), name)
    except Outage as outage:
        record: Run | Study = project.database.one(kind, id=name)
        if record.status != "finished":
            raise
        log.warning(f"It has finished, but Prefect could not be told. {outage}")
