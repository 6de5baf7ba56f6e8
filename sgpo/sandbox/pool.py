"""The host's side of the guests: each is started rarely and used often, for one job at a time."""

import contextlib
import itertools
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from sgpo.errors import Halted
from sgpo.harness.tree import File, Tree
from sgpo.sandbox import wire
from sgpo.sandbox.job import Channel, Job, Line, Result, Sandbox, SandboxDown, Stream

WATCHDOG_SECONDS = 60  # beyond a job's own limit, before the host gives up on the guest


class Pool(contextlib.AbstractContextManager["Pool"]):
    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self._lock = threading.Lock()
        self._idle: list[_Guest] = []
        self._all: set[_Guest] = set()
        self._closed = False

    def run(self, job: Job) -> Result:
        guest = self._take(job)
        clean = False
        try:
            result, clean = guest.run(job)
        except SandboxDown:
            if self._closed:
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
        with self._lock:
            self._closed = True
            guests = list(self._all)
        with ThreadPoolExecutor() as threads:
            list(threads.map(self._retire, guests))

    def _take(self, job: Job) -> "_Guest":
        with self._lock:
            if self._closed:
                raise Halted
            if self._idle and not job.alone:
                return self._idle.pop()
        guest = _Guest(self.sandbox.start())
        with self._lock:
            if not self._closed:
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
    def __init__(self, line: Line) -> None:
        self.line = line
        decoder = wire.Decoder()
        self._frames: Iterator[wire.Frame] = itertools.chain.from_iterable(
            map(decoder.feed, line.chunks())
        )
        self._sending = threading.Lock()
        self._sent: dict[str, Tree | None] = {}
        self._streams: dict[int, Stream] = {}

    def run(self, job: Job) -> tuple[Result, bool]:
        """The result, and whether the guest is fit for another job."""
        watchdog = threading.Timer(job.timeout_seconds + WATCHDOG_SECONDS, self.line.close)
        watchdog.daemon = True
        watchdog.start()
        try:
            self._begin(job)
            for header, payload in self._frames:
                match header["kind"]:
                    case "open":
                        self._open(header["id"], job.channels[header["channel"]])
                    case "data" | "close" if header["id"] in self._streams:
                        self._streams[header["id"]].deliver(payload)
                    case "done":
                        return _result(header, payload), header["clean"]
        except (OSError, ValueError):
            pass  # the same to us as a guest that fell silent
        finally:
            watchdog.cancel()
            with self._sending:
                streams, self._streams = self._streams, {}
            for stream in streams.values():
                stream.deliver(b"")
        raise SandboxDown(f"The sandbox stopped in the middle of a job. {self.line.last_words()}")

    def _begin(self, job: Job) -> None:
        for place, tree in (("work", job.files), ("workspace", job.workspace)):
            if tree is not self._sent.get(place):
                index, payload = wire.pack(
                    (path, f.mode, f.data) for path, f in (tree or {}).items()
                )
                self.line.send(wire.encode("files", payload, place=place, index=index))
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
        self.line.send(wire.encode("job", job.stdin, **fields))

    def _open(self, number: int, channel: Channel) -> None:
        stream = self._streams[number] = Stream(partial(self._send, number))

        def serve() -> None:
            try:
                channel.serve(stream)
            finally:
                self._send(number, "close", b"")

        threading.Thread(target=serve, daemon=True).start()

    def _send(self, number: int, kind: str, payload: bytes) -> None:
        """Drops what a stream says once its job is over, so that it cannot touch the next."""
        with self._sending, contextlib.suppress(OSError, ValueError):
            if number in self._streams:
                self.line.send(wire.encode(kind, payload, id=number))


def _result(header: wire.Header, payload: bytes) -> Result:
    stdout, stderr, trace, *files = wire.unpack(header["index"], payload)
    tree = {path: File(content, mode) for path, mode, content in files}
    return Result(header["status"], header["limit"], stdout[2], stderr[2], trace[2], tree)
