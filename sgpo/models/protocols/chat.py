"""OpenAI's chat completions and embeddings."""

from collections.abc import Sequence

from sgpo.models.protocols import Answer, Body, Endpoint, objects, positive, tool_call, tool_name

LIMIT_FIELDS = ("max_completion_tokens", "max_tokens")
# Fields of OpenAI, xAI and OpenRouter that start a search, or let a dearer model answer.
_UNBOUNDED_FIELDS = {
    "web_search_options": "web_search",
    "search_parameters": "web_search",
    "plugins": "plugins",
    "models": "models",
}


class Chat(Endpoint):
    protocol = "chat"
    path = "/chat/completions"
    usage_format = ("openai", "chat")
    writes = True

    def smallest_request(self, text: str, seed: int) -> Body:
        return {"messages": [{"role": "user", "content": text}], "seed": seed}

    def with_schema(self, body: Body, schema: Body) -> Body:
        named = {"name": "reply", "schema": schema, "strict": True}
        return body | {"response_format": {"type": "json_schema", "json_schema": named}}

    def output_limit(self, body: Body) -> int | None:
        limits = (positive(body.get(field), field) for field in LIMIT_FIELDS)
        return max(filter(None, limits), default=None)

    def with_output_limit(self, body: Body, tokens: int, chat_field: str) -> Body:
        used = [field for field in LIMIT_FIELDS if body.get(field) is not None]
        return body | dict.fromkeys(used or [chat_field], tokens)

    def least_output_limit(self, body: Body) -> int:
        budgets = [t.get("budget_tokens") for t in objects(body.get("thinking"))]
        return super().least_output_limit(body) + sum(positive(b, "thinking") or 0 for b in budgets)

    def generations(self, body: Body) -> int:
        return max(positive(body.get(field), field) or 1 for field in ("n", "best_of"))

    def provider_tools(self, body: Body) -> list[str]:
        kinds = [str(tool.get("type", "function")) for tool in objects(body.get("tools"))]
        fields = [n for field, n in _UNBOUNDED_FIELDS.items() if body.get(field) not in (None, [])]
        return [tool_name(kind) for kind in kinds if kind not in ("function", "custom")] + fields

    def assemble(self, events: Sequence[Body]) -> Body:
        reply: Body = {}
        deltas: dict[int, list[Body]] = {}
        endings: dict[int, str] = {}
        for event in events:
            reply |= {key: value for key, value in event.items() if value}
            for choice in objects(event.get("choices")):
                index = choice.get("index", 0)
                deltas.setdefault(index, []).extend(objects(choice.get("delta")))
                if choice.get("finish_reason"):
                    endings[index] = choice["finish_reason"]
        if not (endings or reply.get("done")):
            return {}
        choices = [
            {"message": _joined(deltas[index]), "finish_reason": endings.get(index)}
            for index in sorted(deltas)
        ]
        return reply | {"choices": choices}

    def is_complete(self, reply: Body) -> bool:
        return any(objects(choice.get("message")) for choice in objects(reply.get("choices")))

    def messages(self, body: Body) -> list[Body]:
        return [{"role": "user", **message} for message in objects(body.get("messages"))]

    def tools(self, body: Body) -> list[Body]:
        return objects(body.get("tools"))

    def answer(self, reply: Body) -> Answer:
        choices = reply["choices"]
        cut = any(choice.get("finish_reason") == "length" for choice in choices)
        ending = "length" if cut else choices[0].get("finish_reason") or "stop"
        if choices[0]["message"].get("refusal"):
            ending = "content_filter"
        return Answer({"role": "assistant", **choices[0]["message"]}, ending)


class Embeddings(Endpoint):
    protocol = "embeddings"
    path = "/embeddings"
    usage_format = ("openai", "embeddings")

    def is_complete(self, reply: Body) -> bool:
        return bool(reply.get("data"))


def _joined(deltas: list[Body]) -> Body:
    calls: dict[int, Body] = {}
    for piece in (piece for delta in deltas for piece in objects(delta.get("tool_calls"))):
        function = piece.get("function") or {}
        begun = tool_call(piece.get("id"), function.get("name"), "")
        call = calls.setdefault(piece.get("index", len(calls)), begun)
        call["function"]["arguments"] += function.get("arguments") or ""
    text = "".join(delta["content"] for delta in deltas if isinstance(delta.get("content"), str))
    return {"content": text, "tool_calls": list(calls.values())}


CHAT, EMBEDDINGS = Chat(), Embeddings()
