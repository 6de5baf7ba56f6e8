"""The meter's HTTP face for one job. It listens on no port of the host: only the relay feeds it."""

import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace

from sgpo.errors import CapReached, Outage
from sgpo.models.budget import Budget
from sgpo.models.endpoints import Endpoints
from sgpo.models.meter import Meter, UsageScope
from sgpo.models.provider import Body, Rejected
from sgpo.sandbox.job import Channel, Job, JobRunner, Result, SandboxDown, Stream

EX_TEMPFAIL = 75
CLIENT_VARIABLES = {
    "OPENAI_BASE_URL": "http://{address}/v1",
    "OPENAI_API_BASE": "http://{address}/v1",  # the name that LangChain and older clients read
    "OPENAI_API_KEY": "{token}",
    "ANTHROPIC_BASE_URL": "http://{address}",
    "ANTHROPIC_API_KEY": "{token}",
}


class TransientFailure(Outage):
    """An outage touched the job, so its result means nothing. It is worth running again."""


@dataclass(frozen=True)
class Call:
    model: str  # as requested
    request: Body
    reply: Body


class Gateway:
    def __init__(
        self,
        route: Callable[[str], Meter | None],
        usage: UsageScope,
        max_calls: int,
        max_tokens: int | None = None,
        hard_tokens: int | None = None,
    ) -> None:
        """A job ends once it has spent `max_tokens`, and before it could pass `hard_tokens`."""
        self.usage = usage
        self.calls: list[Call] = []
        self.excess: str | None = None  # the limit that the job went beyond
        self.endpoints = Endpoints(f"sgpo-{secrets.token_hex(16)}", self._complete)
        self._route, self._max_calls, self._max_tokens = route, max_calls, max_tokens
        self._hard_tokens, self._promised = hard_tokens, 0
        self._fatal: Exception | None = None
        self.abandoned = False  # the job hung up on a call
        self._started = self._open = 0
        self._changed = threading.Condition()

    def run(
        self,
        pool: JobRunner,
        job: Job,
        budget: Budget,
        variables: dict[str, str] = CLIENT_VARIABLES,
    ) -> Result:
        """Runs the job. Whatever it made of an outage or a cap, that is raised here."""
        budget.check()
        seconds = min(job.timeout_seconds, budget.seconds_left())
        self.usage.timeout_seconds, store_waits = job.timeout_seconds, budget.store_waits
        variables = {
            name: text.replace("{token}", self.endpoints.token) for name, text in variables.items()
        }
        channels = {**job.channels, "models": Channel(self.endpoints.serve, variables)}
        try:
            result = pool.run(replace(job, channels=channels, timeout_seconds=seconds))
        except SandboxDown as error:
            raise TransientFailure(str(error)) from None
        finally:
            with self._changed:
                self.usage.closed = True
                self.abandoned |= self._open > 0
                self._changed.wait_for(lambda: not self._open)
        if self._fatal:
            raise self._fatal
        if result.limit == "time" and seconds < job.timeout_seconds:
            raise CapReached("minutes")
        if self.abandoned or result.limit == "time":
            if budget.store_waits != store_waits:
                self.usage.delayed_by("the store")
            if self.usage.trouble:
                raise TransientFailure(str(self.usage.trouble))
            if self.usage.held_by:  # its time went on waiting for room in the budget
                raise CapReached(self.usage.held_by)
        if result.status == EX_TEMPFAIL:
            raise TransientFailure(
                f"Something that `{job.command}` needs is down: it {result.failure(job)}"
            )
        return result

    def failure(self, result: Result, job: Job) -> str | None:
        return f"was ended for going beyond {self.excess}" if self.excess else result.failure(job)

    def _complete(self, model: str, request: Body, stream: Stream) -> Body:
        meter = self._route(model)
        worst = meter.worst_tokens(request) if meter and self._hard_tokens else 0
        with self._changed:
            self._admit(stream, worst)
            self._promised += worst
            self._started += 1
            self._open += 1
        try:
            if not meter:
                raise Rejected(
                    f"No model is set for {model!r}. Add [models.agent] to sgpo.toml.", 404
                )
            reply = meter.complete(request, self.usage)
            self.calls.append(Call(model, request, reply))
        except Rejected as error:
            self.endpoints.refusals.append(f"A call for {model} was rejected: {error}")
            raise
        except Exception as error:
            if not (self.usage.closed and error is self.usage.trouble):
                self._fatal = self._fatal or error
            stream.kill_job()
            raise Rejected("sgpo is ending this job.", 503) from None
        finally:
            with self._changed:
                self.abandoned |= stream.hung_up
                self._open -= 1
                self._promised -= worst
                self._changed.notify_all()
        return reply

    def _admit(self, stream: Stream, worst: int) -> None:
        if self._started >= self._max_calls:
            self.excess = f"its limit of {self._max_calls:,} model calls (budget.rollout_calls)"
        elif self._max_tokens and self.usage.cost.tokens >= self._max_tokens:
            self.excess = f"its limit of {self._max_tokens:,} tokens (budget.rollout_tokens)"
        elif (
            self._hard_tokens
            and self.usage.cost.tokens + self._promised + worst > self._hard_tokens
        ):
            self.excess = f"its limit of {self._hard_tokens:,} tokens (proposer.tokens)"
        if self.excess or self._fatal or self.usage.closed:
            stream.kill_job()
            raise Rejected("sgpo is ending this job.", 503)
