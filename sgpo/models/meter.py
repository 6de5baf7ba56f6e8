"""Every model call: reserve its worst case, call the provider, settle, and retry an outage."""

import json
import threading
import time
import unicodedata
from collections import Counter
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Any

from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception_type,
    wait_exponential,
    wait_random,
)

from sgpo.common.logs import get_logger
from sgpo.common.seeds import digest
from sgpo.errors import InputError
from sgpo.models.budget import Budget, Charge
from sgpo.models.cache import ResponseCache
from sgpo.models.provider import Body, Provider, RateLimited, Rejected, Unavailable, is_embedding
from sgpo.store.records import Cost

log = get_logger(__name__)
LONGEST_WAIT_SECONDS = 300  # a provider that asks for more pauses the run
MOST_EXCUSES = 4  # rate limits that our own crowding caused, and that use up no retry
TOKENS_FOR_A_MESSAGE = 16
TOKENS_FOR_A_TEMPLATE = 64  # some chat templates add a system prompt of their own
TOKENS_FOR_TOOLS = 600  # and instructions on calling tools
TOKENS_FOR_AN_IMAGE = 50_000  # a URL is short, whatever it costs
_backoff = wait_exponential(multiplier=0.5, max=30) + wait_random(0, 0.25)


@dataclass
class UsageScope:
    """The calls of one rollout, score or proposal."""

    purpose: str
    scope: str = ""  # names the task and the seed; calls without one are never reused
    timeout_seconds: float = float("inf")
    cost: Cost = field(default_factory=Cost)  # with reused calls, whoever paid for them
    trouble: Unavailable | None = None  # the last outage, even if a retry got past it
    held_by: str | None = None  # a cap under which a call had to wait
    closed: bool = False  # nobody waits for a reply any more
    keys: list[str] = field(default_factory=list)  # under which its replies may be stored
    _repeats: Counter[str] = field(default_factory=Counter)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def add(self, call: Cost) -> None:
        with self._lock:
            self.cost = self.cost.replace(
                tokens=self.cost.tokens + call.tokens,
                usd=self.cost.usd + call.usd,
                reserved_tokens=max(self.cost.reserved_tokens, call.reserved_tokens),
                reserved_usd=max(self.cost.reserved_usd, call.reserved_usd),
            )

    def delayed_by(self, cause: str) -> None:
        """If the job then runs out of time, that is not its own doing, and must not be scored."""
        self.trouble = self.trouble or Unavailable(f"A model call had to wait for {cause}.", False)

    def key(self, model: str, request: Body) -> str:
        """A harness that asks the same thing twice wants two answers, so each repeat has a key."""
        call = digest(self.scope, model, json.dumps(request))  # a schema's order of fields matters
        with self._lock:
            self._repeats[call] += 1
            self.keys.append(digest(call, self._repeats[call]))
            return self.keys[-1]


class Meter:
    def __init__(
        self, provider: Provider, budget: Budget, replies: ResponseCache | None = None
    ) -> None:
        self.config = provider.config
        self._provider, self._budget, self._replies = provider, budget, replies
        if budget.caps.usd is not None and provider.price(1, 1) is None:
            raise InputError(
                f"A cap in dollars (budget.usd, or monthly_usd) needs the price of "
                f"{self.config.name}, which is not known. "
                f"Set {provider.section}.usd_per_million = [input, output]."
            )

    def complete(self, request: Body, usage: UsageScope) -> Body:
        """Raises Rejected, Unavailable (after the retries), CapReached, or InputError."""
        request = self._limited(request)
        if not (self._replies and usage.scope):
            return self._bought(request, usage)[0]
        key = usage.key(self._replies.identity, request)
        with self._replies.claim(key) as (stored, waited):
            if waited:
                usage.delayed_by("an identical call")
            if stored:
                self._budget.count_reused(stored.cost, usage.purpose, self.config.name)
                usage.add(stored.cost)
                return stored.body
            body, cost = self._bought(request, usage)
            self._replies.keep(key, body, cost)
        return body

    def worst_tokens(self, request: Body) -> int:
        return sum(_worst_case(self._limited(request)))

    def _limited(self, request: Body) -> Body:
        limit = min(request.get("max_tokens") or self.config.max_tokens, self.config.max_tokens)
        return request if is_embedding(request) else request | {"max_tokens": limit}

    def _bought(self, request: Body, usage: UsageScope) -> tuple[Body, Cost]:
        excused = 0

        def give_up(state: RetryCallState) -> bool:
            nonlocal excused
            error = state.outcome and state.outcome.exception()
            excused += isinstance(error, RateLimited) and error.crowded and excused < MOST_EXCUSES
            spent = state.attempt_number - excused > self.config.retries
            return spent or usage.closed or state.upcoming_sleep > LONGEST_WAIT_SECONDS

        def patience(state: RetryCallState) -> float:
            return max(_backoff(state), usage.trouble.retry_after_seconds if usage.trouble else 0)

        def pause(seconds: float) -> None:
            log.info(f"{usage.trouble} Trying again in {seconds:.0f} s.", retry=True)
            self._budget.sleep(seconds)

        retrying = Retrying(
            retry=retry_if_exception_type(Unavailable),
            wait=patience,
            stop=give_up,
            sleep=pause,
            reraise=True,
        )
        return retrying(self._attempt, request, usage)

    def ask(self, prompt: str, seed: int, usage: UsageScope) -> tuple[str, str]:
        """The reply to one message, and why it ended."""
        body = self.complete(
            {
                "messages": [{"role": "user", "content": prompt.encode(errors="replace").decode()}],
                "seed": seed,
            },
            usage,
        )
        choice = body["choices"][0]
        return choice["message"].get("content") or "", choice.get("finish_reason", "stop")

    def _attempt(self, request: Body, usage: UsageScope) -> tuple[Body, Cost]:
        inputs, outputs = _worst_case(request)
        worst = Charge(inputs + outputs, self._provider.price(inputs, outputs))
        with (
            self._budget.throttle.call() as queued,
            self._budget.reserve(worst, usage.purpose, self.config.name) as charge,
        ):
            usage.held_by = usage.held_by or charge.held_by
            if queued:
                usage.delayed_by(f"the rate limit of {self.config.name}")
            try:
                body = self._within_time(request, usage)
                self._bill(charge, body.get("usage") or {})
                if not body.get("data" if is_embedding(request) else "choices"):
                    raise Unavailable(f"{self.config.name} sent an empty reply.", True)
            except (Rejected, InputError, Unavailable) as error:
                if isinstance(error, Unavailable):
                    usage.trouble = error
                if not getattr(error, "billed", False):
                    charge.tokens, charge.usd = 0, self._provider.price(0, 0)
                raise
        cost = Cost(
            tokens=charge.tokens,
            usd=charge.usd or 0,
            reserved_tokens=worst.tokens,
            reserved_usd=worst.usd or 0,
        )
        usage.add(cost)
        return body, cost

    def _bill(self, charge: Charge, usage: dict[str, Any]) -> None:
        """Usage that is missing arrives as zeros. The reservation then stands."""
        if inputs := usage.get("prompt_tokens"):
            charge.tokens = max(
                usage.get("total_tokens", 0), inputs + usage.get("completion_tokens", 0)
            )
            charge.usd = self._provider.price(inputs, charge.tokens - inputs)

    def _within_time(self, request: Body, usage: UsageScope) -> Body:
        """litellm's timeout is for each read, so the call runs in a thread that can be left."""
        seconds = min(self.config.timeout_seconds, usage.timeout_seconds)
        deadline = time.monotonic() + seconds
        reply: Future[Body] = Future()

        def call() -> None:
            try:
                reply.set_result(self._provider.complete(request, seconds))
            except Exception as error:
                reply.set_exception(error)

        threading.Thread(target=call, daemon=True).start()
        while not wait([reply], 0.1).done:
            self._budget.check()
            if time.monotonic() > deadline:
                raise Unavailable(f"{self.config.name} gave no reply in {seconds:g} seconds.", True)
        return reply.result()


def _worst_case(request: Body) -> tuple[int, int]:
    return worst_input_tokens(request), request.get("max_tokens", 0) * request.get("n", 1)


def worst_input_tokens(request: Body) -> int:
    """No tokenizer makes more tokens than there are bytes, before or after normalising."""
    text = json.dumps(request, ensure_ascii=False)
    size = max(len(t.encode(errors="replace")) for t in (text, unicodedata.normalize("NFKC", text)))
    messages = request.get("messages", [])
    parts = (p for m in messages if isinstance(m.get("content"), list) for p in m["content"])
    media = sum(not isinstance(part, dict) or part.get("type") != "text" for part in parts)
    overhead = TOKENS_FOR_A_TEMPLATE + TOKENS_FOR_TOOLS * bool(request.get("tools"))
    return size + overhead + TOKENS_FOR_A_MESSAGE * len(messages) + TOKENS_FOR_AN_IMAGE * media
