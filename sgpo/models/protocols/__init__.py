"""The protocols that the gateway speaks. Each becomes a chat request, so all share one meter.

Providers are always called without streaming, which keeps their usage exact. A client that asks
for a stream gets the finished reply as one.
"""

import json
from collections.abc import Iterator
from typing import Any, Protocol

from sgpo.models.provider import Body, Rejected


class Dialect(Protocol):
    def to_request(self, body: Body) -> Body:
        """Only an allow-list of fields: others, such as `api_base`, would steer litellm itself."""

    def to_reply(self, reply: Body, body: Body) -> Body: ...

    def to_events(self, reply: Body, body: Body) -> Iterator[str]:
        """Server-sent events for what `to_reply` gave."""


def checked(request: Body) -> Body:
    """A chat request without its unset fields, once it is known that it can be metered."""
    request = {key: value for key, value in request.items() if value is not None}
    messages, tools = request.get("messages"), request.get("tools", [])
    if not _objects(messages) or not messages or not all("role" in m for m in messages):
        raise Rejected("messages must be a list of objects, each with a role.")
    if not _objects(tools) or any(tool.get("type") != "function" for tool in tools):
        raise unsupported("a tool that the provider runs")
    for key in ("n", "max_tokens"):
        if type(request.get(key, 1)) is not int or request.get(key, 1) < 1:
            raise Rejected(f"{key} must be a whole number above zero.")
    return request


class Unsupported(Rejected):
    """Valid in its protocol, and beyond this gateway. `sgpo check` reports these."""


def unsupported(what: str, status: int = 400) -> Unsupported:
    return Unsupported(f"sgpo's gateway cannot meter {what}.", status)


def picked(body: Body, *keys: str) -> Body:
    return {key: body[key] for key in keys if body.get(key) is not None}


def named_event(event: Body) -> str:
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"


def simplest(parts: list[Body]) -> str | list[Body]:
    """Plain text where that is all there is, since small servers take nothing else."""
    if all(part["type"] == "text" for part in parts):
        return "\n".join(part["text"] for part in parts)
    return parts


def tool_call(call_id: str, name: str, arguments: str) -> Body:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def text_of(message: Body) -> str:
    content = message.get("content") or ""
    if isinstance(content, list):
        return "\n".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    return str(content)


def _objects(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)
