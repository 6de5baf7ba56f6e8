"""Opens the sandboxes in which jobs run, and removes the containers that killed runs left."""

from contextlib import ExitStack
from functools import partial

from sgpo.common.logs import get_logger
from sgpo.common.text import count
from sgpo.config import Config
from sgpo.errors import InputError
from sgpo.project import Project
from sgpo.sandbox.container import remove_containers
from sgpo.sandbox.factory import open_sandbox
from sgpo.sandbox.job import JobRunner
from sgpo.sandbox.local import LocalSandbox, trusted_environment
from sgpo.sandbox.pool import Pool
from sgpo.sandbox.recipes import ImageRecipe, recipe_for
from sgpo.store.history import has_proposer_written_code

log = get_logger(__name__)


def open_sandboxes(project: Project, closing: ExitStack) -> tuple[JobRunner, JobRunner]:
    """Return one job runner for the harness and the proposer, and one for the scorer.

    `closing` closes both.

    Raises:
        InputError: The configured sandbox or cluster cannot be used.
    """
    config, lease = project.config, closing.enter_context(project.lock.lease())
    closing.push(partial(_sweep_if_cut_short, config, lease))
    # Hidden tests never enter a guest that runs the harness. Other scorers are trusted.
    kinds = ("harness", "tests") if config.scorer.kind == "tests" else ("harness",)
    pools: list[JobRunner]
    if config.cluster.address:
        pools = [_open_cluster(project, lease, kind, closing) for kind in kinds]
    else:
        name, written = project.database.project, has_proposer_written_code(project.database)
        sandbox = open_sandbox(config, name, _recipe(project), lease, written)
        closing.callback(sandbox.close)
        pools = [closing.enter_context(Pool(sandbox)) for _ in kinds]
    sweep_leftovers(project)
    if len(pools) == 1:
        pools.append(closing.enter_context(Pool(LocalSandbox(trusted_environment()))))
    return pools[0], pools[1]


def sweep_leftovers(project: Project) -> int:
    """Remove the containers of this project's killed processes, and return their number."""
    if not (dead := project.lock.dead_leases()):
        return 0
    removed = remove_containers(dead) if _uses_engine(project.config) else 0
    if removed is not None:  # None if no engine answered, and then they are tried again later
        project.lock.forget(dead)
    if removed:
        log.info(f"Removed {count(removed, 'container')} that an earlier run had left")
    return removed or 0


def _sweep_if_cut_short(config: Config, lease: str, error: object, *_: object) -> None:
    """Remove this lease's containers after an error, which may have left one unowned."""
    if error and _uses_engine(config):
        remove_containers([lease])


def _uses_engine(config: Config) -> bool:
    return config.sandbox.kind != "local" and not config.cluster.address


def _open_cluster(project: Project, lease: str, kind: str, closing: ExitStack) -> JobRunner:
    try:
        from sgpo.sandbox.cluster.host import Cluster  # noqa: PLC0415 - an optional dependency
        from sgpo.sandbox.cluster.worker_cache import SandboxSpec, own_version  # noqa: PLC0415
    except ImportError as error:
        raise InputError(f"cluster.address needs Dask ({error}). Install sgpo[dask].") from None
    config, name = project.config, project.database.project
    spec = SandboxSpec(
        config.sandbox, name, _recipe(project), config.mounts, lease, kind, own_version()
    )
    dead, wait = project.lock.dead_leases(), config.outages.wait_seconds
    return closing.enter_context(Cluster(str(config.cluster.address), spec, dead, wait))


def _recipe(project: Project) -> ImageRecipe | None:
    """Return what the image is built from: the user's files, less those that a run may edit."""
    config = project.config
    if not (config.sandbox.dockerfile or config.sandbox.requirements):
        return None
    harness = project.own_harness
    return recipe_for(config, harness.tree, harness.editable_paths, project.capture)
