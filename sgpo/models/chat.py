"""OpenAI chat completions: what the gateway forwards, and how it replies."""

import json
from collections.abc import Iterator
from typing import Any

from sgpo.models.provider import Body, Rejected

# Other arguments, such as `api_base` or `mock_response`, would change what litellm itself does.
FORWARDED = {
    "messages", "tools", "tool_choice", "parallel_tool_calls", "temperature", "top_p", "stop", "n",
    "seed", "response_format", "presence_penalty", "frequency_penalty", "logit_bias", "logprobs",
    "top_logprobs", "reasoning_effort", "max_tokens",
}  # fmt: skip


def to_request(body: Body) -> Body:
    body = body | {"max_tokens": body.get("max_completion_tokens") or body.get("max_tokens")}
    request = {key: value for key, value in body.items() if key in FORWARDED and value is not None}
    messages, tools = request.get("messages"), request.get("tools", [])
    if not _objects(messages) or not messages or not all("role" in m for m in messages):
        raise Rejected("messages must be a list of objects, each with a role.")
    if not _objects(tools) or any(tool.get("type") != "function" for tool in tools):
        raise Rejected("Only function tools can be metered.")
    for key in ("n", "max_tokens"):
        if type(request.get(key, 1)) is not int or request.get(key, 1) < 1:
            raise Rejected(f"{key} must be a whole number above zero.")
    return request


def _objects(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def to_events(reply: Body, body: Body) -> Iterator[str]:
    """The reply as a stream. The provider is called without one, so that its usage is exact."""
    frame = {key: reply.get(key) for key in ("id", "created", "model")}
    frame["object"] = "chat.completion.chunk"
    chunks = []
    for choice in reply["choices"]:
        delta = dict(choice["message"])
        if calls := delta.get("tool_calls"):
            delta["tool_calls"] = [call | {"index": index} for index, call in enumerate(calls)]
        start = {"index": choice["index"], "delta": delta, "finish_reason": None}
        end = {"index": choice["index"], "delta": {}, "finish_reason": choice.get("finish_reason")}
        chunks += [frame | {"choices": [start]}, frame | {"choices": [end]}]
    if isinstance(options := body.get("stream_options"), dict) and options.get("include_usage"):
        chunks.append(frame | {"choices": [], "usage": reply.get("usage")})
    yield from (f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)
    yield "data: [DONE]\n\n"


def to_error(status: int, message: str) -> Body:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}


def text_of(message: Body) -> str:
    content = message.get("content") or ""
    if isinstance(content, list):
        return "\n".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    return str(content)
