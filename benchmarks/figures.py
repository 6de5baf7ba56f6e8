"""What the benchmarks share: every core, intervals, and Markdown tables."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

import numpy as np
from rich.console import Console
from rich.progress import track

T = TypeVar("T")
RESAMPLES = 2_000


def on_every_core(work: Callable[..., T], jobs: Sequence[Sequence[Any]]) -> list[T]:
    """Each job is the arguments of one call."""
    with ProcessPoolExecutor(int(os.environ.get("JOBS", 0)) or None) as cores:
        results = cores.map(work, *zip(*jobs, strict=True), chunksize=1 + len(jobs) // 500)
        return list(track(results, total=len(jobs), console=Console(stderr=True), transient=True))


def with_interval(
    statistic: Callable[[np.ndarray], float], rows: Sequence[Any] | np.ndarray, style: str
) -> str:
    """The statistic and its 95% interval, from resampling the rows: one for each seed."""
    table, rng = np.asarray(rows), np.random.default_rng(0)
    again = [statistic(rng.choice(table, len(table))) for _ in range(RESAMPLES)]
    low, high = np.quantile(again, [0.025, 0.975], method="nearest")
    return f"{statistic(table):{style}} ({low:{style}} to {high:{style}})"


def mean(rows: Sequence[Any] | np.ndarray, style: str = "+.3f") -> str:
    return with_interval(lambda table: float(table.mean()), rows, style)


def cost_to_reach(gain: float, costs: Sequence[float], gains: np.ndarray) -> float:
    """Where a curve first gets there, between its points. Infinite if it never does."""
    best = np.maximum.accumulate(gains)
    return float(np.interp(gain, best, costs)) if gain <= best[-1] else np.inf


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n| {' | '.join(headers)} |", "|---" * len(headers) + "|", sep="\n")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |")
