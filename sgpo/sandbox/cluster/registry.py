"""The cluster's workers: which there are, and which of them are fit for a job."""

import contextlib
import math
import time

from distributed import Client

from sgpo.common.logs import get_logger
from sgpo.common.text import count
from sgpo.errors import InputError, SgpoError
from sgpo.sandbox.cluster.worker_cache import SandboxSpec, leave, prepare
from sgpo.sandbox.job import SandboxDown, Traits

log = get_logger(__name__)
REST_SECONDS = 60  # a worker that fails at once looks idle to Dask, and would draw every job


class WorkerRegistry:
    def __init__(self, client: Client, order: SandboxSpec) -> None:
        self._client, self._order = client, order
        self._failed_at: dict[str, float] = {}

    def present(self) -> dict[str, int]:
        """Each worker's threads."""
        try:
            threads: dict[str, int] = self._client.nthreads()
        except Exception as error:
            raise SandboxDown(f"Dask's scheduler does not answer ({error!r}).") from None
        if not threads:
            raise SandboxDown("The Dask cluster has no workers. Start some.")
        return threads

    def prepare(self, dead_leases: list[str]) -> Traits:
        threads = self.present()
        answers = self._client.run(prepare, self._order, dead_leases, on_error="return")
        ready = {worker: said for worker, said in answers.items() if isinstance(said, Traits)}
        problems = [_unfit(w, said) for w, said in answers.items() if w not in ready]
        if not ready:
            raise InputError(f"No Dask worker can run a job. {' '.join(problems[:1])}")
        if len({traits.identity for traits in ready.values()}) > 1:
            raise InputError(
                f"The Dask workers have different images named {self._order.config.image}. "
                "Pull the same one on each, or name it by its digest."
            )
        for problem in problems:
            log.warning(problem)
        self._failed_at = dict.fromkeys(answers.keys() - ready.keys(), math.inf)
        lanes, used = sum(threads.get(w, 0) for w in ready), self._order.config.concurrency
        advice = f"; sandbox.concurrency uses only {used}" if used < lanes else ""
        log.info(f"Dask has {count(len(ready), 'worker')} with {count(lanes, 'thread')}{advice}")
        return ready[min(ready)]

    def fit(self) -> set[str]:
        """Empty where any will do."""
        since = time.monotonic() - REST_SECONDS
        resting = {worker for worker, at in dict(self._failed_at).items() if at > since}
        return self.present().keys() - resting if resting else set()

    def rest(self, worker: str) -> None:
        self._failed_at[worker] = time.monotonic()
        if self._order.recipe:  # it may have joined late, and have yet to build the image
            with contextlib.suppress(Exception):
                self._client.run(prepare, self._order, [], workers=[worker], on_error="ignore")

    def dismiss(self) -> None:
        with contextlib.suppress(Exception):  # workers that cannot be told clean up by themselves
            self._client.run(leave, self._order.site, on_error="ignore")


def _unfit(worker: str, error: BaseException) -> str:
    fix = "" if isinstance(error, SgpoError) else ". Install the same sgpo[dask] there."
    return f"The Dask worker {worker} is unfit: {error}{fix}"
