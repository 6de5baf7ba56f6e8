"""Time and memory to read, split and store 10,000 and 100,000 tasks: `make bench-tasks`."""

import csv
import json
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

from sgpo.config import load_config
from sgpo.project import Project

SIZES = (10_000, 100_000)
HEADERS = ("input", "target", "family")


def write_tasks(file: Path, number: int) -> None:
    rows = [
        (f"Message {n}: " + "my card has not come, " * 4, f"label {n % 77}", f"f{n % 6}")
        for n in range(number)
    ]
    objects = [json.dumps(dict(zip(HEADERS, row, strict=True))) for row in rows]
    if file.suffix == ".xlsx":
        book = import_module("openpyxl").Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in (HEADERS, *rows):
            sheet.append(row)
        book.save(file)
    elif file.suffix == ".csv":
        with file.open("w", newline="") as table:
            csv.writer(table).writerows([HEADERS, *rows])
    else:
        start, between, end = {".jsonl": ("", "\n", ""), ".json": ("[", ",\n", "]")}.get(
            file.suffix, ("- ", "\n- ", "")
        )
        file.write_text(start + between.join(objects) + end)


def measure(config: Path) -> tuple[float, float]:
    """Seconds, and the megabytes by which the process's peak grew."""
    import_module("openpyxl")
    with Project(load_config(config)) as project:
        before, began = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
        project.splits.everything()
        seconds = time.perf_counter() - began
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return seconds, grown / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    print("| format | seconds for 100,000 | times 10,000 | MB for 100,000 | times 10,000 |")
    print("|---" * 5 + "|")
    # A new process for each job, since a peak never falls.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as processes:
        for suffix in ("csv", "jsonl", "json", "yaml", "xlsx"):
            results = []
            for size in SIZES:
                with tempfile.TemporaryDirectory() as folder:
                    config = Path(folder, "sgpo.toml")
                    config.write_text(
                        f'version = 1\nharness.agents = ["a"]\ntasks.path = "t.{suffix}"'
                    )
                    processes.submit(write_tasks, Path(folder, f"t.{suffix}"), size).result()
                    results.append(processes.submit(measure, config).result())
            (few_seconds, few_mb), (seconds, mb) = results
            figures = (seconds, seconds / few_seconds, mb, mb / few_mb)
            print(f"| {suffix} |", *(f"{figure:.1f} |" for figure in figures))


if __name__ == "__main__":
    main()
