"""The host's side: each job is a Dask task, and Dask decides where and when it runs."""

import contextlib
import hashlib
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from distributed import Client, Future

from sgpo.errors import Halted, InputError, SgpoError
from sgpo.harness.tree import Tree
from sgpo.logs import get_logger
from sgpo.patience import Patience
from sgpo.sandbox.cluster.link import Link
from sgpo.sandbox.cluster.sites import KEPT_TREES, Order, leave, prepare
from sgpo.sandbox.cluster.worker import Parcel, run_job
from sgpo.sandbox.job import Job, Result, SandboxDown, Traits
from sgpo.sandbox.relay import Relay, packed, result_of
from sgpo.text import count

log = get_logger(__name__)
CONNECT_SECONDS = 10
SHUNNED_SECONDS = 60  # a worker that fails at once looks idle to Dask, and would draw every job


class Cluster(contextlib.AbstractContextManager["Cluster"]):
    def __init__(self, address: str, order: Order, dead_visits: list[str], wait: float) -> None:
        self._order, self._patience = order, Patience(wait)
        self._links: set[Link] = set()
        self._failed_at: dict[str, float] = {}
        self._names: list[tuple[Tree, str]] = []
        self._closing, self._closed = threading.Lock(), False
        self._client = self._patience.call(lambda: _connect(address))
        try:
            self.traits = self._prepare(dead_visits)
        except BaseException:
            self.__exit__()
            raise

    def run(self, job: Job) -> Result:
        trees = {"files": job.files} | (
            {} if job.workspace is None else {"workspace": job.workspace}
        )
        with Link(self._client) as link, self._attended(link):
            task = self._submit(job, trees, link, workers := self._fit_workers())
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
        self._patience.end()
        for link in links:
            link.wake()

    def __exit__(self, *_: object) -> None:
        self.close()
        deadline = time.monotonic() + CONNECT_SECONDS
        while self._links and time.monotonic() < deadline:  # each tells its worker to stop
            time.sleep(0.05)
        with contextlib.suppress(Exception):  # workers that cannot be told clean up by themselves
            self._client.run(leave, self._order.site, on_error="ignore")
        self._client.close()

    def _prepare(self, dead_visits: list[str]) -> Traits:
        threads = self._patience.call(self._workers)
        answers = self._client.run(prepare, self._order, dead_visits, on_error="return")
        ready = {worker: said for worker, said in answers.items() if isinstance(said, Traits)}
        problems = [_unfit(w, said) for w, said in answers.items() if w not in ready]
        if not ready:
            raise InputError(f"No Dask worker can run a job. {' '.join(problems[:1])}")
        if len({traits.identity for traits in ready.values()}) > 1:
            raise InputError(
                f"The Dask workers have different images named {self._order.config.image}. "
                "Pull the same one on each, or name it by its digest."
            )
        for problem in problems:
            log.warning(problem)
        self._failed_at = dict.fromkeys(answers.keys() - ready.keys(), float("inf"))
        lanes, used = sum(threads.get(w, 0) for w in ready), self._order.config.concurrency
        advice = f"; sandbox.concurrency uses only {used}" if used < lanes else ""
        log.info(f"Dask has {count(len(ready), 'worker')} with {count(lanes, 'thread')}{advice}")
        return ready[min(ready)]

    def _workers(self) -> dict[str, int]:
        try:
            threads: dict[str, int] = self._client.nthreads()
        except Exception as error:
            raise SandboxDown(f"Dask's scheduler does not answer ({error!r}).") from None
        if not threads:
            raise SandboxDown("The Dask cluster has no workers. Start some.")
        return threads

    @contextlib.contextmanager
    def _attended(self, link: Link) -> Iterator[None]:
        with self._closing:
            if self._closed:
                raise Halted
            self._links.add(link)
        try:
            yield
        finally:
            with self._closing:
                self._links.discard(link)

    def _fit_workers(self) -> set[str]:
        """Empty where any will do. A mere preference would let an idle, unfit one steal jobs."""
        since = time.monotonic() - SHUNNED_SECONDS
        shunned = {worker for worker, at in dict(self._failed_at).items() if at > since}
        return self._workers().keys() - shunned if shunned else set()

    def _submit(
        self, job: Job, trees: dict[str, Tree], link: Link, workers: set[str]
    ) -> Future[None]:
        recipe = self._order.recipe and self._order.recipe._replace(context={})  # it may be large
        parcel = Parcel(
            replace(self._order, recipe=recipe),
            self.traits.identity,
            replace(job, files={}, workspace=None, channels={}),
            {place: self._name(tree) for place, tree in trees.items()},
            {name: dict(channel.variables) for name, channel in job.channels.items()},
            link.name,
        )
        key = f"sgpo-job-{link.name.removeprefix('queue-')}"
        return self._client.submit(run_job, parcel, key=key, workers=workers or None)

    def _follow(
        self, job: Job, trees: dict[str, Tree], link: Link, check_waiting: Callable[[], None]
    ) -> Result:
        begun = False
        with Relay(job.channels, link.send) as relay:
            for header, payload in link.frames():
                if self._closed:
                    raise Halted
                match header["kind"]:
                    case "ready" if begun:  # Dask has moved it, and its calls so far are spoilt
                        self._turn_away(header["reply_to"])
                        raise SandboxDown("A Dask worker was lost in the middle of a job.")
                    case "ready":
                        begun = True
                        _begin(link, header["reply_to"], {p: trees[p] for p in header["lacking"]})
                    case "done":
                        return result_of(header, payload)
                    case "failed":
                        self._rest(header["worker"])
                        raise SandboxDown(f"Dask worker {header['worker']}: {payload.decode()}")
                    case "ping" if not begun:
                        check_waiting()
                    case _:
                        relay.receive(header, payload)
        raise AssertionError("a link's frames never end")

    def _check_waiting(self, task: Future[None], allowed: set[str]) -> None:
        if task.status in ("error", "cancelled"):
            why = task.exception() if task.status == "error" else "it was cancelled"
            raise SandboxDown(f"Dask could not run a job: {why!r}")
        present = self._patience.call(self._workers)
        if allowed and allowed.isdisjoint(present):
            raise SandboxDown("Every Dask worker that was fit for a job has gone.")

    def _rest(self, worker: str) -> None:
        """It may have joined late, and have yet to build the image."""
        self._failed_at[worker] = time.monotonic()
        if self._order.recipe:
            with contextlib.suppress(Exception):
                self._client.run(prepare, self._order, [], workers=[worker], on_error="ignore")

    def _turn_away(self, name: str) -> None:
        with Link(self._client) as link:
            link.connect(name)
            link.send("stop")

    def _name(self, tree: Tree) -> str:
        """Most jobs share a few trees, and a large one is slow to hash."""
        for known, name in self._names:
            if known is tree:
                return name
        index, payload = packed(tree)
        name = hashlib.sha256(ascii(index).encode() + payload).hexdigest()
        self._names = [*self._names, (tree, name)][-KEPT_TREES:]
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
        index, payload = packed(tree)
        link.send("files", payload, place=place, index=index)
    link.send("go")


def _unfit(worker: str, error: BaseException) -> str:
    fix = "" if isinstance(error, SgpoError) else ". Install the same sgpo[dask] there."
    return f"The Dask worker {worker} is unfit: {error}{fix}"
