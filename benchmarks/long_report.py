"""The size and the time of the report of a 1,000-round run, and the time of `inspect`.

The search is real, on a synthetic world. Its rollouts are function calls
that leave no rows, so the store is then filled with as many, and each round gets a full gradient.
"""

import argparse
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from statistics import median

import sqlalchemy as sa

from benchmarks.figures import print_table
from benchmarks.real_run import SGPO
from benchmarks.synthetic.engine import evolve_world, write_project
from benchmarks.synthetic.worlds import World
from sgpo.config import load_config
from sgpo.project import Project
from sgpo.store.records import Candidate, Conversation, Cost, Rollout, Round, Run, Score, Transcript
from sgpo.store.schema import rollouts
from sgpo.tasks.task import SPLITS

WORDS = "The agent skipped a step, and the one after it did not notice. " * 32  # 2,000 characters


def fill(project: Project, run: Run) -> None:
    database, tree_of = project.database, project.snapshots.tree_id
    database.save(*(closed.replace(gradient=WORDS) for closed in database.find(Round)))
    wanted = [(str(c.tree), "validation", c.rollouts) for c in database.find(Candidate)]
    ends = [tree_of(snapshot) for snapshot in (run.baseline, run.incumbent)]
    wanted += [(tree, split, 600) for tree in ends for split in SPLITS]
    for tree, split, number in wanted:
        tasks, rows, rng = project.splits[split], list[Rollout | Score](), Random(tree + split)
        for seed in range(number):
            key, task = f"{tree}{split}{seed}", tasks[seed % len(tasks)]
            said = {"system": WORDS + tree, "user": task.input, "assistant": _reworded(rng)}
            chat = Conversation(messages=[{"role": r, "content": t} for r, t in said.items()])
            rollout = Rollout(
                key=key, account=run.id, purpose=split, tree=tree, task=task.id, seed=seed,
                made_at=datetime.now(UTC), output=said["assistant"], error=None, cost=Cost(),
                trace=[{"call": 1, "input": "", "reply": said["assistant"]}],
                transcript=Transcript(task="", conversations=[chat], replies=[(0, 2)]),
                input_key=task.input_key,
            )  # fmt: skip
            score = Score(
                rollout=key, scorer="", value=rng.randrange(2), feedback="", metrics={}, cost=Cost()
            )
            rows += [rollout, score]
        database.save(*rows)


def _reworded(rng: Random) -> str:
    return " ".join(word if rng.random() < 0.9 else "other" for word in WORDS.split())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the run; one that is there is used again")
    if not (folder := parser.parse_args().folder).exists():
        world = World("mostly harm", "normal", 1_000)
        with Project(load_config(write_project(folder, world, None, rounds=1_000))) as project:
            fill(project, evolve_world(project, world))
    with Project(load_config(folder)) as project:
        store = sum(file.stat().st_size for file in project.database_files() if file.exists())
        ((stored,),) = project.database.rows(sa.select(sa.func.count()).select_from(rollouts))
        task = project.splits.validation[0].id
    commands = ["show"], ["inspect"], ["inspect", task], ["report", "-o", "report.html"]
    seconds = [median(_seconds(folder, command) for _ in range(3)) for command in commands]
    rows = zip(commands, seconds, strict=True)
    print_table(
        ("command", "seconds", "times `show`"),
        ((" ".join(command), f"{own:.1f}", f"{own / seconds[0]:.1f}") for command, own in rows),
    )
    page = (folder / "report.html").stat().st_size
    print(f"A page of {page / 1e6:.1f} MB, from {stored:,} rollouts in {store / 1e6:.0f} MB")


def _seconds(folder: Path, command: list[str]) -> float:
    began = time.monotonic()
    subprocess.run([SGPO, *command], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - began


if __name__ == "__main__":
    main()
