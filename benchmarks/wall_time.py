"""Wall time against the model-bound limit: calls of one second, 16 at once, Docker and Prefect.

The limit is the sum of the calls' durations, divided by 16. The model is simulated.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.figures import print_table
from benchmarks.slow_model import SGPO, Call, slow_model, write_project
from sgpo import api
from sgpo.sandbox.server import run_server
from sgpo_flows.server import COMMAND

CALL_SECONDS, SLOTS = 1, 16
SIGMA = 0.5  # of the log-normal latency: one call in twenty takes more than twice the mean


class Case(NamedTuple):
    admission: str = "race"
    rounds: int = 5
    calls_a_rollout: int = 1
    sigma: float = 0
    rollouts: int | None = None  # a cap that ends the run before its rounds do


CASES = {
    "race": Case(),
    "race, log-normal": Case(sigma=SIGMA),
    "race, tight budget": Case(rounds=30, rollouts=600),
    "race, tight budget, log-normal": Case(rounds=30, rollouts=600, sigma=SIGMA),
    "race, 4 calls a rollout": Case(rounds=2, calls_a_rollout=4),
    "full": Case("full", rounds=2),
}
HEADERS = (
    "case", "calls", "limit", "wall", "start", "end", "times the limit, without start and end",
    "slots busy in races", "engine CPU a rollout",
)  # fmt: skip


@contextmanager
def prefect_server() -> Iterator[dict[str, str]]:
    """Yield the environment of a run that reports to a server which has booted already."""
    with tempfile.TemporaryDirectory() as home:
        env = {"PREFECT_HOME": home, "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}
        with run_server(f"{COMMAND} --temporary", Path("/"), "Prefect's server", env) as url:
            yield {**os.environ, **env, "PREFECT_API_URL": f"{url}/api"}


def measure(case: Case, image: str, env: dict[str, str]) -> list[str]:
    with (
        tempfile.TemporaryDirectory() as folder,
        slow_model(CALL_SECONDS, sigma=case.sigma) as model,
    ):
        search = {"admission": case.admission, "rounds": case.rounds}
        write_project(
            Path(folder),
            model,
            case.calls_a_rollout,
            search={**search, "schedule": [1], "reuse": False},
            release={"every": 1},
            budget={"rollouts": case.rollouts} if case.rollouts else {},
            sandbox={"kind": "docker", "image": image, "concurrency": SLOTS},
        )
        began = time.monotonic()
        clock, cpu = run_sgpo(folder, env)
        ended, rollouts = time.monotonic(), api.show(folder)["spent"]["rollouts"]
    calls = sorted(model.calls)
    first, last = calls[0].began, max(call.ended for call in calls)
    limit = sum(call.ended - call.began for call in calls) / SLOTS
    cpu_at_first, cpu_at_last = np.interp([first, last], clock, cpu)
    is_plain_race = case.admission == "race" and case.calls_a_rollout == 1
    return [
        f"{len(calls):,}",
        *(f"{seconds:.0f} s" for seconds in (limit, ended - began)),
        *(f"{seconds:.1f} s" for seconds in (first - began, ended - last)),
        f"{(last - first) / limit:.2f}",
        f"{busy_in_races(calls):.0%}" if is_plain_race else "",
        f"{1_000 * (cpu_at_last - cpu_at_first) / rollouts:.1f} ms",
    ]


def run_sgpo(folder: str, env: dict[str, str]) -> tuple[list[float], list[float]]:
    """Return readings of the clock and of the CPU time of sgpo's own process, with git's."""
    clock, cpu = [], []
    with subprocess.Popen([SGPO, "run"], cwd=folder, env=env, stdout=sys.stderr) as run:
        process = psutil.Process(run.pid)
        while run.poll() is None:
            clock.append(time.monotonic())
            cpu.append(sum(process.cpu_times()[:4]))
            time.sleep(0.1)
    assert run.returncode == 0
    return clock, cpu


def busy_in_races(calls: list[Call]) -> float:
    """Return the share of the slots that held a call, from each race's first call to its last."""
    stretches = itertools.groupby(calls, lambda call: call.split == "validation")
    _baseline, *races = (list(own) for is_validation, own in stretches if is_validation)
    busy = sum(call.ended - call.began for race in races for call in race)
    return busy / SLOTS / sum(max(call.ended for call in race) - race[0].began for race in races)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", required=True)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    options, rows = parser.parse_args(), []
    with prefect_server() as env:
        for name in options.cases:
            rows.append([name, *measure(CASES[name], options.image, env)])
            print(rows[-1], file=sys.stderr)
    print_table(HEADERS, rows)


if __name__ == "__main__":
    main()
