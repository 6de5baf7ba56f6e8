import threading
from concurrent.futures import Future
from contextlib import closing
from contextvars import ContextVar
from itertools import permutations

import pytest

from sgpo.common.parallel import Executor, gather, map_chained, map_parallel
from sgpo.errors import CapReached, Halted, Outage


def failing(error, after=None):
    def job():
        assert after is None or after.wait(30)
        raise error

    return job


def test_results_are_in_the_order_of_the_jobs_and_each_sees_the_callers_context():
    name, second_done = ContextVar("name"), threading.Event()
    name.set("caller")
    jobs = [lambda: second_done.wait(30) and "first", lambda: second_done.set() or name.get()]
    assert map_parallel(jobs, 2) == ["first", "caller"]


def test_a_failure_stops_the_jobs_that_wait_and_not_those_submitted_later():
    started, go = [], threading.Event()
    with closing(Executor(1)) as executor:
        executor.submit([failing(Outage("down"), after=go)])
        waiting = executor.submit([lambda: started.append("waiting")])
        go.set()
        with pytest.raises(Outage):
            gather(waiting)
        gather(executor.submit([lambda: started.append("later")]))
    assert started == ["later"]
    with pytest.raises(Halted):
        executor.submit([list])


@pytest.mark.parametrize("mildest", range(3))
def test_the_most_serious_error_is_raised_whichever_came_first(mildest):
    errors = [Halted(), CapReached("tokens"), Outage("down"), ValueError()][: mildest + 2]
    for order in permutations(errors):
        futures = [Future() for _ in order]
        for future, error in zip(futures, order, strict=True):
            future.set_exception(error)
        with pytest.raises(type(errors[-1])):
            gather(futures)


def test_with_a_halt_an_error_ends_the_running_jobs_and_is_raised_after_their_cleanup():
    running, halted, cleaned = threading.Event(), threading.Event(), []

    def long_job():
        running.set()
        cleaned.append(halted.wait(30))
        raise Halted

    with pytest.raises(Outage):
        map_parallel([long_job, failing(Outage("down"), after=running)], 2, halted.set)
    assert cleaned == [True]


def test_a_chain_waits_for_the_first_stage_of_earlier_items_and_never_for_later_ones():
    a_is_done = threading.Event()

    def first(item):
        assert item != "b" or a_is_done.wait(30)
        return item.upper()

    def second(item, earlier):
        if item == "A":
            a_is_done.set()
        return "".join([*earlier, item])

    assert map_chained("abc", first, second, 3) == ["A", "AB", "ABC"]


@pytest.mark.parametrize("width", [1, 3])
def test_an_error_in_one_chain_ends_the_later_ones(width):
    finished = []

    def first(item):
        if item == "b":
            raise CapReached("tokens")
        return item

    with pytest.raises(CapReached):
        map_chained("abc", first, lambda item, _: finished.append(item), width)
    assert finished == ["a"]
