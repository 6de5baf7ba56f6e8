"""What sgpo must know of each provider protocol to meter and trace a call that it does not alter.

Nothing here converts a request for sending. That is the job of `sgpo.models.translation`.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

Body = dict[str, Any]
MOST_SERVER_ITERATIONS = 10  # Anthropic pauses its own tool loop there


class Answer(NamedTuple):
    """A reply in the form of a chat completion."""

    message: Body
    finish_reason: str  # "length" if it was cut, "content_filter" if it was declined

    @property
    def text(self) -> str:
        return text_of(self.message)


class Endpoint:
    """One endpoint of a protocol. These defaults suit one that writes no text."""

    protocol: str  # its name in `models.*.protocols`
    method = "POST"
    path: str  # below the provider's versioned address
    usage_format: tuple[str, str] | None = None  # in genai-prices' terms; None if calls are free
    writes = False  # whether it generates tokens

    def smallest_request(self, text: str, seed: int) -> Body:
        """Return the body that sends this text and nothing else."""
        return {"input": text}

    def with_schema(self, body: Body, schema: Body) -> Body:
        """Return the body with a demand that the reply be JSON of this schema."""
        return body

    def with_model(self, body: Body, model: str) -> Body:
        """Return the body with another model name."""
        return body | {"model": model}

    def streams(self, body: Body) -> bool:
        """Return whether the request asks for a stream."""
        return bool(body.get("stream"))

    def output_limit(self, body: Body) -> int | None:
        """Return the most tokens that the request lets one generation have, if it says."""
        return None

    def with_output_limit(self, body: Body, tokens: int, chat_field: str) -> Body:
        """Return the body with this limit. `chat_field` names it in a chat request without one."""
        return body

    def can_lower_limit(self, body: Body) -> bool:
        """Return whether the request may be given a lower output limit to fit a cap."""
        return self.writes

    def least_output_limit(self, body: Body) -> int:
        """Return the lowest limit with which the request is still valid."""
        return 16  # the least that OpenAI's responses accept

    def generations(self, body: Body) -> int:
        """Return how many alternative replies the request asks for."""
        return 1

    def iterations(self, body: Body) -> int:
        """Return how often the provider may run the model for this one request."""
        return 1

    def provider_tools(self, body: Body) -> list[str]:
        """Return the names of the tools that the provider would run, at a cost with no bound."""
        return []

    def assemble(self, events: Sequence[Body]) -> Body:
        """Return the reply that a stream's events add up to, or {} if it ended early."""
        return {}

    def is_complete(self, reply: Body) -> bool:
        """Return whether a reply with a good status holds what was asked for."""
        return bool(reply)

    def messages(self, body: Body) -> list[Body]:
        """Return the request's conversation as chat messages, for traces."""
        return []

    def tools(self, body: Body) -> list[Body]:
        """Return the request's functions as chat tools, for transcripts."""
        return []

    def answer(self, reply: Body) -> Answer | None:
        """Return the first reply as a chat message, or None if this endpoint writes none."""
        return None

    def error_body(self, status: int, message: str) -> Body:
        """Return an error of sgpo's own, in the shape that this protocol's clients read."""
        kind = "server_error" if status >= 500 else "invalid_request_error"
        code = "invalid_api_key" if status == 401 else None
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def positive(value: Any, field: str) -> int | None:
    """Return a count from a request, or None if it is unset. Some servers read -1 as unset.

    Raises:
        TypeError: It is not a number, so the call's cost cannot be bounded.
    """
    if value is not None and type(value) not in (int, float):
        raise TypeError(f"{field} must be a number")
    return int(value) if value and value >= 1 else None


def tool_name(kind: str) -> str:
    """Return a provider's tool without its version: `web_search_20250305` is `web_search`."""
    return re.sub(r"(_preview)?(_\d[\d_]*)?$", "", kind)


def chat_message(role: str, texts: Iterable[str], tool_calls: Sequence[Body] = ()) -> Body:
    message: Body = {"role": role, "content": "\n".join(texts)}
    if tool_calls:
        message["tool_calls"] = list(tool_calls)
    return message


def chat_tool(name: Any, description: Any, parameters: Any) -> Body:
    function = {"name": name, "description": description or "", "parameters": parameters or {}}
    return {"type": "function", "function": function}


def tool_call(call_id: Any, name: Any, arguments: str) -> Body:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def tool_result(call_id: Any, content: Any) -> Body:
    return {"role": "tool", "tool_call_id": call_id, "content": text_of({"content": content})}


def text_of(message: Body) -> str:
    """Return the text of a message whose content is a string or a list of parts."""
    content = message.get("content") or ""
    if isinstance(content, list):
        return "\n".join(str(part["text"]) for part in objects(content) if "text" in part)
    return str(content)


def objects(value: Any) -> list[Body]:
    """Return the objects in a JSON list. One object counts as a list of one."""
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, dict)]
