"""What a call used and what that costs, by genai-prices' bundled list. Nothing is downloaded."""

from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from genai_prices import Usage
from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, ModelPrice, TieredPrices

from sgpo.models.budget import Rates
from sgpo.models.catalogue import Published
from sgpo.models.protocols import Body, Endpoint, objects

_PRICE_LIST_IDS = {"gemini": "google", "vertex_ai": "google", "bedrock": "aws", "xai": "x-ai"}
_SURCHARGES = ("service_tier", "speed", "inference_geo")  # fields that select another price
_DEAREST_DEFAULTS = {"service_tier": "priority", "inference_geo": "us"}  # an account may have these
_CLAUDE_CACHE_RATIOS = {"cache_read_mtok": 0.1, "cache_write_mtok": 1.25, "cache_write_1h_mtok": 2}
_LITELLM_PRICES = {
    "input_mtok": "input_cost_per_token",
    "output_mtok": "output_cost_per_token",
    "cache_read_mtok": "cache_read_input_token_cost",
    "cache_write_mtok": "cache_creation_input_token_cost",
}


class Prices:
    """The prices of one model."""

    def __init__(self, listed: ModelInfo | None, fixed: ModelPrice | None) -> None:
        self._listed, self._fixed = listed, fixed

    def dearest(self, request: Body, input_tokens: int) -> Rates:
        """Return the highest rates at which this request could be billed."""
        chosen = {
            name: request[name] for name in _SURCHARGES if request.get(name, "auto") != "auto"
        }
        lists = self._for(request), self._for(_DEAREST_DEFAULTS, chosen)
        return Rates(
            max(_highest(prices, ("input", "cache"), input_tokens) for prices in lists),
            max(_highest(prices, ("output",), input_tokens) for prices in lists),
        )

    def charge(self, used: Usage, request: Body, reply: Body) -> float:
        """Return the dollars that a call cost. The reply says at which tier it was served."""
        prices = self._for(request, reply, *objects(reply.get("usage")))
        try:
            return float(prices.calc_price(used)["total_price"])
        except ValueError:  # the provider's breakdown does not add up, so none of it is trusted
            rates = self.dearest(request, int(used.input_tokens))
            return rates.input * int(used.input_tokens) + rates.output * int(used.output_tokens)

    def _for(self, *holders: Body) -> ModelPrice:
        if self._fixed:
            return self._fixed
        assert self._listed
        context = {n: h[n] for h in holders for n in _SURCHARGES if isinstance(h.get(n), str)}
        return self._listed.get_prices(datetime.now(UTC), context)


def find_prices(
    vendor: str, model: str, figures: Published, usd_per_million: tuple[float, float] | None
) -> Prices | None:
    """Return the user's prices, else genai-prices', else litellm's, else None."""
    listed = None
    with suppress(LookupError):
        provider = _PRICE_LIST_IDS.get(vendor, vendor.removesuffix("_ai"))
        listed = get_snapshot().find_provider_model(model, None, provider, None)[1]
    if usd_per_million:
        inputs, outputs = usd_per_million
        ratios = _cache_ratios(listed, vendor == "anthropic")
        cached = {name: ratio * inputs for name, ratio in ratios.items()}
        return Prices(None, _model_price({"input_mtok": inputs, "output_mtok": outputs} | cached))
    if listed:
        return Prices(listed, None)
    entry = figures.entry
    if entry.get("input_cost_per_token"):
        rates = {name: entry[key] * 1e6 for name, key in _LITELLM_PRICES.items() if key in entry}
        return Prices(None, _model_price(rates))
    return None


def usage_of(endpoint: Endpoint, reply: Body) -> Usage | None:
    """Return what a reply says that it used, or None if it does not say."""
    if not endpoint.usage_format:
        return None
    vendor, flavor = endpoint.usage_format
    provider = get_snapshot().find_provider(None, vendor, None)
    reported = next(iter(objects(reply.get("usage"))), {})
    # Anthropic leaves compaction out of its totals.
    apart = [i for i in objects(reported.get("iterations")) if i.get("type") != "message"]
    # litellm reports Anthropic's hour-long cache writes here, where genai-prices does not look.
    details = objects(reported.get("prompt_tokens_details"))
    writes = [w for detail in details for w in objects(detail.get("cache_creation_token_details"))]
    try:
        parts = [reply, *({"usage": iteration} for iteration in apart)]
        used = sum((provider.extract_usage(p, api_flavor=flavor)[1] for p in parts), Usage())
        if hour := sum(write.get("ephemeral_1h_input_tokens") or 0 for write in writes):
            used += Usage(cache_write_1h_tokens=hour)
        # Some servers count reasoning in the total alone.
        hidden = (reported.get("total_tokens") or 0) - tokens_in(used)
        if hidden > 0 and endpoint.writes:
            used += Usage(output_tokens=hidden)
        return used if used.input_tokens else None
    except (ValueError, TypeError):
        return None


def tokens_in(used: Usage) -> int:
    """Return all the tokens of a call, cached and reasoning ones included."""
    return int(used.input_tokens) + int(used.output_tokens)


def _cache_ratios(listed: ModelInfo | None, is_anthropic: bool) -> dict[str, float]:
    """Return what cached tokens cost, as multiples of plain input."""
    prices = vars(listed.get_prices(datetime.now(UTC))) if listed else {}
    if not (plain := _rate(prices.get("input_mtok"), 0)):
        return _CLAUDE_CACHE_RATIOS if is_anthropic else {}
    return {
        name: _rate(prices[name], 0) / plain for name in _CLAUDE_CACHE_RATIOS if prices.get(name)
    }


def _model_price(usd_per_million: dict[str, float]) -> ModelPrice:
    return ModelPrice(**{name: Decimal(str(usd)) for name, usd in usd_per_million.items()})


def _highest(prices: ModelPrice, sides: tuple[str, ...], input_tokens: int) -> float:
    rates = [
        _rate(price, input_tokens)
        for name, price in vars(prices).items()
        if name.startswith(sides) and name.endswith("_mtok")
    ]
    return max(rates, default=0) / 1e6


def _rate(price: Any, input_tokens: int) -> float:
    if isinstance(price, TieredPrices):
        reached = [tier.price for tier in price.tiers if input_tokens > tier.start]
        return float(max([price.base, *reached]))
    return float(price or 0)
