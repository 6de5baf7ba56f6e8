"""Engine time for a round, and memory, at round 1,000 against round 100.

The store and git are the real ones, on disk. Edits in this world mostly harm, so the prompt stays
short, and what grows is the history.
"""

import argparse
import os
import resource
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

from benchmarks.figures import print_table
from benchmarks.synthetic.engine import evolve_world, write_project
from benchmarks.synthetic.worlds import World
from sgpo.config import load_config
from sgpo.project import Project

WINDOW = 50  # rounds, whose median is taken


def cpu_seconds() -> float:
    """With git's. Unlike the clock, it hardly depends on what else the machine is doing."""
    used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in used)


def megabytes() -> float:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1_000)
    rounds, world = parser.parse_args().rounds, World("mostly harm", "normal", 1_000)
    ends, memory = [cpu_seconds()], list[float]()

    def timing(name: str, title: str, work: Callable[[], None]) -> None:
        work()
        if name == "select":
            ends.append(cpu_seconds())
            memory.append(megabytes())

    with tempfile.TemporaryDirectory() as folder:
        file = write_project(Path(folder), world, None, rounds=rounds)
        with Project(load_config(file)) as project:
            evolve_world(project, world, timing)
    figures = []
    for number in (rounds // 10, rounds):
        window = range(max(number - WINDOW, 0), number)
        figures.append((1_000 * median(ends[n + 1] - ends[n] for n in window), memory[number - 1]))
    print_table(
        ("", f"round {rounds // 10:,}", f"round {rounds:,}", "ratio"),
        (
            (name, f"{early:.0f}", f"{late:.0f}", f"{late / early:.2f}")
            for name, early, late in zip(("ms of CPU a round", "MB"), *figures, strict=True)
        ),
    )


if __name__ == "__main__":
    main()
