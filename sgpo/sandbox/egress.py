"""The only way from a sandbox to the network: an HTTP proxy for the hosts that the user lists."""

import contextlib
import io
import re
import socket
import threading
from collections.abc import Collection
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from sgpo.sandbox.job import Stream

CHUNK = 65_536
CONNECT_SECONDS, IDLE_SECONDS = 30, 300
PROXY_VARIABLES = {
    **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), "http://{address}"),
    **dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1"),  # where the gateway is
    "NODE_USE_ENV_PROXY": "1",
}
_HOP_HEADER = re.compile(rb"(connection|proxy-[\w-]+|keep-alive):", re.I)


@dataclass(frozen=True)
class Proxy:
    """Serves the proxy connections of one rollout, and notes those that it could not make."""

    hosts: Collection[str]  # a name alone allows ports 80 and 443
    refusals: list[str] = field(default_factory=list)
    unreachable: set[str] = field(default_factory=set)  # of the allowed ones

    def serve(self, stream: Stream) -> None:
        """Forward one request or CONNECT tunnel, if its host and port are allowed."""
        reader = io.BufferedReader(stream)
        try:
            host, port, opening = _read_request(reader)
        except ValueError:
            return _reply(stream, "400 Bad Request")
        allowed = {name.lower() for name in self.hosts}
        if f"{host}:{port}" not in allowed and not (host in allowed and port in (80, 443)):
            self.refusals.append(f"{host}:{port} is not in sandbox.hosts.")
            return _reply(stream, "403 Not in sandbox.hosts")
        try:
            upstream = socket.create_connection((host, port), CONNECT_SECONDS)
        except OSError:
            self.unreachable.add(f"{host}:{port}")
            return _reply(stream, "502 Bad Gateway")
        with upstream, contextlib.suppress(OSError):
            upstream.settimeout(IDLE_SECONDS)
            if not opening:
                stream.write(b"HTTP/1.1 200 Connected\r\n\r\n")
            upstream.sendall(opening)
            threading.Thread(target=_forward, args=(reader, upstream), daemon=True).start()
            while chunk := upstream.recv(CHUNK):
                stream.write(chunk)
        return None


def _read_request(reader: "io.BufferedReader[Stream]") -> tuple[str, int, bytes]:
    """Return the host, the port, and what to send there first: nothing for a tunnel."""
    method, target, version = reader.readline(CHUNK).decode().split()
    headers: list[bytes] = []
    while (line := reader.readline(CHUNK)).strip() and len(headers) < 200:
        headers.append(line)
    url = urlsplit(f"//{target}" if method == "CONNECT" else target)
    if not url.hostname or url.scheme not in ("", "http"):
        raise ValueError(target)
    if method == "CONNECT":
        return url.hostname, url.port or 443, b""
    # The connection carries this one request, since the next might be for another host.
    query = f"?{url.query}" if url.query else ""
    first = f"{method} {url.path or '/'}{query} {version}\r\n".encode()
    kept = b"".join(header for header in headers if not _HOP_HEADER.match(header))
    return url.hostname, url.port or 80, first + kept + b"Connection: close\r\n\r\n"


def _forward(reader: "io.BufferedReader[Stream]", upstream: socket.socket) -> None:
    with contextlib.suppress(OSError, ValueError):
        while chunk := reader.read1(CHUNK):
            upstream.sendall(chunk)
        upstream.shutdown(socket.SHUT_RDWR)


def _reply(stream: Stream, status: str) -> None:
    stream.write(f"HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode())
