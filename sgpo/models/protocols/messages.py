"""Anthropic's Messages protocol."""

import json
from collections.abc import Sequence
from contextlib import suppress

from sgpo.models.protocols import (
    MOST_SERVER_ITERATIONS,
    Answer,
    Body,
    Endpoint,
    chat_message,
    chat_tool,
    objects,
    positive,
    text_of,
    tool_call,
    tool_name,
    tool_result,
)

# The client runs these. The provider runs a tool search, but it has a bound: see `iterations`.
_BOUNDED_TOOLS = ("custom", "bash", "text_editor", "computer", "browser", "memory", "tool_search")
_ENDINGS = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
}
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
}


class _AnthropicEndpoint(Endpoint):
    protocol = "messages"

    def smallest_request(self, text: str, seed: int) -> Body:
        return {"messages": [{"role": "user", "content": text}]}

    def error_body(self, status: int, message: str) -> Body:
        kind = _ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message}}


class TokenCount(_AnthropicEndpoint):
    path = "/messages/count_tokens"


class Messages(_AnthropicEndpoint):
    path = "/messages"
    usage_format = ("anthropic", "default")
    writes = True

    def with_schema(self, body: Body, schema: Body) -> Body:
        return body | {"output_config": {"format": {"type": "json_schema", "schema": schema}}}

    def output_limit(self, body: Body) -> int | None:
        return positive(body.get("max_tokens"), "max_tokens")

    def with_output_limit(self, body: Body, tokens: int, chat_field: str) -> Body:
        return body | {"max_tokens": tokens}

    def least_output_limit(self, body: Body) -> int:
        thinking = positive((body.get("thinking") or {}).get("budget_tokens"), "budget_tokens")
        return super().least_output_limit(body) + (thinking or 0)

    def iterations(self, body: Body) -> int:
        if any(kind.startswith("tool_search") for kind in _tool_kinds(body)):
            return MOST_SERVER_ITERATIONS
        edits = objects((body.get("context_management") or {}).get("edits"))
        compacts = any(str(edit.get("type")).startswith("compact") for edit in edits)
        return 2 if compacts or body.get("compaction") else 1

    def provider_tools(self, body: Body) -> list[str]:
        kinds = [kind for kind in _tool_kinds(body) if not kind.startswith(_BOUNDED_TOOLS)]
        if body.get("mcp_servers"):
            kinds.append("mcp")
        if body.get("fallbacks"):  # other models, at other prices
            kinds.append("fallbacks")
        return [tool_name(kind).removesuffix("_toolset") for kind in kinds]

    def assemble(self, events: Sequence[Body]) -> Body:
        reply: Body = {"usage": {}}
        blocks: dict[int, Body] = {}
        deltas: dict[int, list[Body]] = {}
        for event in events:
            match event.get("type"):
                case "message_start":
                    reply |= event["message"]
                case "content_block_start":
                    blocks[event["index"]] = event["content_block"]
                case "content_block_delta":
                    deltas.setdefault(event["index"], []).append(event["delta"])
                case "message_delta":
                    counted = {k: v for k, v in event.get("usage", {}).items() if v is not None}
                    reply |= event["delta"] | {"usage": reply["usage"] | counted}
        if not reply.get("stop_reason"):
            return {}
        return reply | {"content": [_joined(b, deltas.get(n, [])) for n, b in blocks.items()]}

    def is_complete(self, reply: Body) -> bool:
        return isinstance(reply.get("content"), list)

    def messages(self, body: Body) -> list[Body]:
        system = text_of({"content": body.get("system")})
        messages = [chat_message("system", [system])] if system else []
        for turn in objects(body.get("messages")):
            blocks = objects(turn.get("content"))
            results = [block for block in blocks if block.get("type") == "tool_result"]
            for result in results:
                failed = {"is_error": True} if result.get("is_error") else {}
                messages.append(
                    tool_result(result.get("tool_use_id"), result.get("content")) | failed
                )
            if not results or len(results) < len(blocks):
                messages.append(_as_message(turn.get("role", "user"), turn))
        return messages

    def tools(self, body: Body) -> list[Body]:
        return [
            chat_tool(tool.get("name"), tool.get("description"), tool.get("input_schema"))
            for tool in objects(body.get("tools"))
        ]

    def answer(self, reply: Body) -> Answer:
        ending = _ENDINGS.get(reply.get("stop_reason", ""), "stop")
        return Answer(_as_message("assistant", reply), ending)


def _tool_kinds(body: Body) -> list[str]:
    return [str(tool.get("type") or "custom") for tool in objects(body.get("tools"))]


def _as_message(role: str, turn: Body) -> Body:
    calls = [
        tool_call(block.get("id"), block.get("name"), json.dumps(block.get("input")))
        for block in objects(turn.get("content"))
        if block.get("type") == "tool_use"
    ]
    return chat_message(role, [text_of(turn)], calls)


def _joined(block: Body, deltas: list[Body]) -> Body:
    if block.get("type") == "text":
        return block | {"text": block["text"] + "".join(d.get("text", "") for d in deltas)}
    with suppress(ValueError):  # a reply that is cut ends in the middle of its JSON
        return block | {"input": json.loads("".join(d.get("partial_json", "") for d in deltas))}
    return block


MESSAGES, MESSAGES_TOKEN_COUNT = Messages(), TokenCount()
