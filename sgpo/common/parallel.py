"""Work side by side, with results and errors that do not depend on what finishes first."""

import contextvars
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, cast

from sgpo.errors import CapReached, Outage

T = TypeVar("T")


def map_parallel(jobs: Sequence[Callable[[], T]], width: int) -> list[T]:
    """In the jobs' order. After an error no more start, and the gravest is raised."""
    if width == 1 or len(jobs) == 1:
        return [job() for job in jobs]
    failures: list[Exception] = []

    def attempt(job: Callable[[], T]) -> T | None:
        try:
            return None if failures else job()
        except Exception as error:
            failures.append(error)
            return None

    threads = ThreadPoolExecutor(width)
    try:
        futures = [threads.submit(contextvars.copy_context().run, attempt, job) for job in jobs]
        results = [future.result() for future in futures]
    finally:
        threads.shutdown(wait=False, cancel_futures=True)  # an interrupt must not wait
    if failures:
        raise min(failures, key=lambda e: (isinstance(e, CapReached), isinstance(e, Outage)))
    return cast(list[T], results)
