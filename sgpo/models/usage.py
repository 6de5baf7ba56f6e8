"""The running account of one rollout's, score's or proposal's calls."""

import json
import threading
from collections import Counter
from dataclasses import dataclass, field

from sgpo.common.seeds import digest
from sgpo.models.calls import Request
from sgpo.models.failures import Unavailable
from sgpo.store.records import Cost


@dataclass
class UsageScope:
    """The calls of one rollout, score or proposal: what they cost, and what held them up."""

    purpose: str
    scope: str = ""  # names the task and the seed; calls without one are never reused
    timeout_seconds: float = float("inf")
    cost: Cost = field(default_factory=Cost)  # with reused calls, whoever paid for them
    outage: Unavailable | None = None  # the last outage, even if a retry got past it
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
                unpriced_tokens=self.cost.unpriced_tokens + (0 if call.usd else call.tokens),
                reserved_tokens=max(self.cost.reserved_tokens, call.reserved_tokens),
                reserved_usd=max(self.cost.reserved_usd, call.reserved_usd),
            )

    def note_delay(self, cause: str) -> None:
        """Note that a call had to wait. If the job then runs out of time, it is not scored."""
        self.outage = self.outage or Unavailable(f"A model call had to wait for {cause}.", False)

    def next_key(self, model: str, request: Request) -> str:
        """Return the key under which this call's reply is stored.

        A harness that asks the same thing twice wants two answers, so each repeat has a key.
        """
        asked = json.dumps(request.body)  # unsorted: the order of a schema's fields matters
        form = (request.endpoint.path, request.version, dict(request.query), request.translated)
        call = digest(self.scope, model, asked, form, request.feature_headers)
        with self._lock:
            self._repeats[call] += 1
            self.keys.append(digest(call, self._repeats[call]))
            return self.keys[-1]
