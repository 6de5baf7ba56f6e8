"""HTTP on one connection that a job opened, by h11."""

import time
from collections.abc import Callable, Mapping
from http import HTTPStatus

import h11

from sgpo.models.calls import Response
from sgpo.models.protocols.chat import CHAT
from sgpo.sandbox.job import Stream

MAX_REQUEST_BYTES = 100_000_000  # the most that any of the providers takes
CHUNK_BYTES = 65_536
STALL_SECONDS = 1
_TOO_LARGE = f"Send at most {MAX_REQUEST_BYTES:,} bytes."
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class Exchange:
    """One request, and the way to answer it."""

    def __init__(
        self, connection: h11.Connection, stream: Stream, head: h11.Request | None, content: bytes
    ) -> None:
        self.stream, self.content = stream, content
        self.method = head.method.decode() if head else ""
        self.target = head.target.decode("latin-1") if head else ""
        pairs = head.headers if head else []
        self.headers: dict[str, str] = {}
        for name, value in ((n.decode(), v.decode(errors="replace")) for n, v in pairs):
            self.headers[name] = f"{self.headers[name]},{value}" if name in self.headers else value
        self.gave_up = False  # the job hung up while it was kept waiting
        self._connection = connection
        self._sent_bytes = 0
        self._last_write: float | None = None

    def send_events(self, headers: Mapping[str, str], events: bytes) -> None:
        """Send the next part of a stream."""
        head = [] if self._last_write else [_head(200, headers)]
        self._sent_bytes += len(events)
        self._write(*head, h11.Data(events))

    def finish(self, response: Response) -> None:
        """Send the response or, if a stream has begun, whatever is left of it."""
        if self._last_write:
            rest = response.content[self._sent_bytes :] if response.status == 200 else b""
            self._write(h11.Data(rest), h11.EndOfMessage())
            return
        head = _head(
            response.status, {**response.headers, "content-length": str(len(response.content))}
        )
        content = b"" if self.method == "HEAD" else response.content
        self._write(head, h11.Data(content), h11.EndOfMessage())

    def _write(self, *events: h11.Response | h11.Data | h11.EndOfMessage) -> None:
        # A client that leaves a flowing stream has what it wanted, and has not timed out.
        stalled = not self._last_write or time.monotonic() - self._last_write > STALL_SECONDS
        self.gave_up = self.gave_up or (self.stream.hung_up and stalled)
        said = (event for event in events if not isinstance(event, h11.Data) or event.data)
        if data := b"".join(self._connection.send(event) or b"" for event in said):
            self.stream.write(data)
        self._last_write = time.monotonic()


def serve_http(stream: Stream, answer: Callable[[Exchange], None]) -> None:
    """Answer the connection's requests in turn, until either side closes it."""
    connection = h11.Connection(h11.SERVER)
    while True:
        try:
            exchange = _read_request(connection, stream)
        except h11.RemoteProtocolError as error:
            status = error.error_status_hint
            refusal = Response.of_json(CHAT.error_body(status, str(error)), status)
            Exchange(connection, stream, None, b"").finish(refusal)
            return
        if not exchange:
            return
        answer(exchange)
        if connection.states != {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
            return
        connection.start_next_cycle()


def _read_request(connection: h11.Connection, stream: Stream) -> Exchange | None:
    head, content = None, bytearray()
    while True:
        event = connection.next_event()
        if event is h11.NEED_DATA:
            if connection.they_are_waiting_for_100_continue:
                stream.write(
                    connection.send(h11.InformationalResponse(status_code=100, headers=[]))
                )
            connection.receive_data(stream.read(CHUNK_BYTES) or b"")
        elif isinstance(event, h11.Request):
            head = event
            _check_size(int(dict(head.headers).get(b"content-length", 0)))
        elif isinstance(event, h11.Data):
            content += event.data
            _check_size(len(content))
        elif isinstance(event, h11.EndOfMessage):
            return Exchange(connection, stream, head, bytes(content))
        else:
            return None


def _check_size(size_bytes: int) -> None:
    if size_bytes > MAX_REQUEST_BYTES:
        raise h11.RemoteProtocolError(_TOO_LARGE, error_status_hint=413)


def _head(status: int, headers: Mapping[str, str]) -> h11.Response:
    encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
    return h11.Response(status_code=status, reason=_PHRASES.get(status, ""), headers=encoded)
