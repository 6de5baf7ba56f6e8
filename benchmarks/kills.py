"""Kills a run at random moments, resumes it at once, and compares it with an undisturbed one."""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.figures import print_table
from benchmarks.forked import Sgpo
from benchmarks.slow_model import CALL_TOKENS, ending, slow_model, write_project
from sgpo import api
from sgpo.config import load_config
from sgpo.project import Project
from sgpo.store.history import all_runs
from sgpo.store.records import Candidate

CALL_SECONDS, LANES = 0.05, 2
CAP_TOKENS = 60_000
AT_ONCE = 3
RELEASE = "release test"
AIMED_SHARE = 0.2  # of the kills fall in the release test, which is too short to meet by chance


class Trial(NamedTuple):
    ending: list[object]
    seconds: float  # from the run's first row in the store, to its end or its kill
    release_seconds: float
    stage: str
    billed: int  # by the model's own count
    counted: int


def trial(
    image: str, prefect: bool, seed: int, moment: float | None, in_release: bool = False
) -> Trial:
    """Kill a run `moment` seconds after its start, or after that of its release test."""
    flags = [] if prefect else ["--no-prefect"]
    with tempfile.TemporaryDirectory() as name, slow_model(CALL_SECONDS) as model:
        file = write_project(
            folder := Path(name),
            model,
            tasks=12,
            search={"rounds": 2, "proposals": 2, "schedule": [1], "batch": 8, "seed": seed},
            release={"every": 1, "replays": 1},
            budget={"tokens": CAP_TOKENS, "rollouts": 300},
            sandbox={"kind": "docker", "image": image, "concurrency": LANES},
        )
        flags += ["-c", str(file)]
        with Project(load_config(file)) as project:
            run = Sgpo("run", *flags)
            while not all_runs(project.database):
                assert run.wait(0.02) is None, "it ended before it began"
            began = time.monotonic()
            release_began = None
            while (in_release or moment is None) and not release_began and run.wait(0.02) is None:
                if _stage(project, None) == RELEASE:
                    release_began = time.monotonic()
            if run.wait(moment) is None:
                run.kill()
            ended, stage = time.monotonic(), _stage(project, run.wait())
        if moment is not None:
            assert Sgpo("resume", *flags).wait() == 0, api.show(file)
        billed, counted = CALL_TOKENS * len(model.arrivals), api.show(file)["spent"]["tokens"]
        return Trial(
            ending(folder), ended - began, ended - (release_began or ended), stage, billed, counted
        )


def _stage(project: Project, status: int | None) -> str:
    (run,) = all_runs(project.database)
    if status == 0:
        return ""
    if run.status == "finished":
        return "closing down"
    if run.stopped_by or run.rounds_done == run.settings["search"]["rounds"]:
        return RELEASE
    if run.baseline_score is None:
        return "start and baseline"
    stages = {c.stage for c in project.database.find(Candidate, round=run.rounds_done + 1)}
    return "race" if stages & {"checked", "evaluated"} else "request, proposal and check"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", required=True)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1, help="with 1, the run has a release test")
    parser.add_argument("--prefect", action="store_true")
    options, rng, killed = parser.parse_args(), random.Random(0), list[Trial]()
    with ThreadPoolExecutor(AT_ONCE) as threads:
        attempts = partial(
            threads.map, partial(trial, options.image, options.prefect, options.seed)
        )
        calm = list(attempts([None] * AT_ONCE))  # under the same load as the rest
        assert all(t.ending == calm[0].ending for t in calm), "even undisturbed runs differ"
        seconds = min(t.seconds for t in calm)
        release_seconds = min(t.release_seconds for t in calm)
        while lacking := options.kills - len(killed):  # a run that ends first is no trial
            aimed = [rng.random() < AIMED_SHARE for _ in range(lacking)]
            moments = [rng.uniform(0, release_seconds if aim else seconds) for aim in aimed]
            for result in attempts(moments, aimed):
                killed += [result] if result.stage else []
                print(len(killed), result.ending == calm[0].ending, *result[1:], file=sys.stderr)
    same = Counter(t.stage for t in killed if t.ending == calm[0].ending)
    stages = Counter(t.stage for t in killed).most_common()
    print_table(("killed in", "kills", "same ending"), [(s, n, same[s]) for s, n in stages])
    held = sum(t.billed <= t.counted <= CAP_TOKENS for t in killed)
    print(
        f"\nBilled at most what was counted, and counted at most the cap: {held} of {len(killed)}"
    )
    print(f"Undisturbed: {calm[0].billed:,} tokens, and {calm[0].ending[1]}")
    for name in ("billed", "counted"):
        print(f"Most tokens {name} after a kill: {max(getattr(t, name) for t in killed):,}")


if __name__ == "__main__":
    main()
