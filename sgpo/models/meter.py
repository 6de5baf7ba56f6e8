"""Every model call: answered from the store if it was paid for before, and otherwise paid for."""

import threading
from collections.abc import Callable

from sgpo.config import ModelConfig
from sgpo.errors import InputError
from sgpo.models.budget import Budget
from sgpo.models.cache import ResponseCache
from sgpo.models.calls import OnEvents, Request, Response
from sgpo.models.failures import Rejected
from sgpo.models.paid_call import PaidCall
from sgpo.models.protocols import Body, Endpoint
from sgpo.models.provider import Provider
from sgpo.models.usage import UsageScope

UNNAMED = "default"  # the name that sgpo's own calls and the built-in runtime ask for


class Meter:
    """The only way to the model of one `[models.*]` section."""

    def __init__(
        self,
        section: str,
        config: ModelConfig,
        open_provider: Callable[[str], Provider],
        budget: Budget,
        cache: ResponseCache | None,
    ) -> None:
        """Raise `InputError` if there is a cap in dollars and the model has no price."""
        self.section, self.config = section, config
        self.providers: dict[str, Provider] = {}  # one, unless the harness's own names pass
        self._open_provider, self._budget, self._cache = open_provider, budget, cache
        self._lock = threading.Lock()
        if not config.keeps_names:
            self.provider()

    def provider(self, requested: str = UNNAMED) -> Provider:
        """Return the model that answers a request for this name.

        Raises:
            InputError: Neither the section nor the request names one, or it lacks a price.
        """
        name = requested if self.config.keeps_names else UNNAMED
        with self._lock:
            if name not in self.providers:
                self.providers = self.providers | {name: self._open(name)}
        return self.providers[name]

    @property
    def prompt_tokens(self) -> int:
        """How long sgpo's own prompts may be. Up to a quarter of the context is for the reply."""
        context = self.provider().context_tokens
        return context - min(self.config.max_tokens or context, context // 4)

    @property
    def usd_a_prompt_token(self) -> float:
        """The most that one token of a prompt costs, or 0 if that is not known."""
        prices = self.provider().prices
        return prices.dearest({}, self.prompt_tokens).input if prices else 0

    @property
    def why_cut(self) -> str:
        """Why a reply to one of sgpo's own prompts was cut off, with the fix."""
        if most := self.config.max_tokens:
            return (
                f"the reply was cut off at {self.section}.max_tokens = {most:,}, which includes "
                "hidden reasoning. Raise or remove that limit"
            )
        return (
            f"the reply was cut off at the limit of {self.config.name} or of its server's context"
        )

    def ask(
        self, prompt: str, seed: int, usage: UsageScope, schema: Body | None = None
    ) -> tuple[str, str]:
        """Return the reply to one message, and why it ended. It raises what `complete` does.

        With a `schema`, a model that has structured output is held to it. The prompt must ask
        for the same form, since other models get only the prompt.
        """
        provider = self.provider()
        endpoint = provider.text_endpoint
        body = endpoint.smallest_request(prompt.encode(errors="replace").decode(), seed)
        if not (schema and provider.takes_schema):
            reply = self.send_own(endpoint, body, usage)
        else:
            try:
                reply = self.send_own(endpoint, endpoint.with_schema(body, schema), usage)
            except Rejected as refusal:  # litellm's list names some that refuse, such as DeepSeek's
                if refusal.filtered:
                    raise
                reply = self.send_own(endpoint, body, usage)
                provider.takes_schema = False
        answer = endpoint.answer(reply)
        assert answer
        return answer.text, answer.finish_reason

    def send_own(self, endpoint: Endpoint, body: Body, usage: UsageScope) -> Body:
        """Return the reply to a request of sgpo's own, which litellm sends if it must."""
        translated = not self.provider().speaks(endpoint)
        return self.complete(Request(endpoint, UNNAMED, body, translated=translated), usage).body

    def complete(
        self, request: Request, usage: UsageScope, on_events: OnEvents | None = None
    ) -> Response:
        """Return the provider's response to the request.

        Args:
            request: In a protocol that the provider speaks, or else translated.
            usage: Gets the call's cost.
            on_events: Gets a stream's events as they arrive. A stored stream is only returned.

        Raises:
            Rejected: This request will never be accepted.
            Outage: The provider is down, and the retries are used up.
            CapReached: The budget has no room for the call, or for its whole reply.
            InputError: The key, the model's name or a limit is set wrongly.
        """
        provider = self.provider(request.model)
        call = PaidCall(provider, self._budget, request, usage, on_events)
        if not (self._cache and usage.scope and request.endpoint.usage_format):
            return call.make()[0]
        key = usage.next_key(self._cache.identity + provider.model, request)
        with self._cache.claim(key) as waited:
            if waited:
                usage.note_delay("an identical call")
            if stored := self._cache.find(key, request):
                response, cost = stored
                self._budget.count_reused(cost, usage.purpose, provider.name)
                usage.add(cost)
            else:
                response, cost = call.make()
                self._cache.keep(key, response, cost)
        return response

    def _open(self, name: str) -> Provider:
        if self.config.keeps_names and name == UNNAMED:
            raise InputError(
                f"{self.section}.name is {self.config.name}, which names no model for the calls "
                "that sgpo makes itself. Name one in [models.proposer] and [models.judge], and in "
                "the front matter of each agent that the built-in runtime runs."
            )
        provider = self._open_provider(name)
        if self._budget.caps.usd is not None and not provider.prices:
            raise InputError(
                f"A cap in dollars (budget.usd, or monthly_usd) needs the price of "
                f"{provider.name}, which is not known. "
                f"Set {self.section}.usd_per_million = [input, output]."
            )
        return provider
