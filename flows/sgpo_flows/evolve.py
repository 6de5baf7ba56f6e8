"""One run as a flow, with each step as a task."""

from collections.abc import Callable
from pathlib import Path

from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from sgpo.config import load_config
from sgpo.search.lifecycle import conduct


def as_task(name: str, title: str, work: Callable[[], None]) -> None:
    # The store is the only state, so Prefect neither caches nor keeps a result.
    @task(
        name=name,
        task_run_name=title.replace("{", "{{").replace("}", "}}"),
        cache_policy=NO_CACHE,
        persist_result=False,
    )
    def step() -> None:
        work()

    step()


@flow(name="sgpo", flow_run_name="{run}", persist_result=False)
def evolve(config: str, run: str) -> None:
    """Takes a run to its verdict. Parameters are stored in clear, so they are a path and an id."""
    conduct(load_config(Path(config)), run, as_task)
