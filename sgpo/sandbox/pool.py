"""The host's side of the guests: each is started rarely and used often, for one job at a time."""

import contextlib
import itertools
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from sgpo.errors import Halted
from sgpo.harness.tree import Tree
from sgpo.sandbox import wire
from sgpo.sandbox.job import Connection, Job, Result, Sandbox, SandboxDown
from sgpo.sandbox.relay import Relay, pack_tree, result_of

WATCHDOG_SECONDS = 60  # beyond a job's own limit, before the host gives up on the guest


class Pool(contextlib.AbstractContextManager["Pool"]):
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox, self.traits = sandbox, sandbox.traits
        self._lock = threading.Lock()
        self._idle: list[_Guest] = []
        self._all: set[_Guest] = set()
        self.closed = False

    def run(self, job: Job) -> Result:
        guest = self._take(job)
        clean = False
        try:
            result, clean = guest.run(job)
        except SandboxDown:
            if self.closed:
                raise Halted from None
            self._retire_idle()  # whatever ended this guest has probably ended those too
            raise
        finally:
            if clean and not job.alone:
                self._idle.append(guest)
            else:
                self._retire(guest)
        return result

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self.closed = True
            guests = list(self._all)
        with ThreadPoolExecutor() as threads:
            list(threads.map(self._retire, guests))

    def _take(self, job: Job) -> "_Guest":
        with self._lock:
            if self.closed:
                raise Halted
            if self._idle and not job.alone:
                return self._idle.pop()
        guest = _Guest(self._sandbox.start())
        with self._lock:
            if not self.closed:
                self._all.add(guest)
                return guest
        guest.line.close()
        raise Halted

    def _retire(self, guest: "_Guest") -> None:
        guest.line.close()
        with self._lock:
            self._all.discard(guest)

    def _retire_idle(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        for guest in idle:
            self._retire(guest)


class _Guest:
    def __init__(self, line: Connection) -> None:
        self.line = line
        decoder = wire.Decoder()
        self._frames: Iterator[wire.Frame] = itertools.chain.from_iterable(
            map(decoder.feed, line.chunks())
        )
        self._sent: dict[str, Tree | None] = {}

    def run(self, job: Job) -> tuple[Result, bool]:
        """The result, and whether the guest is fit for another job."""
        watchdog = threading.Timer(job.timeout_seconds + WATCHDOG_SECONDS, self.line.close)
        watchdog.daemon = True
        watchdog.start()
        try:
            self._begin(job)
            with Relay(job.channels, self._send) as relay:
                for header, payload in self._frames:
                    if header["kind"] == "done":
                        return result_of(header, payload), header["clean"]
                    relay.receive(header, payload)
        except (OSError, ValueError):
            pass  # the same to us as a guest that fell silent
        finally:
            watchdog.cancel()
        raise SandboxDown(f"The sandbox stopped in the middle of a job. {self.line.stderr_tail()}")

    def _begin(self, job: Job) -> None:
        for place, tree in (("work", job.files), ("workspace", job.workspace)):
            if tree is not self._sent.get(place):
                index, payload = pack_tree(tree or {})
                self._send("files", payload, place=place, index=index)
                self._sent[place] = tree
        fields: dict[str, Any] = {
            "command": job.command,
            "fork": job.fork,
            "folder": job.folder and str(job.folder),
            "workspace": job.workspace is not None,
            "env": dict(job.env),
            "channels": {name: dict(channel.variables) for name, channel in job.channels.items()},
            "timeout_seconds": job.timeout_seconds,
            "output_bytes": job.output_bytes,
            "collect_bytes": job.collect_bytes,
        }
        self._send("job", job.stdin, **fields)

    def _send(self, kind: str, payload: bytes, **fields: Any) -> None:
        self.line.send(wire.encode(kind, payload, **fields))
