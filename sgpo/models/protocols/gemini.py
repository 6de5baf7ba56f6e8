"""Google's Gemini protocol. The model is named in the path, and each field has two spellings."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic.alias_generators import to_snake

from sgpo.models.protocols import (
    Answer,
    Body,
    Endpoint,
    chat_message,
    chat_tool,
    objects,
    positive,
    tool_call,
    tool_result,
)

_CLIENT_TOOLS = ("function_declarations", "computer_use")
_COMMON_NAMES = {"google_search": "web_search", "google_search_retrieval": "web_search"}
_FILTERED = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII")
_STATUSES = {401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED", 404: "NOT_FOUND", 503: "UNAVAILABLE"}


class _GeminiEndpoint(Endpoint):
    protocol = "gemini"

    def __init__(self, method: str) -> None:
        self.path = f"/models/{{model}}:{method}"

    def smallest_request(self, text: str, seed: int) -> Body:
        return {"contents": [{"role": "user", "parts": [{"text": text}]}]}

    def with_model(self, body: Body, model: str) -> Body:
        renamed: Body = {"model": f"models/{model}"} if "model" in body else {}
        if "requests" in body:
            renamed["requests"] = [self.with_model(one, model) for one in body["requests"]]
        return body | renamed

    def streams(self, body: Body) -> bool:
        return "stream" in self.path

    def error_body(self, status: int, message: str) -> Body:
        name = _STATUSES.get(status, "INVALID_ARGUMENT")
        return {"error": {"code": status, "message": message, "status": name}}


class Embeddings(_GeminiEndpoint):
    usage_format = ("google", "default")

    def smallest_request(self, text: str, seed: int) -> Body:
        one = {"model": "", "content": {"parts": [{"text": text}]}}
        return {"requests": [one]} if "batch" in self.path else one


class Generation(_GeminiEndpoint):
    usage_format = ("google", "default")
    writes = True

    def smallest_request(self, text: str, seed: int) -> Body:
        return super().smallest_request(text, seed) | {"generationConfig": {"seed": seed}}

    def with_schema(self, body: Body, schema: Body) -> Body:
        form = {"responseMimeType": "application/json", "responseJsonSchema": schema}
        return body | {_spelling(body, "generationConfig"): settings_of(body) | form}

    def output_limit(self, body: Body) -> int | None:
        return positive(field(settings_of(body), "maxOutputTokens"), "maxOutputTokens")

    def with_output_limit(self, body: Body, tokens: int, chat_field: str) -> Body:
        settings = settings_of(body)
        limited = settings | {_spelling(settings, "maxOutputTokens"): tokens}
        return body | {_spelling(body, "generationConfig"): limited}

    def generations(self, body: Body) -> int:
        return positive(field(settings_of(body), "candidateCount"), "candidateCount") or 1

    def provider_tools(self, body: Body) -> list[str]:
        tools = objects(body.get("tools"))
        kinds = [to_snake(kind) for tool in tools for kind in tool if tool[kind] is not None]
        return [_COMMON_NAMES.get(kind, kind) for kind in kinds if kind not in _CLIENT_TOOLS]

    def assemble(self, events: Sequence[Body]) -> Body:
        reply: Body = {key: value for event in events for key, value in event.items()}
        pieces = [piece for event in events for piece in objects(event.get("candidates"))[:1]]
        endings = [piece["finishReason"] for piece in pieces if piece.get("finishReason")]
        if not endings:
            return reply if _is_blocked(reply) else {}
        parts = [part for piece in pieces for part in _parts(piece.get("content"))]
        return reply | {"candidates": [{"content": {"parts": parts}, "finishReason": endings[-1]}]}

    def is_complete(self, reply: Body) -> bool:
        return bool(objects(reply.get("candidates"))) or _is_blocked(reply)

    def messages(self, body: Body) -> list[Body]:
        system = [_as_message("system", part) for part in objects(field(body, "systemInstruction"))]
        messages = [message for message in system if message["content"]]
        for turn in objects(body.get("contents")):
            results = [r for part in _parts(turn) for r in objects(field(part, "functionResponse"))]
            messages += [tool_result(_call_id(r), json.dumps(r.get("response"))) for r in results]
            if len(results) < len(_parts(turn)):
                role = "assistant" if turn.get("role") == "model" else "user"
                messages.append(_as_message(role, turn))
        return messages

    def tools(self, body: Body) -> list[Body]:
        return [
            chat_tool(
                function.get("name"),
                function.get("description"),
                function.get("parameters") or field(function, "parametersJsonSchema"),
            )
            for tool in objects(body.get("tools"))
            for function in objects(field(tool, "functionDeclarations"))
        ]

    def answer(self, reply: Body) -> Answer:
        candidates = objects(reply.get("candidates")) or [{"finishReason": "SAFETY"}]
        message = _as_message("assistant", candidates[0].get("content"))
        if any(candidate.get("finishReason") == "MAX_TOKENS" for candidate in candidates):
            return Answer(message, "length")
        filtered = candidates[0].get("finishReason") in _FILTERED
        return Answer(message, "content_filter" if filtered else "stop")


def field(holder: Body, name: str) -> Any:
    """Return a field by its camel-case name, whichever way it is spelled."""
    return holder.get(_spelling(holder, name))


def settings_of(body: Body) -> Body:
    return field(body, "generationConfig") or {}


def _spelling(holder: Body, name: str) -> str:
    return name if name in holder or to_snake(name) not in holder else to_snake(name)


def _parts(content: Any) -> list[Body]:
    return [part for holder in objects(content) for part in objects(holder.get("parts"))]


def _call_id(call: Body) -> Any:
    return call.get("id") or call.get("name")


def _is_blocked(reply: Body) -> bool:
    return bool((reply.get("promptFeedback") or {}).get("blockReason"))


def _as_message(role: str, content: Any) -> Body:
    parts = _parts(content)
    text = "".join(str(part.get("text") or "") for part in parts if not part.get("thought"))
    calls = [
        tool_call(_call_id(call), call.get("name"), json.dumps(call.get("args") or {}))
        for part in parts
        for call in objects(field(part, "functionCall"))
    ]
    return chat_message(role, [text], calls)


GENERATION, STREAMED_GENERATION = Generation("generateContent"), Generation("streamGenerateContent")
GEMINI_TOKEN_COUNT = _GeminiEndpoint("countTokens")
GEMINI_EMBEDDINGS = (Embeddings("embedContent"), Embeddings("batchEmbedContents"))
