"""The host's end of a job's frames: the connections that it opens, its files, and its result."""

import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Any

from sgpo.harness.tree import File, Tree
from sgpo.sandbox import wire
from sgpo.sandbox.job import Channel, Result, Stream

ENDING = ("status", "limit", "start_seconds", "state")  # a result's fields in a `done` header


class Relay(AbstractContextManager["Relay"]):
    """Serves each connection that one job opens, in a thread of its own, until the job ends.

    Args:
        channels: The services that the job may connect to, by name.
        send: Sends a frame to the guest, and takes what `wire.encode` does.
    """

    def __init__(self, channels: Mapping[str, Channel], send: Callable[..., None]) -> None:
        self._channels, self._transmit = channels, send
        self._streams: dict[int, Stream] = {}
        self._sending = threading.Lock()

    def receive(self, header: wire.Header, payload: bytes) -> None:
        """Handle an `open`, `data` or `close` frame from the guest."""
        if header["kind"] == "open":
            self._open(header["id"], self._channels[header["channel"]])
        elif header["kind"] in ("data", "close") and header["id"] in self._streams:
            self._streams[header["id"]].deliver(payload)

    def __exit__(self, *_: object) -> None:
        with self._sending:
            streams, self._streams = self._streams, {}
        for stream in streams.values():
            stream.deliver(b"")

    def _open(self, number: int, channel: Channel) -> None:
        stream = self._streams[number] = Stream(partial(self._send, number))

        def serve() -> None:
            try:
                channel.serve(stream)
            finally:
                self._send(number, "close", b"")

        threading.Thread(target=serve, daemon=True).start()

    def _send(self, number: int, kind: str, payload: bytes) -> None:
        """Send a stream's frame, unless its job is over, so that it cannot touch the next job."""
        with self._sending, suppress(OSError, ValueError):
            if number in self._streams:
                self._transmit(kind, payload, id=number)


def pack_tree(tree: Tree) -> tuple[Any, bytes]:
    """Return a tree as the index and the payload of a frame."""
    return wire.pack((path, file.mode, file.data) for path, file in tree.items())


def tree_of(files: wire.Files) -> Tree:
    """Return unpacked files as a tree."""
    return {path: File(content, mode) for path, mode, content in files}


def result_of(header: wire.Header, payload: bytes) -> Result:
    """Return the result that a `done` frame holds."""
    stdout, stderr, trace, *files = wire.unpack(header["index"], payload)
    ending = {name: header[name] for name in ENDING}
    return Result(
        stdout=stdout[2], stderr=stderr[2], trace=trace[2], files=tree_of(files), **ending
    )
