"""The cap is hard, and a small one neither stalls the run nor cuts a reply that is then used."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sgpo.config import BudgetConfig
from sgpo.errors import CapReached, InputError
from sgpo.models.budget import Budget, Demand
from sgpo.models.failures import TransientFailure, Unavailable
from sgpo.models.usage import UsageScope
from sgpo.store.database import Database
from sgpo.store.engines import database_url
from sgpo.store.ledger import Ledger
from sgpo.store.records import Spent
from tests.support.provider import Reply

ASK = [{"role": "user", "content": "hello"}]
accounts = count()


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    return Database(database_url("sqlite:///x.db", tmp_path_factory.mktemp("store")), "p")


def ask(held):
    return held.resources.clients.agent.ask("hello", 0, UsageScope("test"))


def limit_of(request):
    return request.get("max_tokens") or request.get("max_completion_tokens") or 128_000


def thinking(tokens):
    def answer(request):
        if limit_of(request) < tokens:
            return Reply("", finish_reason="length", usage=(10, limit_of(request)))
        return Reply(usage=(10, tokens))

    return answer


@settings(max_examples=25)
@given(
    cap=st.integers(50, 2_000),
    aside=st.integers(0, 40),
    calls=st.lists(st.tuples(st.integers(1, 200), st.floats(0, 1)), min_size=16, max_size=60),
)
def test_sixteen_threads_never_hold_more_than_the_cap(database, cap, aside, calls):
    budget = Budget(Ledger(database, f"account {next(accounts)}"), BudgetConfig(tokens=cap), 16)
    lock, exposure, peaks = threading.Lock(), [0], [0]
    budget.set_aside(Spent(tokens=aside))

    def call(least, share):
        try:
            with budget.reserve(Demand(0, 4 * least, 2 * least, least), "test", "m") as charge:
                worst = charge.tokens
                with lock:
                    exposure[0] += worst
                    peaks.append(exposure[0])
                time.sleep(0.001)
                charge.tokens = int(worst * share)
                with lock:
                    exposure[0] -= worst - charge.tokens
        except CapReached:
            return least
        return None

    with ThreadPoolExecutor(16) as threads:
        refused = list(filter(None, threads.map(call, *zip(*calls, strict=True))))
    assert max(peaks) <= cap - aside
    assert budget.spent().tokens == exposure[0]
    assert all(exposure[0] + least > cap - aside for least in refused)  # none was refused in vain


@pytest.mark.parametrize("cap", [{"tokens": 400_000}, {"usd": 4}])
def test_a_model_that_writes_all_it_may_never_bills_more_than_the_cap(hold, provider, cap):
    provider.answer = lambda request: Reply(usage=(10, limit_of(request)))
    held = hold(name="openai/gpt-5", budget=cap, concurrency=16)

    def spend(_):
        with pytest.raises(CapReached):
            while True:
                ask(held)

    with ThreadPoolExecutor(16) as threads:
        list(threads.map(spend, range(16)))
    assert 399_000 < provider.billed == held.spent().tokens <= 401_000
    assert all(getattr(held.spent(), name) <= most for name, most in cap.items())


def test_a_worst_case_of_128000_tokens_does_not_make_calls_take_turns(hold, provider):
    together = threading.Barrier(16)
    provider.answer = lambda request: str(together.wait(30))
    held = hold(name="openai/gpt-5", budget={"tokens": 150_000}, concurrency=16)
    with ThreadPoolExecutor(16) as threads:
        assert len(set(threads.map(ask, [held] * 16))) == 16
    assert {request["max_completion_tokens"] for request in provider.requests} == {8_192}


def test_a_reply_that_a_lowered_limit_cut_is_asked_for_again_with_more(hold, provider):
    provider.answer = thinking(10_000)
    assert ask(hold(budget={"tokens": 60_000})) == ("ok", "stop")
    assert [limit_of(request) for request in provider.requests] == [8_192, 32_768]


def test_a_reply_that_all_of_the_cap_cannot_cover_is_never_used(hold, provider):
    provider.answer, held = thinking(10_000), hold(budget={"tokens": 5_000})
    with pytest.raises(CapReached, match="tokens"):
        ask(held)
    assert (len(provider.requests), provider.billed <= 5_000) == (1, True)


def test_a_stream_that_a_lowered_limit_cut_spoils_its_job(hold, provider, post):
    provider.answer, held = thinking(10_000), hold(budget={"tokens": 60_000})
    post(held, "/v1/chat/completions", {"messages": ASK, "stream": True})
    assert isinstance(held.finish(), TransientFailure)


def test_a_cut_that_the_server_calls_complete_is_still_a_cut(hold, provider):
    provider.answer = lambda request: Reply(usage=(10, min(10_000, limit_of(request))))
    ask(hold(budget={"tokens": 60_000}))
    assert [limit_of(request) for request in provider.requests] == [8_192, 32_768]


@pytest.mark.parametrize(("name", "limits"), [("ollama/m", [900, 900]), ("openai/m", [None, 900])])
def test_a_server_that_ignores_max_completion_tokens_is_held_by_max_tokens(
    hold, provider, post, name, limits
):
    provider.answer = lambda request: Reply(usage=(10, 300))
    held = hold(name=name, max_tokens=900)
    for _ in limits:
        post(held, "/v1/chat/completions", {"messages": ASK, "max_completion_tokens": 50})
    assert [request.get("max_tokens") for request in provider.requests] == limits
    assert {request["max_completion_tokens"] for request in provider.requests} == {50}


def test_a_lowered_limit_stays_above_the_thinking_budget(hold, provider, post):
    body = {"messages": ASK, "max_tokens": 64_000, "thinking": {"type": "enabled", "budget_tokens": 20_000}}  # fmt: skip
    post(hold(name="anthropic/claude-haiku-4-5", budget={"tokens": 40_000}), "/v1/messages", body)
    assert 21_000 < provider.requests[0]["max_tokens"] < 40_000
    held = hold(name="anthropic/claude-haiku-4-5", budget={"tokens": 19_000})
    post(held, "/v1/messages", body)
    assert (isinstance(held.finish(), CapReached), len(provider.requests)) == (True, 1)


@pytest.mark.parametrize(("cap", "limits"), [(20_000_000, [None]), (50_000, [8_192, 4_096, 2_048])])
def test_a_server_with_a_small_context_gets_a_limit_that_it_accepts(hold, provider, cap, limits):
    too_high = Reply("'max_tokens' is too large", 400)
    provider.answer = lambda request: too_high if request.get("max_tokens", 0) >= 4_096 else "ok"
    assert ask(hold(budget={"tokens": cap})) == ("ok", "stop")
    assert [request.get("max_tokens") for request in provider.requests] == limits


def test_a_limit_that_sgpo_added_is_never_why_a_known_model_refuses(hold, provider):
    provider.answer = lambda request: Reply("Too long", 400) if limit_of(request) == 8_192 else "ok"
    assert ask(hold(name="openai/gpt-4o", budget={"tokens": 12_000})) == ("ok", "stop")
    assert [limit_of(request) for request in provider.requests] == [8_192, 4_096]


def test_a_request_beyond_the_context_is_the_providers_to_refuse(hold, provider, post):
    provider.answer = lambda request: Reply("Too long", 400)
    held = hold(name="openai/gpt-4o", budget={"usd": 5})
    body = {"messages": [{"role": "user", "content": "word " * 500_000}]}
    assert (post(held, "/v1/chat/completions", body).status_code, held.finish()) == (400, None)


def test_a_cut_at_the_default_for_an_unknown_claude_is_an_error(hold, provider):
    provider.answer = thinking(40_000)
    with pytest.raises(InputError, match=r"32,000 tokens.*Set models.agent.max_tokens"):
        ask(hold(name="anthropic/next"))


@pytest.mark.parametrize("reply", [Reply(usage=None), Reply(hang_up=True), Reply(malformed=True)])
def test_without_usage_the_whole_reservation_is_charged(hold, provider, reply):
    provider.answer, held = lambda request: reply, hold(max_tokens=1_000)
    try:
        ask(held)
    except Unavailable:
        assert reply.hang_up or reply.malformed
    assert 1_100 < held.spent().tokens < 1_300


@pytest.mark.parametrize(
    ("model", "tokens"),
    [
        ({"name": "openai/gpt-4o-mini"}, 96_000),
        ({"name": "openai/gpt-4o-mini", "max_tokens": 16_000}, 112_000),
        ({"max_tokens": 16_000}, 12_000),
        ({"max_tokens": 400, "context_tokens": 4_096}, 3_696),
    ],
)
def test_a_high_output_limit_leaves_room_for_the_prompt(hold, model, tokens):
    assert hold(**model).resources.clients.agent.prompt_tokens == tokens
