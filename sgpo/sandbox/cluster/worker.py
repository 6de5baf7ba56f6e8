"""Runs one job on a worker, as a Dask task."""

import itertools
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from distributed import get_client, get_worker

from sgpo.errors import SgpoError
from sgpo.harness.tree import Tree
from sgpo.sandbox import wire
from sgpo.sandbox.cluster.link import Link
from sgpo.sandbox.cluster.worker_cache import SandboxSpec, WorkerCache, cache_for
from sgpo.sandbox.job import Channel, Job, SandboxDown, Stream
from sgpo.sandbox.pool import Pool
from sgpo.sandbox.relay import ENDING, tree_of

CHUNK = 65_536


@dataclass(frozen=True)
class JobPayload:
    """A job without its files and channels, which are named here and follow over the link."""

    spec: SandboxSpec
    identity: str  # of the sandbox that the host expects
    job: Job
    trees: dict[str, str]  # the job's field, and a digest of the tree that belongs there
    channels: dict[str, dict[str, str]]
    reply_to: str


def run_job(job_payload: JobPayload) -> None:
    """Run a job, and send its result or its failure back over the link.

    The task itself returns nothing, so Dask never has a result to compute again.
    """
    with Link(get_client()) as link:
        link.connect(job_payload.reply_to)
        try:
            with cache_for(job_payload.spec) as worker_cache:
                if worker_cache.traits.identity != job_payload.identity:
                    raise SandboxDown("Its image differs from that of the other workers.")
                _serve(job_payload, worker_cache, link)
        except SgpoError as error:
            link.send("failed", str(error).encode(), worker=get_worker().address)


def _serve(job_payload: JobPayload, worker_cache: WorkerCache, link: Link) -> None:
    frames = link.frames()
    if (trees := _fetch_trees(job_payload, worker_cache, link, frames)) is None:
        return
    forwarder = _Forwarder(link)
    channels = {
        name: Channel(partial(forwarder.serve, name), variables)
        for name, variables in job_payload.channels.items()
    }
    job = replace(job_payload.job, files=trees["files"], workspace=trees.get("workspace"))
    ended = threading.Event()
    with worker_cache.pool(job) as pool:
        arguments = (pool, replace(job, channels=channels), link, ended, get_worker().address)
        (running := threading.Thread(target=_run, args=arguments, daemon=True)).start()
        try:
            for header, payload in itertools.takewhile(lambda f: f[0]["kind"] != "stop", frames):
                forwarder.receive(header, payload)
        finally:
            if not ended.is_set():
                pool.close()
            running.join()
            forwarder.close()


def _fetch_trees(
    job_payload: JobPayload, worker_cache: WorkerCache, link: Link, frames: Iterator[wire.Frame]
) -> dict[str, Tree] | None:
    """Return the job's trees, from the cache or the host, or None if the job is called off."""
    trees = {
        place: tree
        for place, name in job_payload.trees.items()
        if (tree := worker_cache.tree(name)) is not None
    }
    link.send("ready", reply_to=link.name, lacking=sorted(job_payload.trees.keys() - trees.keys()))
    for header, payload in frames:
        if header["kind"] == "files":
            trees[header["place"]] = tree = tree_of(wire.unpack(header["index"], payload))
            worker_cache.keep(job_payload.trees[header["place"]], tree)
        elif header["kind"] != "ping":
            break
    return trees if header["kind"] == "go" else None


def _run(pool: Pool, job: Job, link: Link, ended: threading.Event, worker: str) -> None:
    try:
        result = pool.run(job)
    except Exception as error:
        link.send("failed", (str(error) or repr(error)).encode(), worker=worker)
        return
    ended.set()
    streams = [("", 0, part) for part in (result.stdout, result.stderr, result.trace)]
    index, payload = wire.pack([*streams, *((p, f.mode, f.data) for p, f in result.files.items())])
    link.send("done", payload, index=index, **{name: getattr(result, name) for name in ENDING})


class _Forwarder:
    """Carries the job's connections on to the host."""

    def __init__(self, link: Link) -> None:
        self._link, self._numbers = link, itertools.count()
        self._open: dict[int, tuple[Stream, threading.Event]] = {}

    def serve(self, channel: str, stream: Stream) -> None:
        self._open[number := next(self._numbers)] = stream, (closed := threading.Event())
        self._link.send("open", id=number, channel=channel)
        while chunk := stream.read(CHUNK):
            self._link.send("data", chunk, id=number)
        if not closed.is_set():  # the job has said all, and may still wait for an answer
            self._link.send("close", id=number)
            closed.wait()

    def receive(self, header: wire.Header, payload: bytes) -> None:
        if header.get("id") not in self._open:
            return
        stream, closed = self._open[header["id"]]
        if header["kind"] == "data":
            stream.write(payload)
        elif header["kind"] == "kill":
            stream.kill_job()
        else:
            closed.set()
            stream.deliver(b"")

    def close(self) -> None:
        for _, closed in list(self._open.values()):
            closed.set()
