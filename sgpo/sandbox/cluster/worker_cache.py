"""What a worker keeps for one host between jobs: a sandbox, its guests, and recent trees."""

import asyncio
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from sgpo.common.seeds import digest
from sgpo.config import SandboxConfig
from sgpo.errors import InputError
from sgpo.harness.tree import Tree
from sgpo.sandbox.container import DockerSandbox, remove_containers
from sgpo.sandbox.images import ImageRecipe
from sgpo.sandbox.job import Job, Sandbox, Traits
from sgpo.sandbox.local import LocalSandbox, scrubbed_environment
from sgpo.sandbox.pool import Pool

IDLE_SECONDS = 60  # a host that was killed cannot say that it has finished
KEPT_TREES = 16
_sites: dict[str, "WorkerCache"] = {}
_lock = threading.RLock()


@dataclass(frozen=True)
class SandboxSpec:
    """All that a worker needs to open the sandbox."""

    config: SandboxConfig
    project: str
    recipe: ImageRecipe | None
    mounts: Mapping[str, Path]
    lease: str
    purpose: str  # jobs of different purposes never share a guest
    version: str

    @property
    def site(self) -> str:
        return f"{self.lease} {self.purpose}"


@cache
def own_version() -> str:
    """Of the code that the host and its workers must share."""
    return digest([file.read_text() for file in sorted(Path(__file__).parents[1].rglob("*.py"))])


class WorkerCache:
    def __init__(self, order: SandboxSpec) -> None:
        if order.version != own_version():
            raise InputError("It has another version of sgpo. Install the same one everywhere.")
        self._name = order.site
        self._sandbox, self.traits = _open_sandbox(order)
        self._trees: dict[str, Tree] = {}
        self._idle: list[Pool] = []
        self._users, self._timer = 0, threading.Timer(0, self.close)

    def tree(self, name: str) -> Tree | None:
        return self._trees.get(name)

    def keep(self, name: str, tree: Tree) -> None:
        self._trees = dict([*self._trees.items(), (name, tree)][-KEPT_TREES:])

    @contextmanager
    def pool(self, job: Job) -> Iterator[Pool]:
        """A pool of one job's own, so that closing it ends that job alone."""
        with _lock:
            self._idle.sort(key=lambda pool: pool.holds(job))
            pool = self._idle.pop() if self._idle else Pool(self._sandbox)
        try:
            yield pool
        finally:
            if not pool.closed:
                with _lock:
                    self._idle.append(pool)

    def use(self, change: int) -> None:
        with _lock:
            self._timer.cancel()
            self._users += change
            if not self._users:
                wait = IDLE_SECONDS if self._name in _sites else 0
                self._timer = threading.Timer(wait, self.close)
                self._timer.daemon = True
                self._timer.start()

    def close(self) -> None:
        """One that is in use closes when its last job ends."""
        with _lock:
            if _sites.get(self._name) is self:
                del _sites[self._name]
            if self._users:
                return
            self._timer.cancel()
            idle, self._idle = self._idle, []
        for pool in idle:
            pool.close()
        self._sandbox.close()


@contextmanager
def site_for(order: SandboxSpec) -> Iterator[WorkerCache]:
    with _lock:
        site = _sites[order.site] = _sites.get(order.site) or WorkerCache(order)
        site.use(+1)
    try:
        yield site
    finally:
        site.use(-1)


# Dask calls these two on a worker's event loop, which pulling an image must not hold up.
async def prepare(order: SandboxSpec, dead_leases: list[str]) -> Traits:
    def work() -> Traits:
        with site_for(order) as site:
            if dead_leases and site.traits.kind == "docker":
                remove_containers(dead_leases)
            return site.traits

    return await asyncio.to_thread(work)


async def leave(name: str) -> None:
    if site := _sites.get(name):
        await asyncio.to_thread(site.close)


def _open_sandbox(order: SandboxSpec) -> tuple[Sandbox, Traits]:
    for source in order.mounts.values():
        if not source.exists():
            raise InputError(f"{source} does not exist there, and sandbox.mounts needs it.")
    if order.config.kind == "local":
        local = LocalSandbox(scrubbed_environment())
        return local, local.traits
    docker = DockerSandbox(order.config, order.project, order.recipe, order.mounts, order.lease)
    return docker, replace(docker.traits, identity=docker.contents)
