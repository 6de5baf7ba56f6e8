import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from sgpo.models.failures import RateLimited
from sgpo.models.throttle import Throttle
from sgpo.store.records import Rollout
from tests.support.provider import Reply
from tests.support.toy import obedient


class Full(Exception):
    pass


def refuse():
    raise Full


def width(throttle):
    """How many jobs it lets in."""
    with ExitStack() as held, suppress(Full):
        for admitted in range(100):  # noqa: B007
            held.enter_context(throttle.job())
    return admitted


def test_a_burst_of_rate_limits_halves_the_width_once_and_successes_restore_it():
    throttle, together = Throttle("m", refuse), threading.Barrier(8)

    def limited(_):
        with suppress(RateLimited), throttle.call():
            together.wait()
            raise RateLimited("slow down", False)

    assert width(throttle) == 99
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(limited, range(8)))
    assert width(throttle) == 4
    for _ in range(100):
        with throttle.call():
            pass
    assert width(throttle) == 8


def test_a_provider_that_takes_two_at_once_is_soon_left_in_peace(toy, provider):
    room, refused = threading.Semaphore(2), []

    def answer(request):
        if not room.acquire(blocking=False):
            refused.append(request)
            return Reply("too many at once", 429)
        time.sleep(0.2)
        room.release()
        return obedient(request)

    toy.calling(provider, retries=0).set(sandbox={"concurrency": 12}, search={"replays": 6})
    provider.answer = answer
    outcome = toy.sgpo("eval")
    assert outcome.status == 0, outcome.err
    assert "at once, for now" in outcome.err or "Trying again" in outcome.err
    assert 0 < len(refused) < 30
    assert [rollout.output for rollout in toy.stored(Rollout)] == ["no"] * 48


def test_one_models_rate_limit_leaves_the_others_alone(hold, provider, post):
    busy = Reply("slow down", 429, headers={"retry-after-ms": 1})
    provider.answer = lambda request: busy if len(provider.requests) == 1 else "ok"
    held = hold(name="openai/*", retries=1)
    for model in ("crowded", "calm"):
        post(held, "/v1/chat/completions", {"model": model, "messages": []})
    widths = {p.model: p.throttle.width for p in held.resources.clients.harness_providers()}
    assert widths == {"crowded": 1.25, "calm": float("inf")}
