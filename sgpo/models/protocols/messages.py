"""Anthropic's messages."""

import json
import secrets
from collections.abc import Iterator

from sgpo.models.protocols import checked, named_event, picked, simplest, tool_call, unsupported
from sgpo.models.provider import Body

STOP_REASONS = {"length": "max_tokens", "tool_calls": "tool_use", "content_filter": "refusal"}
ERRORS = {401: "authentication_error", 404: "not_found_error", 413: "request_too_large"}


class Messages:
    def to_request(self, body: Body) -> Body:
        system = (
            [{"role": "system", "content": _content(body["system"])}] if body.get("system") else []
        )
        form = (body.get("output_config") or {}).get("format") or body.get("output_format")
        schema = form and {"name": "output", "schema": form["schema"]}
        return checked({
            **picked(body, "temperature", "top_p", "max_tokens"),
            "messages": system + [turn for message in body["messages"] for turn in _turns(message)],
            "stop": body.get("stop_sequences") or None,
            "tools": [_function(tool) for tool in body.get("tools") or []] or None,
            "tool_choice": _choice(body["tool_choice"]) if body.get("tool_choice") else None,
            "response_format": schema and {"type": "json_schema", "json_schema": schema},
        })  # fmt: skip

    def to_reply(self, reply: Body, body: Body) -> Body:
        choice, usage = reply["choices"][0], reply.get("usage") or {}
        text, calls = choice["message"].get("content"), choice["message"].get("tool_calls") or []
        blocks = [{"type": "text", "text": text or ""}] if text or not calls else []
        return {
            "id": f"msg_{secrets.token_hex(12)}",
            "type": "message",
            "role": "assistant",
            "model": body.get("model"),
            "content": blocks + [_tool_use(call) for call in calls],
            "stop_reason": STOP_REASONS.get(
                choice.get("finish_reason"), "tool_use" if calls else "end_turn"
            ),
            "stop_sequence": None,
            "usage": {
                "input_tokens": usage.get("prompt_tokens", 0),
                "output_tokens": usage.get("completion_tokens", 0),
            },
        }

    def to_events(self, reply: Body, body: Body) -> Iterator[str]:
        begun: Body = reply | {
            "content": [],
            "stop_reason": None,
            "usage": reply["usage"] | {"output_tokens": 0},
        }
        yield named_event({"type": "message_start", "message": begun})
        for index, block in enumerate(reply["content"]):
            if block["type"] == "text":
                empty, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
            else:
                empty = block | {"input": {}}
                delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            yield named_event(
                {"type": "content_block_start", "index": index, "content_block": empty}
            )
            yield named_event({"type": "content_block_delta", "index": index, "delta": delta})
            yield named_event({"type": "content_block_stop", "index": index})
        ending = {"stop_reason": reply["stop_reason"], "stop_sequence": None}
        yield named_event({"type": "message_delta", "delta": ending, "usage": reply["usage"]})
        yield named_event({"type": "message_stop"})


def to_error(status: int, message: str) -> Body:
    kind = ERRORS.get(status, "api_error" if status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": message}}


def _turns(message: Body) -> Iterator[Body]:
    """A tool's result is a block here, and a turn of its own in chat."""
    if isinstance(blocks := message["content"], str):
        blocks = [{"type": "text", "text": blocks}]
    calls, rest = [], []
    for block in blocks:
        if block["type"] == "tool_result":
            content = _content(block.get("content") or "")
            yield {"role": "tool", "tool_call_id": block["tool_use_id"], "content": content}
        elif block["type"] == "tool_use":
            calls.append(tool_call(block["id"], block["name"], json.dumps(block["input"])))
        elif "thinking" not in block["type"]:
            rest.append(block)
    if rest or calls:
        turn = {"role": message["role"], "content": _content(rest) if rest else None}
        yield turn | ({"tool_calls": calls} if calls else {})


def _content(content: str | list[Body]) -> str | list[Body]:
    return content if isinstance(content, str) else simplest([_part(block) for block in content])


def _part(block: Body) -> Body:
    if block["type"] == "text":
        return picked(block, "type", "text")
    if block["type"] == "image":
        source = block["source"]
        url = source.get("url") or f"data:{source['media_type']};base64,{source['data']}"
        return {"type": "image_url", "image_url": {"url": url}}
    raise unsupported(f"content of type {block['type']}")


def _function(tool: Body) -> Body:
    if "input_schema" not in tool:
        raise unsupported("a tool that the provider runs")
    function = picked(tool, "name", "description") | {"parameters": tool["input_schema"]}
    return {"type": "function", "function": function}


def _choice(choice: Body) -> str | Body:
    if choice["type"] == "tool":
        return {"type": "function", "function": {"name": choice["name"]}}
    return "required" if choice["type"] == "any" else str(choice["type"])


def _tool_use(call: Body) -> Body:
    try:
        arguments = {**json.loads(call["function"]["arguments"])}
    except (ValueError, TypeError):  # this protocol has no way to carry broken arguments
        arguments = {}
    return {
        "type": "tool_use",
        "id": call["id"],
        "name": call["function"]["name"],
        "input": arguments,
    }
