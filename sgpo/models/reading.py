"""Reading a provider's JSON and server-sent events, beside the bytes that are passed on."""

import json
import re
from collections.abc import Mapping
from typing import Any

from sgpo.models.calls import EVENT_STREAM, Request, Response
from sgpo.models.protocols import Body, objects

_EVENT = re.compile(rb".*?(?:\r\n\r\n|\n\n)", re.S)
_DATA = re.compile(rb"^data: ?(.*?)\r?$", re.M)


def is_stream(headers: Mapping[str, str]) -> bool:
    return headers.get("content-type", "").startswith(EVENT_STREAM)


def split_events(content: bytes) -> tuple[list[bytes], bytes]:
    """Return the whole events, each with the blank line that ends it, and what is left."""
    end = max(content.rfind(b"\n\n") + 2, content.rfind(b"\r\n\r\n") + 4)
    events = _EVENT.findall(content, 0, end)
    return events, content[sum(map(len, events)) :]


def parse_event(event: bytes) -> Body:
    """Return an event's data, or {} if it has none."""
    data = b"\n".join(_DATA.findall(event))
    if data == b"[DONE]":
        return {"done": True}
    return next(iter(objects(_parsed(data or event))), {})


def error_in(event: Body) -> Body | None:
    """Return the error that an event reports, in any protocol."""
    if event.get("type") == "response.failed":
        return dict(event["response"].get("error") or {"type": "server_error"})
    if error := event.get("error"):
        return error if isinstance(error, dict) else {"message": error}
    return event if event.get("type") == "error" else None


def parse_response(
    request: Request, status: int, headers: Mapping[str, str], content: bytes
) -> Response:
    """Return a whole response, with its content read. Content that cannot be read gives {}."""
    if is_stream(headers):
        events, rest = split_events(content)
        body = reply_of(request, [parse_event(event) for event in (*events, rest)])
    elif isinstance(parsed := _parsed(content), list):  # Gemini's stream without `alt=sse`
        body = reply_of(request, objects(parsed))
    else:
        body = parsed if isinstance(parsed, dict) else {}
    return Response(status, headers, content, body)


def reply_of(request: Request, events: list[Body]) -> Body:
    """Return what a stream's events add up to, with its error if it has one."""
    try:
        reply = request.endpoint.assemble(events)
        error = next(filter(None, map(error_in, events)), None)
    except (KeyError, TypeError, AttributeError):
        return {}
    return reply | {"error": error} if error else reply


def _parsed(text: bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
