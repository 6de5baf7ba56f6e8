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
from sgpo.sandbox.job import Job, Sandbox, Traits
from sgpo.sandbox.local import LocalSandbox, scrubbed_environment
from sgpo.sandbox.pool import Pool
from sgpo.sandbox.recipes import ImageRecipe

IDLE_SECONDS = 60  # a host that was killed cannot say that it has finished
KEPT_TREES = 16
_caches: dict[str, "WorkerCache"] = {}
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
    def cache_key(self) -> str:
        """The name under which a worker keeps what it has opened for this spec."""
        return f"{self.lease} {self.purpose}"


@cache
def own_version() -> str:
    """Return a digest of the code that the host and its workers must share."""
    return digest([file.read_text() for file in sorted(Path(__file__).parents[1].rglob("*.py"))])


class WorkerCache:
    """One open sandbox on a worker, with its idle guests and its recent trees."""

    def __init__(self, spec: SandboxSpec) -> None:
        if spec.version != own_version():
            raise InputError("It has another version of sgpo. Install the same one everywhere.")
        self._name = spec.cache_key
        self._sandbox, self.traits = _open_sandbox(spec)
        self._trees: dict[str, Tree] = {}
        self._idle: list[Pool] = []
        self._users, self._timer = 0, threading.Timer(0, self.close)

    def tree(self, name: str) -> Tree | None:
        """Return the tree with this digest, if it is kept."""
        return self._trees.get(name)

    def keep(self, name: str, tree: Tree) -> None:
        """Keep a tree under its digest, in place of the oldest one if need be."""
        self._trees = dict([*self._trees.items(), (name, tree)][-KEPT_TREES:])

    @contextmanager
    def pool(self, job: Job) -> Iterator[Pool]:
        """Lend a pool to one job, so that closing the pool ends that job alone."""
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
        """Change the count of users. With none, the cache closes after a while."""
        with _lock:
            self._timer.cancel()
            self._users += change
            if not self._users:
                wait = IDLE_SECONDS if self._name in _caches else 0
                self._timer = threading.Timer(wait, self.close)
                self._timer.daemon = True
                self._timer.start()

    def close(self) -> None:
        """Close the sandbox and its guests, now or once its last job has ended."""
        with _lock:
            if _caches.get(self._name) is self:
                del _caches[self._name]
            if self._users:
                return
            self._timer.cancel()
            idle, self._idle = self._idle, []
        for pool in idle:
            pool.close()
        self._sandbox.close()


@contextmanager
def cache_for(spec: SandboxSpec) -> Iterator[WorkerCache]:
    """Yield this worker's cache for a spec, which is opened on first use."""
    with _lock:
        worker_cache = _caches[spec.cache_key] = _caches.get(spec.cache_key) or WorkerCache(spec)
        worker_cache.use(+1)
    try:
        yield worker_cache
    finally:
        worker_cache.use(-1)


# Dask calls these two on a worker's event loop, which pulling an image must not hold up.
async def prepare(spec: SandboxSpec, dead_leases: list[str]) -> Traits:
    """Open the sandbox here, remove the dead leases' containers, and return its traits."""

    def work() -> Traits:
        with cache_for(spec) as worker_cache:
            if dead_leases and worker_cache.traits.kind == "docker":
                remove_containers(dead_leases)
            return worker_cache.traits

    return await asyncio.to_thread(work)


async def leave(name: str) -> None:
    """Close this worker's cache of that name."""
    if worker_cache := _caches.get(name):
        await asyncio.to_thread(worker_cache.close)


def _open_sandbox(spec: SandboxSpec) -> tuple[Sandbox, Traits]:
    for source in spec.mounts.values():
        if not source.exists():
            raise InputError(f"{source} does not exist there, and sandbox.mounts needs it.")
    if spec.config.kind == "local":
        local = LocalSandbox(scrubbed_environment())
        return local, local.traits
    docker = DockerSandbox(spec.config, spec.project, spec.recipe, spec.mounts, spec.lease)
    return docker, replace(docker.traits, identity=docker.contents)
