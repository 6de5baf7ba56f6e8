"""Output limits: the user's, the model's own, and the lower one that a small cap may need."""

import math

from sgpo.models.bounds import worst_input_tokens
from sgpo.models.budget import Demand
from sgpo.models.calls import Request
from sgpo.models.catalogue import UNKNOWN_CLAUDE_OUTPUT_TOKENS, UNKNOWN_WORST_TOKENS
from sgpo.models.protocols.chat import CHAT
from sgpo.models.provider import Provider

FIRST_USUAL_LIMIT = 8_192  # until a reply has been seen
LEAST_USUAL_LIMIT = 1_024
HEADROOM = 4  # a lowered limit is this many times the longest reply so far


def limit_of(request: Request, provider: Provider) -> int | None:
    """Return the output limit that the provider will hold the request to, if any."""
    if request.endpoint is CHAT and provider.reads_only_max_tokens:
        return CHAT.output_limit({"max_tokens": request.body.get("max_tokens")})
    return request.endpoint.output_limit(request.body)


def with_limit(request: Request, provider: Provider, tokens: int) -> Request:
    """Return the request with this output limit, in the field that it already uses, if any."""
    if request.endpoint is CHAT and provider.reads_only_max_tokens:
        return request.with_body(request.body | {"max_tokens": tokens})
    body = request.endpoint.with_output_limit(request.body, tokens, provider.chat_limit_field)
    return request.with_body(body)


def with_configured_limit(request: Request, provider: Provider) -> Request:
    """Hold the request to the user's `max_tokens`, and give it a limit if it cannot go without."""
    asked, most = limit_of(request, provider), provider.config.max_tokens
    if most and (asked is None or asked > most):
        return with_limit(request, provider, most)
    if asked is None and _needs_limit(request, provider):
        limit = provider.published.output_tokens or UNKNOWN_CLAUDE_OUTPUT_TOKENS
        return with_limit(request, provider, limit)
    return request


def with_provider_limit_field(request: Request, provider: Provider) -> Request:
    """Rename a chat request's `max_tokens` for a provider that wants another name."""
    rename = {"max_tokens": provider.chat_limit_field}
    return request.with_body({rename.get(key, key): value for key, value in request.body.items()})


def usual_limit(longest_reply_tokens: int | None) -> int:
    """Return the output limit of a call whose own limit the cap cannot cover."""
    if longest_reply_tokens is None:
        return FIRST_USUAL_LIMIT
    return max(HEADROOM * longest_reply_tokens, LEAST_USUAL_LIMIT)


def demand_of(request: Request, provider: Provider) -> Demand:
    """Return what the request may cost."""
    usual = usual_limit(provider.longest_reply_tokens)
    endpoint, body, figures = request.endpoint, request.body, provider.published
    context = figures.input_tokens or provider.config.context_tokens or UNKNOWN_WORST_TOKENS
    if "context-1m" in request.headers.get("anthropic-beta", ""):
        context = max(context, 1_000_000)
    iterations = endpoint.iterations(body)
    inputs = worst_input_tokens(request, provider.model, context) if endpoint.usage_format else 0
    full = limit_of(request, provider) or figures.output_tokens or UNKNOWN_WORST_TOKENS
    if not endpoint.writes:
        full = 0
    elif figures.input_tokens:  # a longer request is refused, for nothing
        inputs = min(inputs, context + (figures.output_tokens or 0))
    least = min(endpoint.least_output_limit(body), full) if endpoint.can_lower_limit(body) else full
    if request.translated and body.get("reasoning_effort"):
        least = min(FIRST_USUAL_LIMIT, full)  # litellm makes it a thinking budget, which must fit
    return Demand(
        input_tokens=inputs * iterations,
        full_limit=full,
        usual_limit=min(max(usual, least + usual // 2), full),  # with room to answer after thinking
        least_limit=least,
        generations=endpoint.generations(body) * iterations,
        rates=provider.prices.dearest(body, inputs) if provider.prices else None,
    )


def fitted_into(tokens: int, request: Request, provider: Provider) -> tuple[Request, int] | None:
    """Return the request with a worst case within `tokens`, and that worst case, or None."""
    demand = demand_of(with_configured_limit(request, provider), provider)
    limit = demand.limit_within(tokens, math.inf)
    if limit >= demand.full_limit:
        return request, demand.at(demand.full_limit).tokens
    if limit < demand.usual_limit:
        return None
    limit = min(limit, max(demand.usual_limit, FIRST_USUAL_LIMIT))
    return with_limit(request, provider, limit), demand.at(limit).tokens


def _needs_limit(request: Request, provider: Provider) -> bool:
    """Claude takes no request without a limit, and litellm would choose a low one in silence."""
    to_claude = provider.address.vendor == "anthropic" or "claude" in provider.model
    return request.endpoint.protocol == "messages" or (request.translated and to_claude)
