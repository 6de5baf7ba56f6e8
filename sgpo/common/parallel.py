"""Runs jobs in threads, with results and errors that do not depend on what finishes first."""

import contextvars
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import closing
from typing import TypeVar

from sgpo.errors import CapReached, Halted, Outage

T = TypeVar("T")


class Executor:
    """A thread pool that starts jobs in the order of submission, and fails fast.

    Once a job fails, the jobs that are waiting fail with its error and never start. Jobs that are
    submitted after that run as usual. Each job sees its submitter's context variables.
    """

    def __init__(self, width: int) -> None:
        self._threads = ThreadPoolExecutor(width)
        self._lock = threading.Lock()
        self._errors: list[Exception] = []  # shared by the jobs submitted since the last failure
        self._closed = False

    def submit(self, jobs: Sequence[Callable[[], T]]) -> list[Future[T]]:
        """Queue the jobs, and return a future for each.

        Raises:
            Halted: The executor is closed.
        """
        with self._lock:
            if self._closed:
                raise Halted
            if self._errors:
                self._errors = []
            return [
                self._threads.submit(contextvars.copy_context().run, _attempt, job, self._errors)
                for job in jobs
            ]

    def close(self) -> None:
        """Fail the waiting jobs with `Halted`, and return at once, as an interrupt must."""
        with self._lock:
            self._closed = True
            self._errors.append(Halted())
        self._threads.shutdown(wait=False)


def _attempt(job: Callable[[], T], errors: list[Exception]) -> T:
    if errors:
        raise errors[0]
    try:
        return job()
    except Exception as error:
        errors.append(error)
        raise


def gather(futures: Sequence[Future[T]]) -> list[T]:
    """Wait for all the futures, and return their results in order.

    If any failed, the most serious error is raised: a fault before an outage, an outage before a
    cap, and a cap before a halt.
    """
    errors = [error for future in futures if (error := future.exception())]
    if errors:
        raise min(errors, key=lambda e: [isinstance(e, k) for k in (Halted, CapReached, Outage)])
    return [future.result() for future in futures]


def map_parallel(
    jobs: Sequence[Callable[[], T]], width: int, halt: Callable[[], None] | None = None
) -> list[T]:
    """Run the jobs, `width` at once, and return their results in order.

    After an error no more jobs start, and `gather` chooses the error to raise.

    Args:
        jobs: Functions without arguments.
        width: The most jobs that run at once.
        halt: Ends the running jobs early. If it is given, an error or an interrupt calls it, and
            is raised once every job has cleaned up.
    """
    if not halt and (width == 1 or len(jobs) == 1):
        return [job() for job in jobs]
    with closing(Executor(width)) as executor:
        futures = executor.submit(jobs)
        if halt:
            try:
                wait(futures, return_when=FIRST_EXCEPTION)
            finally:
                if not all(future.done() for future in futures):
                    executor.close()
                    halt()
                    wait(futures)
        return gather(futures)


def map_chained(
    items: Sequence[T], first: Callable[[T], T], second: Callable[[T, list[T]], T], width: int
) -> list[T]:
    """Take each item through two stages, `width` items at once, and return the results in order.

    `second` gets an item's result from `first`, and those of all earlier items. So an item waits
    for the first stage of earlier items, and never for a later item. Errors are as in
    `map_parallel`.
    """
    halfway = [Future[T]() for _ in items]
    places = iter(range(len(items)))  # taken as jobs start, so no job waits for one that never does

    def chain() -> tuple[int, T]:
        place = next(places)
        try:
            halfway[place].set_result(first(items[place]))
        except BaseException as error:
            halfway[place].set_exception(error)
            raise
        *earlier, own = gather(halfway[: place + 1])
        return place, second(own, earlier)

    by_place = dict(map_parallel([chain] * len(items), width))
    return [by_place[place] for place in range(len(items))]
