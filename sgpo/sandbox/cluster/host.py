"""The host's side: each job is a Dask task, and Dask decides where and when it runs."""

import contextlib
import hashlib
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from distributed import Client, Future

from sgpo.common.retry import OutageRetry
from sgpo.errors import Halted, InputError
from sgpo.harness.tree import Tree
from sgpo.sandbox.cluster.link import Link
from sgpo.sandbox.cluster.registry import WorkerRegistry
from sgpo.sandbox.cluster.worker import JobPayload, run_job
from sgpo.sandbox.cluster.worker_cache import KEPT_TREES, SandboxSpec
from sgpo.sandbox.job import Job, Result, SandboxDown
from sgpo.sandbox.relay import Relay, pack_tree, result_of

CONNECT_SECONDS = 10


class Cluster(contextlib.AbstractContextManager["Cluster"]):
    """A `JobRunner` whose guests run on Dask workers.

    Args:
        address: The scheduler's.
        spec: The sandbox that each worker opens.
        dead_leases: Those of killed processes, whose containers the workers remove.
        wait: The seconds for which a missing scheduler or missing workers are waited for.

    Raises:
        SandboxDown: No scheduler answers, or it has no workers.
        InputError: The address is malformed, or no worker can open the sandbox.
    """

    def __init__(
        self, address: str, spec: SandboxSpec, dead_leases: list[str], wait: float
    ) -> None:
        self._spec, self._retry = spec, OutageRetry(wait)
        self._links: set[Link] = set()
        self._digests: list[tuple[Tree, str]] = []
        self._closing, self._closed = threading.Lock(), False
        self._client = self._retry.call(lambda: _connect(address))
        self._workers = WorkerRegistry(self._client, spec)
        try:
            self.traits = self._retry.call(partial(self._workers.prepare, dead_leases))
        except BaseException:
            self.__exit__()
            raise

    def start_ahead(self, guests: int) -> None:
        """Do nothing, since it is not yet known which workers will get jobs."""

    def run(self, job: Job) -> Result:
        trees = {"files": job.files}
        if job.workspace is not None:
            trees["workspace"] = job.workspace
        with Link(self._client) as link, self._registered(link):
            task = self._submit(job, trees, link, workers := self._workers.fit())
            try:
                return self._follow(job, trees, link, partial(self._check_waiting, task, workers))
            except SandboxDown:
                if self._closed:
                    raise Halted from None
                raise
            finally:
                link.send("stop")
                task.release()

    def close(self) -> None:
        with self._closing:
            self._closed, links = True, list(self._links)
        self._retry.end()
        for link in links:
            link.wake()

    def __exit__(self, *_: object) -> None:
        self.close()
        deadline = time.monotonic() + CONNECT_SECONDS
        while self._links and time.monotonic() < deadline:  # each tells its worker to stop
            time.sleep(0.05)
        self._workers.dismiss()
        self._client.close()

    @contextlib.contextmanager
    def _registered(self, link: Link) -> Iterator[None]:
        with self._closing:
            if self._closed:
                raise Halted
            self._links.add(link)
        try:
            yield
        finally:
            with self._closing:
                self._links.discard(link)

    def _submit(
        self, job: Job, trees: dict[str, Tree], link: Link, workers: set[str]
    ) -> Future[None]:
        recipe = self._spec.recipe and self._spec.recipe._replace(context={})  # it may be large
        job_payload = JobPayload(
            replace(self._spec, recipe=recipe),
            self.traits.identity,
            replace(job, files={}, workspace=None, channels={}),
            {place: self._digest(tree) for place, tree in trees.items()},
            {name: dict(channel.variables) for name, channel in job.channels.items()},
            link.name,
        )
        key = f"sgpo-job-{link.name.removeprefix('queue-')}"
        # Were `workers` a mere preference, an idle one that is unfit would steal the job.
        return self._client.submit(run_job, job_payload, key=key, workers=workers or None)

    def _follow(
        self, job: Job, trees: dict[str, Tree], link: Link, check_waiting: Callable[[], None]
    ) -> Result:
        """Relay a job's frames until its worker sends the result."""
        begun = False
        with Relay(job.channels, link.send) as relay:
            for header, payload in link.frames():
                if self._closed:
                    raise Halted
                match header["kind"]:
                    case "ready" if begun:  # Dask has moved it, and its calls so far are spoilt
                        self._stop_worker(header["reply_to"])
                        raise SandboxDown("A Dask worker was lost in the middle of a job.")
                    case "ready":
                        begun = True
                        _begin(link, header["reply_to"], {p: trees[p] for p in header["lacking"]})
                    case "done":
                        return result_of(header, payload)
                    case "failed":
                        self._workers.rest(header["worker"])
                        raise SandboxDown(f"Dask worker {header['worker']}: {payload.decode()}")
                    case "ping" if not begun:
                        check_waiting()
                    case _:
                        relay.receive(header, payload)
        raise AssertionError("a link's frames never end")

    def _check_waiting(self, task: Future[None], allowed: set[str]) -> None:
        """Raise `SandboxDown` if a job that has not begun never will."""
        if task.status in ("error", "cancelled"):
            why = task.exception() if task.status == "error" else "it was cancelled"
            raise SandboxDown(f"Dask could not run a job: {why!r}")
        present = self._retry.call(self._workers.present)
        if allowed and allowed.isdisjoint(present):
            raise SandboxDown("Every Dask worker that was fit for a job has gone.")

    def _stop_worker(self, name: str) -> None:
        with Link(self._client) as link:
            link.connect(name)
            link.send("stop")

    def _digest(self, tree: Tree) -> str:
        """Return a tree's digest. Recent ones are kept, since a large tree is slow to hash."""
        for known, name in self._digests:
            if known is tree:
                return name
        index, payload = pack_tree(tree)
        name = hashlib.sha256(ascii(index).encode() + payload).hexdigest()
        self._digests = [*self._digests, (tree, name)][-KEPT_TREES:]
        return name


def _connect(address: str) -> Client:
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False, name="sgpo")
    except OSError:
        raise SandboxDown(
            f"No Dask scheduler answers at {address}. Start it, or correct cluster.address."
        ) from None
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"cluster.address cannot be used ({error}). It should look like tcp://host:8786."
        ) from None


def _begin(link: Link, worker: str, lacking: dict[str, Tree]) -> None:
    link.connect(worker)
    for place, tree in lacking.items():
        index, payload = pack_tree(tree)
        link.send("files", payload, place=place, index=index)
    link.send("go")
