"""The models, as one job sees them. It listens on no port of the host: only the relay feeds it."""

import secrets
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from sgpo.common.text import redact
from sgpo.errors import CapReached, InputError
from sgpo.models.budget import Budget
from sgpo.models.calls import Call, OnEvents, Request, Response
from sgpo.models.failures import Abandoned, Rejected, TransientFailure
from sgpo.models.gateway.dispatch import check_bounded, dispatch
from sgpo.models.gateway.http import Exchange, serve_http
from sgpo.models.gateway.log import CallLog
from sgpo.models.gateway.requests import endpoint_for_errors, read_request
from sgpo.models.gateway.variables import CLIENT_VARIABLES
from sgpo.models.limits import fitted_into, with_provider_limit_field
from sgpo.models.meter import UNNAMED, Meter
from sgpo.models.provider import Provider
from sgpo.models.usage import UsageScope
from sgpo.sandbox.job import Channel, Job, JobRunner, Result, SandboxDown, Stream

EX_TEMPFAIL = 75


class _JobEnded(Rejected):
    def __init__(self) -> None:
        super().__init__("sgpo is ending this job.", 503)


class Gateway:
    """Serves one job's model calls, and keeps them within the job's limits."""

    def __init__(
        self,
        route: Callable[[str], Meter | None],
        usage: UsageScope,
        max_calls: int,
        max_tokens: int | None = None,
        hard_tokens: int | None = None,
        built_in: bool = False,
        token: str = "",
    ) -> None:
        """Make a gateway for one job.

        Args:
            route: Finds the model for a name that the job asks for.
            usage: Gets the calls' cost.
            max_calls: The job is ended if it makes more.
            max_tokens: The job is ended at its first call after it has spent this many.
            hard_tokens: The job is ended before it could spend more.
            built_in: The job is sgpo's own runtime, whose requests are fitted to the provider.
            token: The key, for a harness that outlives its job. By default it is a new one.
        """
        self.usage = usage
        self.refusals: list[str] = []  # what the job asked for and did not get
        self.excess: str | None = None  # the limit that the job went beyond
        self.abandoned = False  # the job hung up on a call that kept it waiting
        self._route, self._max_calls, self._max_tokens = route, max_calls, max_tokens
        self._hard_tokens, self._promised_tokens = hard_tokens, 0
        self._token = token or new_token()
        self._log = CallLog()
        self._fatal: Exception | None = None
        self._built_in = built_in
        self._open = 0
        self._changed = threading.Condition()

    @property
    def calls(self) -> list[Call]:
        """The calls that were answered, in the order in which they were made."""
        return self._log.answered()

    def run(
        self,
        pool: JobRunner,
        job: Job,
        budget: Budget,
        variables: Mapping[str, str] = CLIENT_VARIABLES,
    ) -> Result:
        """Run the job with these variables, in which `{address}` and `{token}` are filled in.

        Raises:
            SgpoError: An outage, a cap or a wrong key touched the job, whatever it made of that.
        """
        budget.check()
        seconds = min(job.timeout_seconds, budget.seconds_left())
        self.usage.timeout_seconds, store_waits = job.timeout_seconds, budget.store_waits
        filled = {name: text.replace("{token}", self._token) for name, text in variables.items()}
        channels = {**job.channels, "models": Channel(self.serve, filled)}
        try:
            result = pool.run(replace(job, channels=channels, timeout_seconds=seconds))
        except SandboxDown as error:
            raise TransientFailure(str(error)) from None
        finally:
            with self._changed:
                self.usage.closed = True
                self._changed.wait_for(lambda: not self._open)
        if self._fatal:
            raise self._fatal
        if result.limit == "time" and seconds < job.timeout_seconds:
            raise CapReached("minutes")
        if self.abandoned or result.limit == "time":
            if budget.store_waits != store_waits:
                self.usage.note_delay("the store")
            if self.usage.outage:
                raise TransientFailure(str(self.usage.outage))
            if self.usage.held_by:  # its time went on waiting for room in the budget
                raise CapReached(self.usage.held_by)
        if result.status == EX_TEMPFAIL:
            raise TransientFailure(
                f"Something that `{job.name}` needs is down: it {result.failure(job)}"
            )
        return result

    def failure(self, result: Result, job: Job) -> str | None:
        """Return why the job did not finish well, as the end of a sentence about it."""
        return f"was ended for going beyond {self.excess}" if self.excess else result.failure(job)

    def serve(self, stream: Stream) -> None:
        """Answer the HTTP requests on one of the job's connections."""
        serve_http(stream, self._answer)

    def complete(
        self, request: Request, stream: Stream, on_events: OnEvents | None = None
    ) -> Response:
        """Return the model's response to one of the job's requests.

        Raises:
            Rejected: It is refused. If the job cannot go on, it is also killed, through `stream`.
        """
        with self._holding_open():
            try:
                return self._complete(request, on_events)
            except (_JobEnded, Abandoned):
                pass
            except Rejected as error:
                self.refusals.append(f"A call for {request.model} was rejected: {error}")
                raise
            except Exception as error:
                if not (self.usage.closed and error is self.usage.outage):
                    self._fatal = self._fatal or error
            stream.kill_job()
            raise _JobEnded

    def _answer(self, exchange: Exchange) -> None:
        with self._holding_open():
            try:
                request = self._read(exchange)
                response = self.complete(request, exchange.stream, exchange.send_events)
            except Rejected as error:
                own = endpoint_for_errors(exchange).error_body(error.status, str(error))
                response = _without_secrets(error.response or Response.of_json(own, error.status))
            exchange.finish(response)
            self.abandoned |= exchange.gave_up

    def _read(self, exchange: Exchange) -> Request:
        try:
            return read_request(exchange, self._token)
        except Rejected as error:
            if error.status != 401 and exchange.method != "HEAD":  # which only tests the connection
                self.refusals.append(str(error))
            raise

    def _complete(self, request: Request, on_events: OnEvents | None) -> Response:
        with self._changed:
            self._check_limits()
            place, request = self._log.begin(request)
        meter = self._meter_for(request.model)
        provider = _provider_for(request.model, meter)
        check_bounded(request, provider)
        if self._built_in:
            request = with_provider_limit_field(request, provider)
        with self._within_hard_tokens(request, provider) as fitted:
            response = dispatch(fitted, meter, self.usage, on_events)
        self._log.record(place, request, response)
        return response

    def _meter_for(self, name: str) -> Meter:
        if not (meter := self._route(name)):
            raise Rejected(f"No model is set for {name!r}. Add [models.agent] to sgpo.toml.", 404)
        return meter

    def _check_limits(self) -> None:
        if len(self._log) >= self._max_calls:
            self.excess = f"its limit of {self._max_calls:,} model calls (budget.rollout_calls)"
        elif self._max_tokens and self.usage.cost.tokens >= self._max_tokens:
            self.excess = f"its limit of {self._max_tokens:,} tokens (budget.rollout_tokens)"
        if self.excess or self._fatal or self.usage.closed:
            raise _JobEnded

    @contextmanager
    def _within_hard_tokens(self, request: Request, provider: Provider) -> Iterator[Request]:
        """Yield the request, with an output limit that what is left of `hard_tokens` covers."""
        if not self._hard_tokens:
            yield request
            return
        with self._changed:
            left = self._hard_tokens - int(self.usage.cost.tokens) - self._promised_tokens
            if not (fitted := fitted_into(left, request, provider)):
                self.excess = f"its limit of {self._hard_tokens:,} tokens (proposer.tokens)"
                raise _JobEnded
            request, worst_tokens = fitted
            self._promised_tokens += worst_tokens
        try:
            yield request
        finally:
            with self._changed:
                self._promised_tokens -= worst_tokens

    @contextmanager
    def _holding_open(self) -> Iterator[None]:
        """Keep `run` from returning, so that no call outlives its job."""
        with self._changed:
            self._open += 1
        try:
            yield
        finally:
            with self._changed:
                self._open -= 1
                self._changed.notify_all()


def new_token() -> str:
    """Return a key for a gateway."""
    return f"sgpo-{secrets.token_hex(16)}"


def _provider_for(name: str, meter: Meter) -> Provider:
    """Return the model of that name. If the job chose one that cannot be used, it fails alone."""
    try:
        return meter.provider(name)
    except InputError as error:
        if name == UNNAMED:
            raise
        raise Rejected(str(error), 404) from None


def _without_secrets(response: Response) -> Response:
    """Return a provider's error without the key, which some of them repeat."""
    content = redact(response.content.decode(errors="surrogateescape"))
    headers = {name: redact(value) for name, value in response.headers.items()}
    return replace(response, headers=headers, content=content.encode(errors="surrogateescape"))
