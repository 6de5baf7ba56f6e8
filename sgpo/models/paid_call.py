"""One call that is paid for: reserve its worst case, send it, and settle."""

import time
from collections.abc import Mapping
from dataclasses import replace

from sgpo.errors import CapReached, InputError, Outage
from sgpo.models.budget import Budget, Charge, Demand
from sgpo.models.calls import OnEvents, Request, Response
from sgpo.models.failures import Abandoned, Rejected, TransientFailure, Unavailable
from sgpo.models.limits import (
    HEADROOM,
    demand_of,
    limit_of,
    usual_limit,
    with_configured_limit,
    with_limit,
)
from sgpo.models.prices import tokens_in, usage_of
from sgpo.models.provider import Provider
from sgpo.models.retries import RetriedCall
from sgpo.models.usage import UsageScope
from sgpo.store.records import Cost

CONTROL_TEXT, CONTROL_LIMIT = "Say OK.", 16
LEAST_HALVED_LIMIT = 256


class _LoweredLimitFailed(Exception):
    """The limit that the cap forced on a request spoilt the attempt."""

    def __init__(self, limit: int, cut: bool) -> None:
        self.limit = limit
        self.cut = cut  # the reply; otherwise the server refused the limit as too high


class PaidCall:
    """One call to the provider, with all its attempts."""

    def __init__(
        self,
        provider: Provider,
        budget: Budget,
        request: Request,
        usage: UsageScope,
        on_events: OnEvents | None = None,
    ) -> None:
        self._provider, self._budget, self._throttle = provider, budget, provider.throttle
        self._asked_limit = limit_of(request, provider)
        self._request = with_configured_limit(request, provider)
        self._limit = limit_of(self._request, provider)
        self._usage, self._on_events = usage, on_events
        self._streamed = False  # the sender has had part of a reply, so there is no second attempt

    def make(self) -> tuple[Response, Cost]:
        """Return the response and its cost. It raises what `Meter.complete` does."""
        width, retries = self._throttle.width, self._provider.config.retries
        call = RetriedCall(
            self._attempt, self._send_control, retries, self._usage, self._budget.sleep
        )
        try:
            return call.run()
        except Rejected as refusal:
            if refusal.status == 429:
                self._throttle.widen(width)
            raise

    def _attempt(self) -> tuple[Response, Cost]:
        """Send the request, and send it again if a lowered limit was too low or too high."""
        demand, halved = demand_of(self._request, self._provider), False
        while True:
            try:
                return self._reserve_and_send(demand)
            except Unavailable as outage:
                if self._streamed:
                    raise TransientFailure(str(outage)) from None
                raise
            except _LoweredLimitFailed as failed:
                if failed.cut and (halved or failed.limit < demand.usual_limit):
                    raise CapReached(self._budget.tightest_cap(demand)) from None
                if self._streamed:
                    raise TransientFailure(
                        "A limit that the cap had lowered cut a reply."
                    ) from None
                halved = not failed.cut
                limit = failed.limit // 2 if halved else failed.limit * HEADROOM
                demand = replace(demand, usual_limit=min(limit, demand.full_limit))

    def _reserve_and_send(self, demand: Demand) -> tuple[Response, Cost]:
        usage, name = self._usage, self._provider.name
        with (
            self._throttle.call() as queued,
            self._budget.reserve(demand, usage.purpose, name) as charge,
        ):
            usage.held_by = usage.held_by or charge.held_by
            if queued:
                usage.note_delay(f"the rate limit of {name}")
            lowered = charge.limit < demand.full_limit
            response = self._send(charge, lowered)
            written = self._bill(charge, response)
            if written > charge.limit * demand.generations:
                self._provider.note_overrun(self._request)
            answer = self._request.endpoint.answer(response.body)
            # Ollama calls a response "completed" even if its limit cut it.
            if answer and (answer.finish_reason == "length" or written == charge.limit):
                self._handle_cut(charge, lowered, written)
        room = demand.at(min(usual_limit(written) + demand.least_limit, demand.full_limit))
        cost = Cost(
            tokens=charge.tokens,
            usd=charge.usd or 0,
            reserved_tokens=room.tokens,
            reserved_usd=room.usd,
        )
        usage.add(cost)
        return response, cost

    def _send(self, charge: Charge, lowered: bool) -> Response:
        """Send the request once, and waive the charge if it surely never reached the model."""
        provider, usage, began = self._provider, self._usage, time.monotonic()
        request = with_limit(self._request, provider, charge.limit) if lowered else self._request
        seconds = min(provider.config.timeout_seconds, usage.timeout_seconds)

        def check() -> None:
            self._budget.check()
            if self._streamed and usage.closed and time.monotonic() - began > seconds:
                raise Abandoned

        try:
            return provider.send(request, seconds, check, self._relay)
        except (Rejected, Outage, InputError) as error:
            if not getattr(error, "billed", False):
                charge.waive()
            if isinstance(error, Unavailable):
                usage.outage = error
            if (
                lowered
                and isinstance(error, Rejected)
                and self._may_be_too_high(charge.limit, error)
            ):
                raise _LoweredLimitFailed(charge.limit, cut=False) from None
            raise

    def _relay(self, headers: Mapping[str, str], events: bytes) -> None:
        if self._on_events:
            self._streamed = True
            self._on_events(headers, events)

    def _bill(self, charge: Charge, response: Response) -> int:
        """Set the charge from the usage in the response, and return its output tokens."""
        provider, request = self._provider, self._request
        if not (used := usage_of(request.endpoint, response.body)):
            provider.omits_usage = provider.omits_usage or request.endpoint.can_lower_limit(
                request.body
            )
            return 0
        charge.tokens, written = tokens_in(used), int(used.output_tokens)
        if provider.prices:
            charge.usd = provider.prices.charge(used, request.body, response.body)
        if self._asked_limit != CONTROL_LIMIT:
            provider.longest_reply_tokens = max(provider.longest_reply_tokens or 0, written)
        return written

    def _handle_cut(self, charge: Charge, lowered: bool, written: int) -> None:
        """Raise if a limit of sgpo's choosing cut the reply, and count it if the user's did."""
        provider, sent_limit = self._provider, self._limit
        if lowered:
            if not 0 < written < 0.9 * charge.limit:  # or else the model ran out of context first
                raise _LoweredLimitFailed(charge.limit, cut=True)
        elif provider.config.max_tokens:
            charge.cut = sent_limit != self._asked_limit
        elif sent_limit != self._asked_limit and not provider.published.output_tokens:
            raise InputError(
                f"{provider} was cut off at {sent_limit:,} tokens, the limit for a model that sgpo "
                f"does not know. Set {provider.section}.max_tokens to its real limit."
            )

    def _may_be_too_high(self, limit: int, refusal: Rejected) -> bool:
        """A server may refuse a limit that does not fit its context, and accept having none."""
        refused_outright = refusal.status in (400, 413, 422) and not refusal.billed
        return self._limit is None and refused_outright and limit // 2 >= LEAST_HALVED_LIMIT

    def _send_control(self) -> None:
        """Send the smallest request of this call's kind, once."""
        if self._request.response_id:  # the call that made the response has passed
            return
        body = self._request.endpoint.smallest_request(CONTROL_TEXT, 0)
        smallest = replace(self._request, body=body, headers={})
        smallest = with_limit(smallest, self._provider, CONTROL_LIMIT)
        usage = UsageScope(self._usage.purpose, timeout_seconds=self._usage.timeout_seconds)
        try:
            PaidCall(self._provider, self._budget, smallest, usage)._attempt()
        finally:
            self._usage.outage = usage.outage or self._usage.outage
