"""Getting a job's request to its model: as it is if the provider speaks its protocol."""

import json

from sgpo.errors import InputError
from sgpo.models.calls import OnEvents, Request, Response
from sgpo.models.failures import ModelNotFound, Rejected, message_of
from sgpo.models.meter import Meter
from sgpo.models.protocols.responses import RESPONSES, Compaction
from sgpo.models.provider import Provider
from sgpo.models.translation.converters import translate
from sgpo.models.usage import UsageScope

BYTES_A_TOKEN = 4


def check_bounded(request: Request, provider: Provider) -> None:
    """Raise `Rejected` unless the request's cost has a bound, or the user has waived that."""
    endpoint, body = request.endpoint, request.body
    try:
        tools = endpoint.provider_tools(body)
        for read in (
            endpoint.output_limit,
            endpoint.least_output_limit,
            endpoint.generations,
            endpoint.iterations,
        ):
            read(body)
        endpoint.with_model(body, provider.model)
        dict(body.get("stream_options") or {})
    except (TypeError, AttributeError, ValueError, OverflowError) as error:
        raise Rejected(f"The request has a field of the wrong type: {error}.") from None
    if refused := sorted(set(tools) - set(provider.config.allow)):
        raise Rejected(
            f"The provider would run {', '.join(refused)}, whose cost has no bound. To admit it, "
            f"and give up the hard cap, set {provider.section}.allow = {json.dumps(refused)}."
        )


def dispatch(
    request: Request, meter: Meter, usage: UsageScope, on_events: OnEvents | None
) -> Response:
    """Return the response in the request's own protocol. It raises what `Meter.complete` does."""
    provider = meter.provider(request.model)
    try:
        if provider.speaks(request.endpoint):
            try:
                return meter.complete(request, usage, on_events)
            except ModelNotFound as missing:
                if not _lacks_responses(request, provider, missing):
                    raise
                provider.protocols = [p for p in provider.protocols if p != RESPONSES.protocol]
        return _translated(request, meter, usage)
    except ModelNotFound as missing:
        # The name is the harness's own, or the server may serve the model and lack only this.
        if provider.config.keeps_names or (missing.maybe_endpoint and _is_optional(request)):
            raise Rejected(message_of(missing.response), 404, missing.response) from None
        if not request.endpoint.writes and provider.section == "models.agent":
            raise InputError(
                f"{missing} An embedding model needs its own [models.routes]."
            ) from None
        raise


def _lacks_responses(request: Request, provider: Provider, missing: ModelNotFound) -> bool:
    """Many servers of OpenAI's protocol have chat completions only, and say so with a 404."""
    guessed = provider.address.own_url and not provider.config.protocols
    return bool(guessed) and request.endpoint is RESPONSES and missing.maybe_endpoint


def _is_optional(request: Request) -> bool:
    """Return whether it counts tokens, compacts a conversation or follows a response up."""
    return not request.endpoint.usage_format or isinstance(request.endpoint, Compaction)


def _translated(request: Request, meter: Meter, usage: UsageScope) -> Response:
    if not (request.endpoint.usage_format or request.response_id):
        # A count of tokens, which only the protocol's own provider knows exactly.
        tokens = len(json.dumps(request.body)) // BYTES_A_TOKEN
        name = "totalTokens" if request.endpoint.protocol == "gemini" else "input_tokens"
        return Response.of_json({name: tokens})
    provider = meter.provider(request.model)
    translation = translate(request, provider)
    provider.translated.append(request)
    try:
        return translation.translate_back(meter.complete(translation.request, usage))
    except Rejected as refusal:  # the provider's own body would be in another protocol's shape
        raise Rejected(str(refusal), refusal.status) from None
