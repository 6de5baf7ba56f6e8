"""The time and the size of the report of a 1,000-round run.

The search is real, on a synthetic world. Its rollouts are function calls
that leave no rows, so the store is then filled with as many, and each round gets a full gradient.
"""

import argparse
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.real_run import SGPO
from benchmarks.synthetic.engine import evolve_world, write_project
from benchmarks.synthetic.worlds import World
from sgpo.config import load_config
from sgpo.project import Project
from sgpo.store.records import Candidate, Cost, Rollout, Round, Run, Score

WORDS = "The agent skipped a step, and the one after it did not notice. " * 32  # 2,000 characters


def fill(project: Project, run: Run) -> None:
    database, tree_of = project.database, project.snapshots.tree_id
    database.save(*(closed.replace(gradient=WORDS) for closed in database.find(Round)))
    wanted = [(str(c.tree), "validation", c.rollouts) for c in database.find(Candidate)]
    wanted += [(tree_of(snapshot), "test", 90) for snapshot in (run.baseline, run.incumbent)]
    rollout = Rollout(
        key="", account=run.id, tree="", task="", seed=0, made_at=datetime.now(UTC),
        output=WORDS, error=None, trace=[{"reply": WORDS}], cost=Cost(),
    )  # fmt: skip
    for tree, split, rollouts in wanted:
        tasks, rows = project.splits[split], list[Rollout | Score]()
        for seed in range(rollouts):
            key, task = f"{tree}{split}{seed}", tasks[seed % len(tasks)].id
            value = hash(key) % 2
            rows += [rollout.replace(key=key, tree=tree, purpose=split, task=task, seed=seed)]
            rows += [
                Score(rollout=key, scorer="", value=value, feedback="", metrics={}, cost=Cost())
            ]
        database.save(*rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the run; one that is there is used again")
    if not (folder := parser.parse_args().folder).exists():
        world = World("mostly harm", "normal", 1_000)
        with Project(load_config(write_project(folder, world, None))) as project:
            fill(project, evolve_world(project, world))
    with Project(load_config(folder)) as project:
        store = sum(file.stat().st_size for file in project.database_files() if file.exists())
    seconds = {}
    for command in (["show"], ["report", "-o", "report.html"]):
        began = time.monotonic()
        subprocess.run([SGPO, *command], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        seconds[command[0]] = time.monotonic() - began
    print(
        f"{(folder / 'report.html').stat().st_size / 1e6:.1f} MB in {seconds['report']:.1f} s, "
        f"{seconds['report'] / seconds['show']:.1f} times `sgpo show`, from {store / 1e6:.0f} MB"
    )


if __name__ == "__main__":
    main()
