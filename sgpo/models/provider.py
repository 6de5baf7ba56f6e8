"""One model at one provider: what is known of it, and a single attempt at a call."""

import time
from collections import deque
from collections.abc import Callable, Iterable

import httpx

from sgpo.config import ModelConfig
from sgpo.errors import InputError
from sgpo.models.calls import OnEvents, Request, Response
from sgpo.models.catalogue import UNKNOWN_CONTEXT_TOKENS, published
from sgpo.models.failures import Unavailable, failure_of
from sgpo.models.prices import find_prices
from sgpo.models.protocols import Body, Endpoint
from sgpo.models.protocols.chat import CHAT
from sgpo.models.protocols.gemini import GENERATION
from sgpo.models.protocols.messages import MESSAGES
from sgpo.models.protocols.responses import RESPONSES
from sgpo.models.reading import (
    error_in,
    is_stream,
    parse_event,
    parse_response,
    reply_of,
    split_events,
)
from sgpo.models.throttle import Throttle
from sgpo.models.translation.sending import send_through_litellm
from sgpo.models.transport import Part, interruptible, send_directly
from sgpo.models.vendors import Address

_TEXT_ENDPOINTS = {e.protocol: e for e in (CHAT, RESPONSES, MESSAGES, GENERATION)}
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, httpx.InvalidURL)


class Provider:
    """One model, by the provider's own name for it."""

    def __init__(
        self,
        section: str,
        config: ModelConfig,
        address: Address,
        model: str,
        http: httpx.Client,
        throttle: Throttle,
    ) -> None:
        self.section, self.config, self.address, self.model = section, config, address, model
        self.name = config.name_for(model)
        self.published = published(address.vendor, model)
        self.prices = find_prices(address.vendor, model, self.published, config.usd_per_million)
        self.protocols = list(address.protocols)  # in which calls pass through
        if self.published.responses_only and "responses" in self.protocols and not config.protocols:
            self.protocols = ["responses"]
        self.translated = deque[Request](maxlen=16)  # the latest, for `sgpo check` to look into
        self.longest_reply_tokens: int | None = None
        self.omits_usage = False
        # A model that is not listed is asked for structured output until it refuses.
        listed = self.published.entry
        self.takes_schema = not listed or bool(listed.get("supports_response_schema"))
        self.reads_only_max_tokens = address.vendor.startswith("ollama")
        self.throttle = throttle
        self._http = http

    def __str__(self) -> str:
        return f"{self.section} ({self.name})"

    @property
    def context_tokens(self) -> int:
        return self.config.context_tokens or self.published.input_tokens or UNKNOWN_CONTEXT_TOKENS

    @property
    def text_endpoint(self) -> Endpoint:
        """The endpoint of sgpo's own calls."""
        return next((_TEXT_ENDPOINTS[p] for p in self.protocols if p in _TEXT_ENDPOINTS), CHAT)

    @property
    def chat_limit_field(self) -> str:
        """OpenAI's reasoning models refuse `max_tokens`, and Ollama knows no other name."""
        vendor, own_server = self.address.vendor, self.address.own_url and not self.published.entry
        at_openai = vendor == "azure" or (vendor == "openai" and not own_server)
        return "max_completion_tokens" if at_openai else "max_tokens"

    def note_overrun(self, request: Request) -> None:
        """Learn from a reply beyond its limit that the server ignores `max_completion_tokens`."""
        if "max_completion_tokens" in request.body and self.chat_limit_field == "max_tokens":
            self.reads_only_max_tokens = True

    def speaks(self, endpoint: Endpoint) -> bool:
        return endpoint.protocol in self.protocols

    def send(
        self,
        request: Request,
        timeout_seconds: float,
        check: Callable[[], None],
        on_events: OnEvents | None = None,
    ) -> Response:
        """Make one attempt at a call.

        Args:
            request: It leaves as it is, but for its model name and a stream's usage.
            timeout_seconds: For the whole reply, or for each part of a stream.
            check: Called as the reply is awaited. It may raise, to end the wait.
            on_events: Gets a stream's events as they arrive, up to any error.

        Raises:
            Rejected: The provider will never accept this request.
            Outage: It cannot answer now.
            InputError: The key or the model's name is wrong.
        """
        if self.address.lacks_key:
            raise InputError(f"{self} needs a key. Export {self.address.key_source}.")
        body = request.endpoint.with_model(request.body, self.model)
        sent = request.with_body(_asking_for_usage(request, body))
        if request.translated:
            parts = send_through_litellm(self.name, self.address, sent, timeout_seconds)
        else:
            parts = send_directly(self._http, self.address, self.model, sent, timeout_seconds)
        receiver = _Receiver(request, on_events, hides_usage=sent.body is not body)

        def check_time() -> None:
            check()
            if time.monotonic() - receiver.heard > timeout_seconds:
                raise httpx.ReadTimeout("")

        try:
            response = receiver.read(interruptible(parts, check_time))
        except (httpx.RequestError, httpx.InvalidURL) as error:
            raise self._lost(error, timeout_seconds) from None
        if response.status >= 300 or response.body.get("error"):
            raise failure_of(response, str(self), self.address.key_source)
        if not request.endpoint.is_complete(response.body):
            raise Unavailable(f"{self} sent an empty or broken reply.", billed=True)
        return response

    def _lost(self, error: Exception, timeout_seconds: float) -> Unavailable:
        if isinstance(error, _NEVER_SENT):
            return Unavailable(f"{self} cannot be reached: {error}.", billed=False)
        if isinstance(error, httpx.TimeoutException):
            return Unavailable(
                f"{self} gave no reply in {timeout_seconds:g} seconds. If the model writes without "
                f"end, set {self.section}.max_tokens.",
                billed=True,
            )
        return Unavailable(f"{self} broke off its reply: {error}", billed=True)


class _Receiver:
    """Collects a response, and passes a stream's events on as soon as each is whole."""

    def __init__(self, request: Request, on_events: OnEvents | None, hides_usage: bool) -> None:
        self._request, self._on_events, self._hides_usage = request, on_events, hides_usage
        self.heard = time.monotonic()  # when the call began, or a stream last said something
        self._content = bytearray()  # as the sender gets it
        self._events: list[Body] = []
        self._failed = False

    def read(self, parts: Iterable[Part]) -> Response:
        rest, part = b"", Part(0, {}, b"")
        for part in parts:
            if part.status < 300 and is_stream(part.headers):
                self.heard = time.monotonic()
                events, rest = split_events(rest + part.content)
                self._pass_on(part, events)
            else:
                self._content += part.content
        if not (self._events or rest):
            return parse_response(self._request, part.status, part.headers, bytes(self._content))
        self._pass_on(part, [rest] if rest else [])
        reply = reply_of(self._request, self._events)
        return Response(part.status, part.headers, bytes(self._content), reply)

    def _pass_on(self, part: Part, events: list[bytes]) -> None:
        begun = len(self._content)
        for event in events:
            self._events.append(data := parse_event(event))
            self._failed = self._failed or error_in(data) is not None
            if not (self._hides_usage and data.get("usage") and not data.get("choices")):
                self._content += event
        if self._on_events and not self._failed and len(self._content) > begun:
            self._on_events(part.headers, bytes(self._content[begun:]))


def _asking_for_usage(request: Request, body: Body) -> Body:
    """A chat stream reports its usage only if asked. Other bodies are returned as they are."""
    options = body.get("stream_options") or {}
    if request.endpoint is not CHAT or not request.streams or options.get("include_usage"):
        return body
    return body | {"stream_options": options | {"include_usage": True}}
