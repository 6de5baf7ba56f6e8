"""Which fields of a request are lost in translation.

No list of them is kept. Each field is taken out in turn, and it is lost if the provider would get
the same request without it. Nothing is sent.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sgpo.models.calls import Request
from sgpo.models.protocols import Body, objects
from sgpo.models.provider import Provider
from sgpo.models.translation.converters import translate
from sgpo.models.translation.sending import call_litellm

# These say what a thing is, or are answered by the gateway itself.
_STRUCTURAL = {
    "model", "type", "role", "id", "status", "stream", "stream_options", "encoding_format",
}  # fmt: skip
_OPAQUE = {
    "parameters", "input_schema", "schema", "args", "response", "metadata", "cache_control",
    "responseSchema", "responseJsonSchema", "parametersJsonSchema", "parameters_json_schema",
}  # fmt: skip
Path = tuple[str, ...]


class _Captured(BaseException):
    """Ends a call just before it would leave. litellm would swallow an `Exception`."""


def lost_fields(request: Request, provider: Provider) -> list[str]:
    """Return the dotted names of the fields and headers that never reach the provider."""
    whole, lost = _outgoing(request, provider), list[Path]()
    for path in dict.fromkeys(_paths(request.body, ())):
        if whole is None or any(path[: len(outer)] == outer for outer in lost):
            continue
        if _outgoing(request.with_body(_without(request.body, path)), provider) == whole:
            lost.append(path)
    headers = [f"the {name} header" for name in request.feature_headers if name.endswith("-beta")]
    return [".".join(path) for path in lost] + headers


def _outgoing(request: Request, provider: Provider) -> Any:
    """Return the body that the provider would get, or None if the request cannot be sent."""

    def capture(call: Body) -> None:
        raise _Captured(call["additional_args"].get("complete_input_dict"))

    try:
        with suppress(Exception):
            chat = translate(request, provider).request
            call_litellm(provider.name, provider.address, chat, logger_fn=capture)
    except _Captured as captured:
        return captured.args[0]
    return None


def _paths(node: Any, above: Path) -> Iterator[Path]:
    """Yield the path of each field that says something, outer ones first."""
    for holder in objects(node):
        for key, value in holder.items():
            if key in _STRUCTURAL or value in (None, "", [], {}, "auto") or value is False:
                continue
            yield (*above, key)
            if key not in _OPAQUE and not (key == "input" and isinstance(value, dict)):
                yield from _paths(value, (*above, key))


def _without(node: Any, path: Path) -> Any:
    if isinstance(node, list):
        return [_without(item, path) for item in node]
    if not isinstance(node, dict) or path[0] not in node:
        return node
    if not path[1:]:
        return {key: value for key, value in node.items() if key != path[0]}
    return node | {path[0]: _without(node[path[0]], path[1:])}
