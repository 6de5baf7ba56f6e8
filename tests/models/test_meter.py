import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sgpo.config import BudgetConfig, ModelConfig
from sgpo.errors import CapReached, InputError
from sgpo.models.budget import Budget, Charge
from sgpo.models.meter import Meter, UsageScope, worst_input_tokens
from sgpo.models.provider import Provider, Rejected, Unavailable
from sgpo.store.database import Database
from sgpo.store.engines import database_url
from sgpo.store.ledger import Ledger
from sgpo.store.records import Spent
from tests.support.provider import Reply

ASK = {"messages": [{"role": "user", "content": "hello"}]}
accounts = count()


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    return Database(database_url("sqlite:///x.db", tmp_path_factory.mktemp("store")), "p")


def budget_of(database, **caps):
    return Budget(Ledger(database, f"account {next(accounts)}"), BudgetConfig(**caps))


def meter_of(provider, budget, **model):
    config = ModelConfig(**provider.model(**model))
    return Meter(Provider("models.agent", config, config.base_url), budget)


@settings(max_examples=25)
@given(
    cap=st.integers(50, 2_000),
    aside=st.integers(0, 40),
    calls=st.lists(st.tuples(st.integers(1, 200), st.floats(0, 1)), min_size=16, max_size=60),
)
def test_sixteen_threads_never_hold_more_than_the_cap(database, cap, aside, calls):
    budget, lock, exposure, peaks = budget_of(database, tokens=cap), threading.Lock(), [0], [0]
    budget.set_aside(Spent(tokens=aside))

    def call(worst, share):
        try:
            with budget.reserve(Charge(worst, None), "test", "m") as charge:
                with lock:
                    exposure[0] += worst
                    peaks.append(exposure[0])
                time.sleep(0.001)
                charge.tokens = int(worst * share)
                with lock:
                    exposure[0] -= worst - charge.tokens
        except CapReached:
            return worst
        return None

    with ThreadPoolExecutor(16) as threads:
        refused = list(filter(None, threads.map(call, *zip(*calls, strict=True))))
    assert max(peaks) <= cap - aside
    assert budget.spent().tokens == exposure[0]
    assert all(exposure[0] + worst > cap - aside for worst in refused)  # none was refused in vain


def test_with_sixteen_calls_in_flight_the_provider_never_bills_more_than_the_cap(
    database, provider
):
    together = threading.Barrier(16)

    def greedy(request):
        if len(provider.requests) <= 16:
            together.wait(60)
        return Reply(usage=(len(request["messages"][0]["content"]), request["max_tokens"]))

    provider.answer, budget = greedy, budget_of(database, tokens=25_000)
    meter = meter_of(provider, budget, max_tokens=500)

    def spend():
        with pytest.raises(CapReached):
            while True:
                meter.complete(
                    {"messages": [{"role": "user", "content": "x" * 500}]}, UsageScope("t")
                )

    with ThreadPoolExecutor(16) as threads:
        for future in [threads.submit(spend) for _ in range(16)]:
            future.result()
    assert 23_000 < provider.billed == budget.spent().tokens <= 25_000


def test_a_reservation_covers_text_that_grows_when_normalised():
    assert worst_input_tokens({"messages": [{"role": "user", "content": "\ufdfa" * 100}]}) > 3_300


@pytest.mark.parametrize("reply", [Reply(usage=None), Reply(hang_up=True), Reply(malformed=True)])
def test_without_usage_the_whole_reservation_is_charged(database, provider, reply):
    provider.answer, budget = lambda request: reply, budget_of(database)
    try:
        meter_of(provider, budget).complete(ASK, UsageScope("t"))
    except Unavailable:
        assert reply.hang_up or reply.malformed
    assert budget.spent().tokens == worst_input_tokens(ASK | {"max_tokens": 1024}) + 1024


def test_an_outage_is_retried_after_the_time_that_the_provider_asks_for(database, provider):
    times = []

    def answer(request):
        times.append(time.monotonic())
        return Reply("slow down", 429, headers={"Retry-After": 2}) if len(times) == 1 else Reply()

    provider.answer, budget = answer, budget_of(database)
    meter_of(provider, budget, retries=1).complete(ASK, UsageScope("t"))
    assert times[1] - times[0] >= 2
    assert budget.spent().tokens == 15


@pytest.mark.parametrize(
    ("status", "error", "requests"),
    [(500, Unavailable, 2), (429, Unavailable, 2), (401, InputError, 1), (404, InputError, 1), (400, Rejected, 1)],
)  # fmt: skip
def test_only_outages_are_retried_and_refusals_cost_nothing(
    database, provider, status, error, requests
):
    provider.answer, budget = lambda request: Reply("no", status), budget_of(database)
    with pytest.raises(error):
        meter_of(provider, budget, retries=1).complete(ASK, UsageScope("t"))
    assert (len(provider.requests), budget.spent().tokens) == (requests, 0)


def test_a_refused_connection_is_an_outage_that_costs_nothing(database, provider):
    meter = meter_of(provider, budget := budget_of(database))
    provider.shutdown()
    provider.server_close()
    with pytest.raises(Unavailable):
        meter.complete(ASK, UsageScope("t"))
    assert budget.spent().tokens == 0


def test_a_listed_model_is_priced_without_configuration(database, provider):
    meter_of(provider, budget := budget_of(database, usd=1), name="openai/gpt-4o-mini").complete(
        ASK, UsageScope("t")
    )
    assert budget.spent().usd == pytest.approx(10 * 0.15e-6 + 5 * 0.6e-6)


def test_another_vendors_replies_and_errors_mean_the_same(database, provider, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-test-key")
    meter = meter_of(provider, budget := budget_of(database), name="anthropic/claude-haiku-4-5")
    assert meter.ask("hello", 1, UsageScope("t")) == ("ok", "stop")
    for status, error in ((529, Unavailable), (400, Rejected), (401, InputError)):
        provider.answer = lambda request, status=status: Reply("no", status)
        with pytest.raises(error):
            meter.complete(ASK, UsageScope("t"))
    assert (budget.spent().tokens, len(provider.requests)) == (15, 4)
    assert budget.spent().usd > 0
