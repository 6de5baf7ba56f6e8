"""OpenAI's chat completions and embeddings."""

import base64
import json
import struct
from collections.abc import Iterator

from sgpo.models.protocols import checked, picked
from sgpo.models.provider import Body, Rejected

FORWARDED = (
    "messages", "tools", "tool_choice", "parallel_tool_calls", "temperature", "top_p", "stop", "n",
    "seed", "response_format", "presence_penalty", "frequency_penalty", "logit_bias", "logprobs",
    "top_logprobs", "reasoning_effort",
)  # fmt: skip


class Chat:
    def to_request(self, body: Body) -> Body:
        limit = body.get("max_completion_tokens") or body.get("max_tokens")
        return checked(picked(body, *FORWARDED) | {"max_tokens": limit})

    def to_reply(self, reply: Body, body: Body) -> Body:
        choices = [c | {"message": {"content": None, **c["message"]}} for c in reply["choices"]]
        return reply | {"choices": choices}

    def to_events(self, reply: Body, body: Body) -> Iterator[str]:
        frame = picked(reply, "id", "created", "model") | {"object": "chat.completion.chunk"}
        chunks = []
        for choice in reply["choices"]:
            delta, index = dict(choice["message"]), {"index": choice["index"]}
            if calls := delta.get("tool_calls"):
                delta["tool_calls"] = [call | {"index": n} for n, call in enumerate(calls)]
            end = {"delta": {}, "finish_reason": choice.get("finish_reason")}
            chunks.append(frame | {"choices": [index | {"delta": delta, "finish_reason": None}]})
            chunks.append(frame | {"choices": [index | end]})
        if isinstance(options := body.get("stream_options"), dict) and options.get("include_usage"):
            chunks.append(frame | {"choices": [], "usage": reply.get("usage")})
        yield from (f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)
        yield "data: [DONE]\n\n"


class Embeddings:
    def to_request(self, body: Body) -> Body:
        if not body.get("input") or not isinstance(body["input"], str | list) or body.get("stream"):
            raise Rejected("input must be a text or a list, and cannot be streamed.")
        return picked(body, "input", "dimensions")

    def to_reply(self, reply: Body, body: Body) -> Body:
        if body.get("encoding_format") != "base64":
            return reply
        return reply | {"data": [d | {"embedding": _packed(d["embedding"])} for d in reply["data"]]}

    def to_events(self, reply: Body, body: Body) -> Iterator[str]:
        return iter(())


def _packed(vector: list[float]) -> str:
    return base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()


def to_error(status: int, message: str) -> Body:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    code = "invalid_api_key" if status == 401 else None
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}
