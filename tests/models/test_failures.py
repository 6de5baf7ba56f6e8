"""An error's kind comes from its status, codes and headers, or from a control request."""

import time
from email.utils import formatdate

import pytest

from sgpo.errors import InputError, Outage
from sgpo.models import retries
from sgpo.models.calls import Response
from sgpo.models.failures import (
    ModelNotFound,
    RateLimited,
    Rejected,
    TransientFailure,
    Unavailable,
    failure_of,
)
from sgpo.models.usage import UsageScope
from tests.support.provider import Raw, Reply

MISLEADING = "get_quota: rate limit, credit balance, invalid api key, overloaded"
FULL = {"x-ratelimit-limit-tokens": "30000", "x-ratelimit-remaining-tokens": "30000"}


def failure(status, headers=None, /, **error):
    body = {"error": {"message": MISLEADING, **error}}
    return failure_of(Response(status, headers or {}, b"", body), "m", "KEY")


def ask(held):
    return held.resources.clients.agent.ask("hello", 0, UsageScope("test"))


def is_control(request):
    return request["messages"][0]["content"] == "Say OK."


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (failure(400), Rejected),
        (failure(413, code="rate_limit_exceeded"), Rejected),
        (failure(403, metadata={"reasons": ["violence"]}), Rejected),
        (failure(429, FULL, type="tokens", code="rate_limit_exceeded"), Rejected),
        (failure(200, code="context_length_exceeded"), Rejected),
        (failure(200, code="failed_to_download_image"), Rejected),
        (failure(400, status="FAILED_PRECONDITION"), Rejected),
        (failure(429, FULL, type="requests", code="rate_limit_exceeded"), RateLimited),
        (failure(529), RateLimited),
        (failure(200, type="overloaded_error"), RateLimited),
        (failure(200, code=502), Unavailable),
        (failure(408), Unavailable),
        (failure(503), Unavailable),
        (failure(402), Outage),
        (failure(429, code="insufficient_quota"), Outage),
        (failure(429, details={"error_code": "enforced_spend_limit_reached"}), Outage),
        (failure(401), InputError),
        (failure(400, status="INVALID_ARGUMENT", details=[{"reason": "API_KEY_INVALID"}]), InputError),
        (failure(400, code="model_not_found"), ModelNotFound),
    ],
)  # fmt: skip
def test_the_words_of_a_message_decide_nothing(error, kind):
    assert type(error) is kind


@pytest.mark.parametrize(
    ("error", "seconds"),
    [
        (failure(429, {"retry-after-ms": "1500", "retry-after": "2"}), 1.5),
        (failure(529, {"retry-after": "7"}), 7),
        (failure(429, details=[{"@type": "RetryInfo", "retryDelay": "34.5s"}]), 34.5),
        (failure(503, {"retry-after": "soon"}), 0),
    ],
)
def test_each_way_of_asking_for_a_wait_is_read(error, seconds):
    assert error.retry_after_seconds == pytest.approx(seconds)


def test_a_wait_until_a_date_is_read():
    error = failure(503, {"retry-after": formatdate(time.time() + 3_600, usegmt=True)})
    assert error.retry_after_seconds == pytest.approx(3_600, abs=60)


def test_an_outage_is_retried_after_the_time_that_the_provider_asks_for(hold, provider):
    times = []

    def answer(request):
        times.append(time.monotonic())
        return Reply("slow", 429, headers={"Retry-After": 1}) if len(times) == 1 else Reply()

    provider.answer, held = answer, hold(retries=1)
    ask(held)
    assert (times[1] - times[0] >= 1, held.spent().tokens) == (True, 15)


@pytest.mark.parametrize(
    ("name", "status", "everyones"),
    [
        ("openai/m", 403, InputError),
        ("openai/m", 404, InputError),
        ("openai/m", 429, Unavailable),
        ("openai/m", 500, Unavailable),
        ("anthropic/m", 400, Outage),
    ],
)
def test_a_control_request_tells_one_requests_fault_from_everyones(
    hold, provider, monkeypatch, name, status, everyones
):
    monkeypatch.setattr(retries, "RATE_WINDOW_SECONDS", 0)
    error = Raw({"type": "error", "error": {"message": "No."}}, status)
    provider.answer, held = lambda request: "ok" if is_control(request) else error, hold(name=name)
    with pytest.raises(Rejected, match="No"):
        ask(held)
    assert held.resources.clients.agent.provider().throttle.width == float("inf")
    assert held.spent().tokens == provider.billed
    provider.answer = lambda request: error
    with pytest.raises(everyones):
        ask(held)


def test_a_rate_limit_that_leaves_room_for_a_control_is_waited_out(hold, provider, monkeypatch):
    held, waited = hold(), []
    monkeypatch.setattr(held.resources.budget, "sleep", waited.append)
    provider.answer = lambda r: "ok" if is_control(r) or sum(waited) >= 60 else Reply("busy", 429)
    assert ask(held) == ("ok", "stop")


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("openai/m", "/v1/responses/input_tokens"),
        ("openai/m", "/v1/responses/compact"),
        ("anthropic/m", "/v1/messages/count_tokens"),
    ],
)
def test_a_server_may_lack_a_minor_endpoint(hold, provider, post, name, path):
    provider.answer, held = lambda request: Raw({"detail": "Not Found"}, 404), hold(name=name)
    served = held.resources.clients.agent.provider()
    protocols = list(served.protocols)
    assert post(held, path, {"input": "hi", "messages": []}).status_code == 404
    assert (served.protocols, held.finish()) == (protocols, None)


def test_a_name_without_a_price_fails_only_the_job_that_chose_it(hold, provider, post):
    held = hold(name="openai/*", budget={"usd": 5})
    reply = post(held, "/v1/chat/completions", {"model": "gtp-4o", "messages": []})
    assert ("usd_per_million" in reply.text, provider.requests, held.finish()) == (True, [], None)


def test_a_key_that_an_error_repeats_does_not_reach_the_job(hold, provider, post):
    provider.answer = lambda _: Reply(f"Bad: {provider.keys[0]}", 400, headers={"x-seen": provider.keys[0]})  # fmt: skip
    reply = post(hold(), "/v1/chat/completions", {"messages": []})
    assert reply.json()["error"]["message"] == "Bad: Bearer [redacted]"
    assert reply.headers["x-seen"] == "Bearer [redacted]"


def test_a_rate_limit_that_names_a_wait_is_never_the_requests_fault(hold, provider):
    busy = Reply("busy", 429, headers={"retry-after-ms": 1})
    provider.answer = lambda request: "ok" if is_control(request) else busy
    with pytest.raises(RateLimited):
        ask(hold())


def test_a_refused_connection_is_an_outage_that_costs_nothing(hold, provider):
    held = hold()
    provider.shutdown()
    provider.server_close()
    with pytest.raises(Unavailable, match="cannot be reached"):
        ask(held)
    assert held.spent().tokens == 0


def test_a_missing_key_is_named_and_nothing_is_sent(hold, monkeypatch):
    monkeypatch.delenv("GROQ_API_KEY", raising=False)
    routes = {"g": {"name": "groq/m"}}
    with pytest.raises(InputError, match="Export GROQ_API_KEY"):
        hold(routes=routes).resources.clients.route("g").ask("hello", 0, UsageScope("test"))


@pytest.mark.parametrize("begun", [False, True])
def test_an_overload_inside_a_stream_is_retried_or_spoils_the_job(hold, provider, post, begun):
    first = [{"choices": [{"delta": {"content": "o"}}]}, lambda: time.sleep(0.2)] if begun else []
    overloaded = Raw([*first, {"type": "error", "error": {"type": "overloaded_error"}}])
    provider.answer = lambda request: overloaded if len(provider.requests) == 1 else "ok"
    held = hold(retries=1)
    reply = post(held, "/v1/chat/completions", {"messages": [], "stream": True})
    if begun:
        assert (isinstance(held.finish(), TransientFailure), len(provider.requests)) == (True, 1)
    else:
        assert ("error" in reply.text, reply.text.endswith("[DONE]\n\n")) == (False, True)
        assert held.finish() is None


@pytest.mark.parametrize("cap", [100_000, 20_000_000])
def test_a_refusal_inside_a_stream_reaches_the_harness(hold, provider, post, cap):
    events = [{"choices": [{"delta": {"content": "o"}}]}, lambda: time.sleep(0.2), {"error": {"code": "content_filter"}}]  # fmt: skip
    provider.answer, held = lambda request: Raw(events), hold(budget={"tokens": cap})
    reply = post(held, "/v1/chat/completions", {"messages": [], "stream": True})
    assert (reply.text.count("data: "), "content_filter" in reply.text) == (2, True)
    assert held.finish() is None
