"""The guest's end of a job's channels: local ports, whose connections are relayed to the host."""

import contextlib
import itertools
import select
import socket
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Protocol

from sgpo.harness.tree import REGULAR
from sgpo.sandbox import guest_files

CHUNK = 65_536
MAX_CONNECTIONS = 256
_numbers = itertools.count()


class Loop(Protocol):
    """Calls a function whenever a source can be read."""

    def watch(self, source: Any, react: Callable[[], object]) -> None: ...

    def unwatch(self, source: Any) -> None: ...


class Ports:
    """A listener for each channel, and the variables that lead to them.

    A variable whose name starts with `~/` is written as a file in `home`.
    """

    def __init__(self, channels: Mapping[str, Mapping[str, str]], home: str) -> None:
        self.listeners = {name: socket.create_server(("127.0.0.1", 0)) for name in channels}
        self.env: dict[str, str] = {}
        for channel, variables in channels.items():
            address = f"127.0.0.1:{self.listeners[channel].getsockname()[1]}"
            for name, template in variables.items():
                value = template.replace("{address}", address)
                if name.startswith("~/"):
                    guest_files.write_files([(name[2:], REGULAR, value.encode())], home)
                else:
                    self.env[name] = value

    def has_caller(self) -> bool:
        """Return whether a connection is waiting to be accepted."""
        return bool(select.select(list(self.listeners.values()), [], [], 0)[0])

    def close(self) -> None:
        for listener in self.listeners.values():
            listener.close()


class Connections:
    """One job's connections to its ports. `send` takes what `wire.encode` does."""

    def __init__(self, loop: Loop, send: Callable[..., None]) -> None:
        self._loop, self._send = loop, send
        self._sockets: dict[int, socket.socket] = {}
        self.unanswered: set[int] = set()  # open ones on which the job spoke last

    def serve(self, ports: Ports) -> None:
        for channel, listener in ports.listeners.items():
            self._loop.watch(listener, partial(self._accept, listener, channel))

    def deliver(self, number: int, payload: bytes, closes: bool, deadline: float) -> None:
        """Pass on what the host sent for a connection."""
        if not (connection := self._sockets.get(number)):
            return
        self.unanswered.discard(number)
        with contextlib.suppress(OSError):  # the job hung up, or reads nothing
            connection.settimeout(max(0.001, deadline - time.monotonic()))
            connection.sendall(payload)
        if closes:
            self._loop.unwatch(connection)
            self._sockets.pop(number).close()

    def close(self) -> None:
        for connection in self._sockets.values():
            connection.close()

    def _accept(self, listener: socket.socket, channel: str) -> None:
        connection, _ = listener.accept()
        if len(self._sockets) >= MAX_CONNECTIONS:
            connection.close()
            return
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        number = next(_numbers)
        self._sockets[number] = connection
        self.unanswered.add(number)
        self._loop.watch(connection, partial(self._to_host, number, connection))
        self._send("open", id=number, channel=channel)

    def _to_host(self, number: int, connection: socket.socket) -> None:
        try:
            chunk = connection.recv(CHUNK)
        except OSError:
            chunk = b""
        if chunk:
            self.unanswered.add(number)
        else:
            self.unanswered.discard(number)
            self._loop.unwatch(connection)
        self._send("data" if chunk else "close", chunk, id=number)
