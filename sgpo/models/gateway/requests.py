"""From a job's HTTP request to a model request: its endpoint, its model, and the job's key."""

import json
import re
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl, unquote

from sgpo.models.calls import Request
from sgpo.models.failures import Rejected
from sgpo.models.gateway.http import Exchange
from sgpo.models.meter import UNNAMED
from sgpo.models.protocols import Body, Endpoint, chat, gemini, messages, responses
from sgpo.models.transport import end_to_end

MAX_DEPTH = 200
_ENDPOINTS = {
    (endpoint.method, endpoint.path): endpoint
    for endpoint in (
        chat.CHAT, chat.EMBEDDINGS,
        responses.RESPONSES, responses.COMPACTION, responses.RESPONSES_TOKEN_COUNT,
        *responses.FOLLOW_UPS,
        messages.MESSAGES, messages.MESSAGES_TOKEN_COUNT,
        gemini.GENERATION, gemini.STREAMED_GENERATION, gemini.GEMINI_TOKEN_COUNT,
        *gemini.GEMINI_EMBEDDINGS,
    )
}  # fmt: skip
_PATH = re.compile(
    r"(?:/openai)?(?:/(?P<version>v1(?:alpha|beta)?))*(?:/deployments/(?P<deployment>[^/]+))?"
    r"(?:/models/(?P<model>.+):(?P<method>\w+)|(?P<path>.*?))/?"
)
_RESPONSE_ID = re.compile(r"(?<=^/responses/)(?!compact$|input_tokens$)[\w=-]+")
_KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
# With these, Google would take the request for another one than was metered.
_OVERRIDES = ("x-http-method-override", "x-http-method", "x-method-override")


def endpoint_for_errors(exchange: Exchange) -> Endpoint:
    """Return an endpoint of the protocol that the client seems to speak."""
    if "anthropic-version" in exchange.headers or "/messages" in exchange.target:
        return messages.MESSAGES
    if "x-goog-api-key" in exchange.headers or "/models/" in exchange.target:
        return gemini.GENERATION
    return chat.CHAT


def read_request(exchange: Exchange, token: str) -> Request:
    """Return the request that the job made, without the job's key.

    Raises:
        Rejected: The key is not this job's, the endpoint is unknown, or the body is no JSON object.
    """
    query = dict(parse_qsl(exchange.target.partition("?")[2]))
    keys = [query.pop("key", ""), *(exchange.headers.get(name, "") for name in _KEY_HEADERS)]
    if not any(token in key for key in keys):
        raise Rejected("Use the key in the environment, which is good for this job only.", 401)
    request = parse_request(exchange.method, exchange.target, exchange.content)
    headers = end_to_end(exchange.headers)
    return replace(
        request,
        headers={n: value for n, value in headers.items() if n not in _KEY_HEADERS + _OVERRIDES},
        bearer=token in exchange.headers.get("authorization", ""),
        query={n: value for n, value in query.items() if not n.startswith("$")},
    )


def parse_request(method: str, target: str, content: bytes) -> Request:
    """Return a request's endpoint, model and body. It raises what `read_request` does."""
    path = re.sub("/+", "/", target.partition("?")[0])
    parts = _PATH.fullmatch(path)
    assert parts
    name = f"/models/{{model}}:{parts['method']}" if parts["method"] else parts["path"]
    response_id = _RESPONSE_ID.search(name)
    if not (endpoint := _ENDPOINTS.get((method, _RESPONSE_ID.sub("{id}", name)))):
        raise Rejected(
            f"sgpo's gateway cannot meter {method} {path}. It serves chat completions, "
            "responses, embeddings, Anthropic's messages and Gemini's generateContent.",
            404,
        )
    try:
        body = {} if response_id else json.loads(content)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise Rejected("The request's body must be a JSON object.")
    if _depth(body) > MAX_DEPTH:
        raise Rejected(f"The request's JSON is nested more than {MAX_DEPTH} levels deep.")
    in_path = unquote(parts["model"] or parts["deployment"] or "")
    return Request(
        endpoint,
        model=in_path or str(body.get("model") or UNNAMED),
        body=body,
        version=parts["version"] or "",
        response_id=response_id[0] if response_id else "",
    )


def _depth(body: Body) -> int:
    depth, level = 0, list[Any]([body])
    while level:
        depth += 1
        inner = (v for node in level for v in (node.values() if isinstance(node, dict) else node))
        level = [value for value in inner if isinstance(value, dict | list)]
    return depth
