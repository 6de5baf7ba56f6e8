"""The gateway's HTTP: a request from a relayed connection, answered in its own protocol."""

import io
import json
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any

from sgpo.models.protocols import Dialect, Unsupported, chat, messages, unsupported
from sgpo.models.protocols.responses import Responses
from sgpo.models.provider import Body, Rejected
from sgpo.sandbox.job import Stream

MAX_REQUEST_BYTES = 32_000_000
BYTES_A_TOKEN = 4


class Endpoints:
    def __init__(self, token: str, complete: Callable[[str, Body, Stream], Body]) -> None:
        self.token, self.complete = token, complete
        self.refusals: list[str] = []  # what the job asked for and this gateway lacks
        self.dialects: dict[str, Dialect] = {
            "/chat/completions": chat.Chat(),
            "/embeddings": chat.Embeddings(),
            "/responses": Responses(),
            "/messages": messages.Messages(),
        }

    def serve(self, stream: Stream) -> None:
        _Handler(stream, self)

    def answer(self, path: str, body: Body, stream: Stream) -> Body | str:
        """A JSON reply, or the text of a stream."""
        if path == "/messages/count_tokens":  # free at the provider too, and only ever an estimate
            return {"input_tokens": len(json.dumps(body)) // BYTES_A_TOKEN}
        if not (dialect := self.dialects.get(path)):
            raise unsupported(f"/v1{path}. It serves {', '.join(self.dialects)}", 404)
        try:
            request = dialect.to_request(body)
        except (KeyError, TypeError, AttributeError) as error:
            raise Rejected(
                f"The request lacks a field, or has one of a wrong type: {error}"
            ) from None
        reply = dialect.to_reply(self.complete(str(body.get("model")), request, stream), body)
        return "".join(dialect.to_events(reply, body)) if body.get("stream") else reply


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, stream: Stream, endpoints: Endpoints) -> None:
        self.stream, self.endpoints = stream, endpoints
        self.rfile, self.wfile = io.BufferedReader(stream), stream  # type: ignore[assignment]
        self.handle()

    def do_POST(self) -> None:
        path = "/" + self.path.partition("?")[0].strip("/").removeprefix("v1/")
        try:
            raw = self._content()
            keys = (self.headers.get(name, "") for name in ("Authorization", "X-Api-Key"))
            if not any(self.endpoints.token in key for key in keys):
                raise Rejected(
                    "Use the key in the environment, which is good for this job only.", 401
                )
            body = (
                _parsed(raw)
                if path.removesuffix("/count_tokens") in self.endpoints.dialects
                else {}
            )
            self._respond(200, self.endpoints.answer(path, body, self.stream))
        except Rejected as error:
            if isinstance(error, Unsupported):
                self.endpoints.refusals.append(str(error))
            anthropic = path.startswith("/messages") or "anthropic-version" in self.headers
            shape = messages.to_error if anthropic else chat.to_error
            self._respond(error.status, shape(error.status, str(error)))

    do_GET = do_DELETE = do_POST

    def _content(self) -> bytes:
        try:
            if "chunked" not in self.headers.get("Transfer-Encoding", ""):
                return self._read(int(self.headers.get("Content-Length", 0)), 0)
            raw = b""
            while size := int(self.rfile.readline(100).split(b";")[0], 16):
                raw += self._read(size + 2, len(raw))[:-2]
            self.rfile.readline(100)
        except ValueError:
            self.close_connection = True
            raise Rejected(f"Send at most {MAX_REQUEST_BYTES:,} bytes.", 413) from None
        return raw

    def _read(self, size: int, so_far: int) -> bytes:
        if not 0 <= size <= MAX_REQUEST_BYTES - so_far:
            raise ValueError
        return self.rfile.read(size)

    def _respond(self, status: int, reply: Body | str) -> None:
        kind = "text/event-stream" if isinstance(reply, str) else "application/json"
        content = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        head = f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nContent-Type: {kind}\r\n"
        self.stream.write(f"{head}Content-Length: {len(content)}\r\n\r\n".encode() + content)

    def log_message(self, format: str, *args: Any) -> None:
        """Failures reach the job as replies."""


def _parsed(raw: bytes) -> Body:
    try:
        # Half of a surrogate pair, as from a sliced emoji, could not be sent on.
        return {
            **json.loads(json.dumps(json.loads(raw), ensure_ascii=False).encode(errors="replace"))
        }
    except (ValueError, TypeError, RecursionError):
        raise Rejected("The body must be one JSON object.") from None
