"""One job's two-way line between the host and a worker, as a pair of Dask's queues.

To the worker: `files`, `go`, `data`, `close`, `kill`, `stop`.
To the host:   `ready`, `open`, `data`, `close`, `done`, `failed`.
"""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

from distributed import Client, Queue

from sgpo.sandbox import wire
from sgpo.sandbox.job import SandboxDown

PING_SECONDS, SILENCE_SECONDS = 2, 30


class Link(contextlib.AbstractContextManager["Link"]):
    """One end of a link. Both ends ping, so each learns of the other's death."""

    def __init__(self, client: Client) -> None:
        self._client, self._closed = client, threading.Event()
        with _lost_as_down():
            self._inbox = self._outbox = Queue(client=client)
        self.name: str = self._inbox.name
        threading.Thread(target=self._ping, daemon=True).start()

    def connect(self, name: str) -> None:
        """Send to the other end's queue from now on. Until then, a link pings itself."""
        with _lost_as_down():
            self._outbox = Queue(name, self._client)

    def send(self, kind: str, payload: bytes = b"", **fields: Any) -> None:
        """Send a frame. This never raises: after a loss, `frames` fails at both ends."""
        self._put(self._outbox, wire.encode(kind, payload, **fields))

    def wake(self) -> None:
        """Make `frames` yield a ping now."""
        self._put(self._inbox, wire.encode("ping"))

    def frames(self) -> Iterator[wire.Frame]:
        """Yield the frames that arrive, and raise `SandboxDown` if the other end falls silent."""
        while True:
            with _lost_as_down():
                message = self._inbox.get(timeout=SILENCE_SECONDS)
            if self._closed.is_set():
                raise SandboxDown("A message was lost on its way through Dask's scheduler.")
            yield from wire.Decoder().feed(message)

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        for queue in {self._inbox, self._outbox}:
            with contextlib.suppress(SandboxDown), _lost_as_down():
                queue.close()

    def _put(self, queue: Queue, message: bytes) -> None:
        try:
            with _lost_as_down():
                if not self._closed.is_set():
                    queue.put(message)
        except SandboxDown:
            self._closed.set()

    def _ping(self) -> None:
        while not self._closed.wait(PING_SECONDS):
            self.send("ping")


@contextlib.contextmanager
def _lost_as_down() -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise SandboxDown(f"A Dask worker was silent for {SILENCE_SECONDS} seconds.") from None
    except Exception as error:  # Dask's errors share no base class
        raise SandboxDown(f"Dask's scheduler does not answer ({error!r}).") from None
