"""A run's life: begun, conducted, and marked by however it ends."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from filelock import FileLock, Timeout
from structlog.contextvars import bound_contextvars

from sgpo.config import Config
from sgpo.errors import InputError, Outage
from sgpo.logs import get_logger
from sgpo.preflight import check_search
from sgpo.project import Project
from sgpo.replay.bench import open_bench
from sgpo.search.context import Search
from sgpo.search.loop import Perform, evolve
from sgpo.search.wear import wear_of, worn_warning
from sgpo.store.history import all_runs
from sgpo.store.records import Run, Status
from sgpo.text import redact

log = get_logger(__name__)
KEPT_SECTIONS = ("search", "checks", "release", "budget")


def begin(project: Project, fresh: bool) -> Run:
    config, now = project.config, datetime.now(UTC)
    baseline = project.snapshot_baseline()
    warnings = check_search(project)
    if worn := worn_warning(project, wear_of(project)):
        warnings.append(worn)
    run_id = f"{now.astimezone():%Y%m%d-%H%M}-{secrets.token_hex(2)}"
    start = {"lineage": run_id, "incumbent": baseline}
    if earlier := None if fresh else _predecessor(project, baseline):
        log.info(f"Continuing from run {earlier.id}; --fresh would start from your own version")
        start = earlier.model_dump(include={"lineage", "incumbent", "archive", "payoffs", "noise"})
    run = Run.model_validate({
        **start,
        "id": run_id,
        "started_at": now,
        "generation": earlier.generation + 1 if earlier else 0,
        "settings": {name: getattr(config, name).model_dump() for name in KEPT_SECTIONS},
        "simulated": config.models.simulated,
        "baseline": baseline,
        "characters": [project.harness(s).characters for s in (baseline, start["incumbent"])],
        "warnings": warnings,
    })  # fmt: skip
    project.database.save(run)
    for warning in warnings:
        log.warning(warning)
    return run


def conduct(config: Config, run_id: str, perform: Perform) -> None:
    """Takes a run from wherever it stands to its verdict."""
    with Project(config) as project:
        settings = project.database.one(Run, id=run_id).settings
    with (
        bound_contextvars(run=run_id),
        Project(config.overridden(**settings)) as project,
        open_bench(project, run_id) as bench,
    ):
        evolve(Search(project, bench, run_id), perform)


@contextmanager
def tracked(project: Project, run_id: str) -> Iterator[None]:
    """Keeps the run's status true to how it ended."""

    def mark(status: Status, error: str | None = None) -> None:
        run = project.database.one(Run, id=run_id)
        if run.status != "finished":
            project.database.save(run.but(status=status, error=error and redact(error)))

    mark("running")
    try:
        yield
    except Exception as error:
        mark("paused" if isinstance(error, Outage) else "failed", str(error))
        raise
    except BaseException:
        mark("interrupted")
        raise


@contextmanager
def sole_runner(project: Project) -> Iterator[None]:
    """The system drops the lock when its holder dies, so a killed run never blocks the next."""
    try:
        lock = FileLock(project.config.state_folder / f"{project.config.file.name}.lock").acquire(0)
    except Timeout:
        running = [run.id for run in all_runs(project.database) if run.status == "running"]
        name = f"Run {running[0]}" if running else "Another run"
        raise InputError(f"{name} is at work on this harness. Wait for it, or stop it.") from None
    with lock:
        yield


def _predecessor(project: Project, baseline: str) -> Run | None:
    """The last finished run, unless the user's own version has changed since."""
    finished = (run for run in all_runs(project.database) if run.status == "finished")
    return last if (last := next(finished, None)) and last.baseline == baseline else None
