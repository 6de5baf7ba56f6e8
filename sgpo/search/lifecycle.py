"""A run's life once it has begun: one at a time, and marked by however it ends."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from structlog.contextvars import bound_contextvars

from sgpo.common.logs import json_file_handler, logging_to
from sgpo.common.text import redact
from sgpo.errors import Cancelled, Halted, Outage, RunBlocked, full_disk_as_outage
from sgpo.evaluation.resources import open_resources
from sgpo.project import Project
from sgpo.search.context import Search
from sgpo.store.history import as_interrupted
from sgpo.store.records import Run, Status
from sgpo.store.studies import Study


@contextmanager
def at_work(project: Project, run_id: str, log_file: Path | None = None) -> Iterator[Search]:
    with (
        bound_contextvars(run=run_id),
        tracked(project, run_id),
        logging_to(json_file_handler(log_file)) if log_file else nullcontext(),
        open_resources(project, run_id) as resources,
    ):
        yield Search(project, resources, run_id)


@contextmanager
def tracked(project: Project, name: str, kind: type[Run | Study] = Run) -> Iterator[None]:
    """Keeps a status true to how the work ended."""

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
            if isinstance(error, Cancelled | Halted) or not isinstance(error, Exception):
                project.database.patience.end()
                mark("interrupted")
            else:
                mark("paused" if isinstance(error, Outage) else "failed", str(error))
        raise


@contextmanager
def run_lock(project: Project) -> Iterator[None]:
    with project.lock.as_runner() as alone:
        running = project.database.find(Run, status="running")
        if not alone:
            name = f"Run {running[0].id}" if running else "Another sgpo command"
            raise RunBlocked(f"{name} is at work on this harness. Wait for it, or stop it.")
        project.database.save(*map(as_interrupted, running))
        yield
