"""Sending a chat or embeddings request through litellm, to a provider with another protocol."""

import json
import re
from collections.abc import Iterator
from typing import Any

import httpx

from sgpo.models.calls import Request
from sgpo.models.failures import Rejected
from sgpo.models.protocols import Body, objects
from sgpo.models.protocols.chat import CHAT, EMBEDDINGS
from sgpo.models.translation.library import load_litellm
from sgpo.models.transport import Part, Parts, end_to_end
from sgpo.models.vendors import Address

# Only these become its arguments. Others, such as `api_base`, would steer litellm itself.
_FIELDS = (
    "messages", "tools", "tool_choice", "parallel_tool_calls", "temperature", "top_p", "stop", "n",
    "seed", "response_format", "presence_penalty", "frequency_penalty", "logit_bias", "logprobs",
    "top_logprobs", "reasoning_effort", "thinking", "verbosity", "max_tokens",
    "max_completion_tokens", "user", "service_tier", "input", "dimensions",
)  # fmt: skip
_LINK = re.compile(r"\s*(?!data:)[a-z][a-z0-9+.-]*://", re.I)


def send_through_litellm(
    name: str, address: Address, request: Request, timeout_seconds: float
) -> Parts:
    """Yield the whole response. An error keeps the provider's own status, headers and body."""
    try:
        reply = call_litellm(name, address, request, timeout=timeout_seconds)
    except Rejected:
        raise
    except Exception as error:  # litellm's errors share no base class of their own
        yield _failure(error)
    else:
        content = json.dumps(reply.model_dump(exclude_none=True, warnings=False)).encode()
        yield Part(200, {"content-type": "application/json"}, content)


def call_litellm(name: str, address: Address, request: Request, **options: Any) -> Any:
    """Make one call, without a stream, and return litellm's own reply.

    Raises:
        Rejected: The request names media by URL, which litellm might fetch from this machine.
    """
    if link := next(_links(request.body), None):
        raise Rejected(
            f"sgpo does not fetch {link[:200]}, and this call is translated for {name}, which "
            "might need that. Send the file's bytes, or use the provider's own protocol."
        )
    litellm = load_litellm()
    call = litellm.embedding if request.endpoint is EMBEDDINGS else litellm.completion
    fields = {key: request.body[key] for key in _FIELDS if request.body.get(key) is not None}
    if address.api_version:
        options["api_version"] = address.api_version
    return call(
        model=name,
        api_base=address.litellm_url,
        # A server of one's own needs no key, but the client insists on one.
        api_key=address.key or ("none" if address.own_url and address.protocols else None),
        max_retries=0,  # its own retries would be billed without a reservation
        drop_params=True,
        **json.loads(json.dumps(fields)),  # a copy, since it changes what it is given
        **options,
    )


def _links(body: Body) -> Iterator[str]:
    """Find the URLs in a request's media. One in a text is only text."""
    parts = (part for m in objects(body.get("messages")) for part in objects(m.get("content")))
    pending: list[Any] = [{k: v for k, v in part.items() if k != "text"} for part in parts]
    pending += [m.get("images") for m in objects(body.get("messages"))]
    while pending:
        node = pending.pop()
        if isinstance(node, dict | list):
            pending += node.values() if isinstance(node, dict) else node
        elif isinstance(node, str) and _LINK.match(node):
            yield node


def _failure(error: Exception) -> Part:
    """Look behind litellm's error, which has another status than the provider's in many cases.

    Raises:
        httpx.RequestError: No response came.
    """
    causes = list(_causes(error))
    kinds = {kind.__name__ for cause in causes for kind in type(cause).__mro__}
    if kinds & {"ConnectError", "ConnectTimeout"}:
        raise httpx.ConnectError(str(causes[-1]))
    if "TimeoutException" in kinds:
        raise httpx.ReadTimeout("")
    for cause in reversed(causes):
        if "HTTPStatusError" in {kind.__name__ for kind in type(cause).__mro__}:
            response = cause.response  # type: ignore[attr-defined]
            return Part(response.status_code, end_to_end(response.headers), response.content)
    status, said = getattr(error, "status_code", 500), str(error).split("\nTraceback")[0]
    if status >= 500:  # it failed on the reply, or lost the connection
        raise httpx.ReadError(said)
    content = json.dumps(CHAT.error_body(status, said.removeprefix("litellm."))).encode()
    return Part(status, {"content-type": "application/json"}, content)


def _causes(error: BaseException) -> Iterator[BaseException]:
    cause: BaseException | None = error
    for _ in range(20):  # litellm re-raises errors in circles
        if cause is not None:
            yield cause
            cause = cause.__cause__ or cause.__context__
