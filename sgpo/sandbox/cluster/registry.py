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
    """Opens the sandbox on each worker, and keeps jobs away from workers that fail."""

    def __init__(self, client: Client, spec: SandboxSpec) -> None:
        self._client, self._spec = client, spec
        self._failed_at: dict[str, float] = {}

    def present(self) -> dict[str, int]:
        """Return each worker's number of threads, or raise `SandboxDown` if there is no worker."""
        try:
            threads: dict[str, int] = self._client.nthreads()
        except Exception as error:
            raise SandboxDown(f"Dask's scheduler does not answer ({error!r}).") from None
        if not threads:
            raise SandboxDown("The Dask cluster has no workers. Start some.")
        return threads

    def prepare(self, dead_leases: list[str]) -> Traits:
        """Open the sandbox on every worker, and return the traits that they share.

        Raises:
            InputError: No worker can open it, or their images differ.
        """
        threads = self.present()
        answers = self._client.run(prepare, self._spec, dead_leases, on_error="return")
        ready = {worker: answer for worker, answer in answers.items() if isinstance(answer, Traits)}
        problems = [_describe_unfit(w, answer) for w, answer in answers.items() if w not in ready]
        if not ready:
            raise InputError(f"No Dask worker can run a job. {' '.join(problems[:1])}")
        if len({traits.identity for traits in ready.values()}) > 1:
            raise InputError(
                f"The Dask workers have different images named {self._spec.config.image}. "
                "Pull the same one on each, or name it by its digest."
            )
        for problem in problems:
            log.warning(problem)
        self._failed_at = dict.fromkeys(answers.keys() - ready.keys(), math.inf)
        slots, used = sum(threads.get(w, 0) for w in ready), self._spec.config.concurrency
        advice = f"; sandbox.concurrency uses only {used}" if used < slots else ""
        log.info(f"Dask has {count(len(ready), 'worker')} with {count(slots, 'thread')}{advice}")
        return ready[min(ready)]

    def fit(self) -> set[str]:
        """Return the workers that may take a job, or an empty set if any may."""
        since = time.monotonic() - REST_SECONDS
        resting = {worker for worker, at in dict(self._failed_at).items() if at > since}
        return self.present().keys() - resting if resting else set()

    def rest(self, worker: str) -> None:
        """Keep jobs away from a worker for a while, after it has failed one."""
        self._failed_at[worker] = time.monotonic()
        if self._spec.recipe:  # it may have joined late, and have yet to build the image
            with contextlib.suppress(Exception):
                self._client.run(prepare, self._spec, [], workers=[worker], on_error="ignore")

    def dismiss(self) -> None:
        """Tell the workers to close the sandbox."""
        with contextlib.suppress(Exception):  # workers that cannot be told clean up by themselves
            self._client.run(leave, self._spec.cache_key, on_error="ignore")


def _describe_unfit(worker: str, error: BaseException) -> str:
    fix = "" if isinstance(error, SgpoError) else ". Install the same sgpo[dask] there."
    return f"The Dask worker {worker} is unfit: {error}{fix}"
