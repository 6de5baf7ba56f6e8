"""A request to a model, and its response."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from sgpo.models.protocols import Answer, Body, Endpoint
from sgpo.models.protocols.responses import Stored, input_items

EVENT_STREAM = "text/event-stream"
# Headers that describe one connection, and so are never passed on, in either direction.
HOP_HEADERS = frozenset({
    "accept-encoding", "connection", "content-encoding", "content-length", "cookie", "expect",
    "host", "keep-alive", "proxy-authorization", "proxy-connection", "set-cookie", "te", "trailer",
    "transfer-encoding", "upgrade",
})  # fmt: skip

OnEvents = Callable[[Mapping[str, str], bytes], None]
"""Takes a stream's headers and its next whole events, as they arrive."""


@dataclass(frozen=True)
class Request:
    """One call, as its sender made it, without the sender's key."""

    endpoint: Endpoint
    model: str  # the name that the sender asked for
    body: Body
    headers: Mapping[str, str] = field(default_factory=dict)  # with names in lower case
    bearer: bool = False  # its key came in `Authorization`; Anthropic takes one in either header
    query: Mapping[str, str] = field(default_factory=dict)
    version: str = ""  # from the path, such as "v1beta"
    response_id: str = ""  # from the path, if it fetches or cancels an earlier response
    stored: Mapping[str, Stored] = field(default_factory=dict)  # from the job's earlier responses
    translated: bool = False  # into a chat or embeddings request, which litellm then sends

    @property
    def streams(self) -> bool:
        return self.endpoint.streams(self.body)

    @property
    def feature_headers(self) -> dict[str, str]:
        """The headers that change what a model does."""
        return {
            name: value
            for name, value in self.headers.items()
            if name.endswith("-beta") or name == "anthropic-version"
        }

    @property
    def whole_body(self) -> Body:
        """The body, with the conversation that its `previous_response_id` stands for, if known."""
        body = dict(self.body)
        if earlier := self.stored.get(str(body.get("previous_response_id"))):
            del body["previous_response_id"]
            body["input"] = earlier.items + input_items(body)
        return body

    def with_body(self, body: Body) -> Self:
        return replace(self, body=body)


@dataclass(frozen=True)
class Response:
    """What the sender of a request gets."""

    status: int
    headers: Mapping[str, str]  # with names in lower case
    content: bytes
    body: Body  # the content as JSON; for a stream, what its events add up to

    @classmethod
    def of_json(cls, body: Body, status: int = 200) -> Self:
        return cls(status, {"content-type": "application/json"}, json.dumps(body).encode(), body)


@dataclass(frozen=True)
class Call:
    """A finished call in the form of a chat completion, whatever its protocol."""

    model: str  # the name that the sender asked for
    messages: list[Body]
    tools: list[Body]
    answer: Answer | None  # None for embeddings
    descriptions: Sequence[str] = ()  # of its tools, and of the fields in any of its schemas
    output_schema: object = None
    answered_by: str = ""  # the model's name in the response, which often has its version
