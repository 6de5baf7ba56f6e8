"""OpenAI's Responses protocol."""

from collections.abc import Sequence
from typing import NamedTuple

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

# The client runs these. The provider may run a tool search, but it has a bound: see `iterations`.
_BOUNDED_TOOLS = {
    "function", "custom", "namespace", "apply_patch", "local_shell", "computer", "computer_use",
    "tool_search",
}  # fmt: skip
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_ENDINGS = {"max_output_tokens": "length", "content_filter": "content_filter"}


class Stored(NamedTuple):
    """What the provider keeps under the id of a response, or of one of its items."""

    items: list[Body]
    tokens: int


class Responses(Endpoint):
    protocol = "responses"
    path = "/responses"
    usage_format = ("openai", "responses")
    writes = True

    def with_schema(self, body: Body, schema: Body) -> Body:
        form = {"type": "json_schema", "name": "reply", "schema": schema, "strict": True}
        return body | {"text": {"format": form}}

    def output_limit(self, body: Body) -> int | None:
        return positive(body.get("max_output_tokens"), "max_output_tokens")

    def with_output_limit(self, body: Body, tokens: int, chat_field: str) -> Body:
        return body | {"max_output_tokens": tokens}

    def can_lower_limit(self, body: Body) -> bool:
        """A background response ends out of sight, where a cut would go unnoticed."""
        return not body.get("background") or self.streams(body)

    def iterations(self, body: Body) -> int:
        searches = any(
            tool.get("type") == "tool_search" and tool.get("execution") != "client"
            for tool in _declared_tools(body)
        )
        if searches or (body.get("reasoning") or {}).get("mode") == "pro":
            return MOST_SERVER_ITERATIONS
        return 2 if body.get("context_management") else 1  # compaction is a pass of its own

    def provider_tools(self, body: Body) -> list[str]:
        names = [
            tool_name(str(tool.get("type")))
            for tool in _declared_tools(body)
            if not _is_local_shell(tool)
        ]
        return [name for name in names if name not in _BOUNDED_TOOLS]

    def assemble(self, events: Sequence[Body]) -> Body:
        last = next((event for event in events if event.get("type") in _LAST_EVENTS), {})
        return dict(last.get("response") or {})

    def is_complete(self, reply: Body) -> bool:
        return isinstance(reply.get("output"), list)

    def messages(self, body: Body) -> list[Body]:
        instructions = body.get("instructions")
        system = [chat_message("system", [str(instructions)])] if instructions else []
        return system + _as_messages(input_items(body))

    def tools(self, body: Body) -> list[Body]:
        return [
            chat_tool(tool["name"], tool.get("description"), tool.get("parameters"))
            for tool in objects(body.get("tools"))
            if "name" in tool
        ]

    def answer(self, reply: Body) -> Answer:
        said = [m for m in _as_messages(objects(reply["output"])) if m["role"] == "assistant"]
        reason = (reply.get("incomplete_details") or {}).get("reason", "")
        parts = (part for item in objects(reply["output"]) for part in objects(item.get("content")))
        refused = any(part.get("type") == "refusal" for part in parts)
        ending = "content_filter" if refused else _ENDINGS.get(reason, "stop")
        return Answer(said[-1] if said else chat_message("assistant", []), ending)


class Compaction(Responses):
    path = "/responses/compact"

    def can_lower_limit(self, body: Body) -> bool:
        return False

    def with_output_limit(self, body: Body, tokens: int, chat_field: str) -> Body:
        return body


class TokenCount(Endpoint):
    protocol = "responses"
    path = "/responses/input_tokens"


class FollowUp(Endpoint):
    """Fetching or cancelling a response. It is free, since the response has been paid for."""

    protocol = "responses"

    def __init__(self, method: str, path: str) -> None:
        self.method, self.path = method, path

    def with_model(self, body: Body, model: str) -> Body:
        return body

    def assemble(self, events: Sequence[Body]) -> Body:
        return RESPONSES.assemble(events)


def input_items(body: Body) -> list[Body]:
    """Return a request's input as a list of items."""
    given = body.get("input")
    return [{"role": "user", "content": given}] if isinstance(given, str) else objects(given)


def stored_by(body: Body, reply: Body) -> dict[str, Stored]:
    """Return what a later request can refer to by id. Without usage, its size is not known."""
    usage, output = reply.get("usage") or {}, objects(reply["output"])
    if not usage.get("input_tokens"):
        return {}
    written = usage.get("output_tokens") or 0
    whole = Stored(input_items(body) + output, usage["input_tokens"] + written)
    return {str(item.get("id")): Stored([], written) for item in output} | {
        str(reply.get("id")): whole
    }


def _declared_tools(body: Body) -> list[Body]:
    """Input items can declare tools too."""
    return [tool for part in (body, *input_items(body)) for tool in objects(part.get("tools"))]


def _is_local_shell(tool: Body) -> bool:
    places = [place.get("type") for place in objects(tool.get("environment"))]
    return tool.get("type") == "shell" and places in ([], ["local"])


def _as_messages(items: list[Body]) -> list[Body]:
    """Join the items of one assistant turn into one message, and leave reasoning out."""
    messages: list[Body] = []
    for item in items:
        kind = str(item.get("type", "message"))
        if kind.endswith("_call_output"):
            messages.append(tool_result(item.get("call_id"), item.get("output")))
        elif "call_id" in item:
            if not messages or messages[-1]["role"] != "assistant":
                messages.append(chat_message("assistant", []))
            arguments = item.get("arguments") or item.get("input") or item.get("action") or ""
            call = tool_call(item["call_id"], item.get("name", kind), str(arguments))
            messages[-1].setdefault("tool_calls", []).append(call)
        elif kind == "message":
            role = item.get("role", "user")
            if role == "assistant" and messages and messages[-1]["role"] == role:
                messages[-1]["content"] = f"{messages[-1]['content']}\n{text_of(item)}".lstrip("\n")
            else:
                messages.append(chat_message(role, [text_of(item)]))
    return messages


RESPONSES, COMPACTION, RESPONSES_TOKEN_COUNT = Responses(), Compaction(), TokenCount()
FOLLOW_UPS = (FollowUp("GET", "/responses/{id}"), FollowUp("POST", "/responses/{id}/cancel"))
