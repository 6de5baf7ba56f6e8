"""Opens a stored run, lets only one work at a time, and records how it ends."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from structlog.contextvars import bound_contextvars

from sgpo.common.logs import json_file_handler, logging_to
from sgpo.common.text import redact
from sgpo.errors import Cancelled, Halted, Outage, RunBlocked, full_disk_as_outage
from sgpo.project import Project
from sgpo.search.services import OpenServices, Services, open_services
from sgpo.store.history import as_interrupted
from sgpo.store.months import release_hold
from sgpo.store.records import Run, Status
from sgpo.store.studies import Study


@contextmanager
def open_run(
    project: Project,
    run_id: str,
    log_file: Path | None = None,
    opener: OpenServices = open_services,
) -> Iterator[Services]:
    """Mark a stored run as running, and yield the services that `evolve` needs for it.

    Args:
        project: It must have the run's own settings.
        run_id: The run, which pays for all that the services spend.
        log_file: Where to write the log as JSON lines too.
        opener: Starts the services.
    """
    with (
        bound_contextvars(run=run_id),
        track_status(project, run_id),
        logging_to(json_file_handler(log_file)) if log_file else nullcontext(),
        opener(project, run_id) as services,
    ):
        services.warm_up()
        yield services


@contextmanager
def track_status(project: Project, name: str, kind: type[Run | Study] = Run) -> Iterator[None]:
    """Mark a run or a study as running, and as interrupted, paused or failed if the block raises.

    One that has finished stays so.
    """

    def mark(status: Status, error: str | None = None) -> None:
        record: Run | Study = project.database.one(kind, id=name)
        if record.status != "finished":
            project.database.save(record.replace(status=status, error=error and redact(error)))

    mark("running")
    try:
        with full_disk_as_outage():
            yield
    except BaseException as error:
        with suppress(Outage):  # it then counts as killed, and resumes just as well
            if (status := status_after(error)) == "interrupted":
                project.database.outage_retry.end()
            mark(status, None if status == "interrupted" else str(error))
        raise
    finally:
        if project.config.budget.has_monthly_cap:
            with suppress(Outage):  # the next command then does it
                release_hold(project.database, name)


def status_after(error: BaseException) -> Status:
    """Return the status of a run that this error ended."""
    if isinstance(error, Cancelled | Halted) or not isinstance(error, Exception):
        return "interrupted"
    return "paused" if isinstance(error, Outage) else "failed"


@contextmanager
def run_lock(project: Project) -> Iterator[None]:
    """Hold the project's run lock, and mark the runs of killed processes as interrupted.

    Raises:
        RunBlocked: Another process holds the lock.
    """
    with project.lock.as_runner() as alone:
        running = project.database.find(Run, status="running")
        if not alone:
            name = f"Run {running[0].id}" if running else "Another sgpo command"
            raise RunBlocked(f"{name} is at work on this harness. Wait for it, or stop it.")
        project.database.save(*map(as_interrupted, running))
        yield
