"""How often `sgpo compare` stops a change, on synthetic scores: harmless ones, and real drops."""

import argparse
import json
import tempfile
from contextlib import AbstractContextManager, nullcontext
from itertools import product
from pathlib import Path
from random import Random

from benchmarks.figures import mean, on_every_core, print_table
from benchmarks.synthetic.engine import prompt_of, write_project
from benchmarks.synthetic.memory import project_in_memory
from benchmarks.synthetic.worlds import FIRST_LINE, NOISE, World
from sgpo.config import load_config
from sgpo.evaluation.evaluator import Evaluator, Trial
from sgpo.gate.compare import compare
from sgpo.harness.layout import load_harness
from sgpo.harness.tree import with_text
from sgpo.models.budget import Budget
from sgpo.project import Project
from sgpo.store.ledger import Ledger
from tests.support.evaluator import InMemoryEvaluator, Play

NOISES = ("pass/fail", "pass/fail, fixed by the prompt", "graded")
MUST_PASS_TASKS = 5


def stops(noise: str, tasks: int, drop: float, seed: int) -> bool:
    """A task's mean score is uniform from 0.5 to 0.9, and the change lowers each by `drop`."""
    with tempfile.TemporaryDirectory() as folder:
        file = write_project(Path(folder), World("nothing", "normal", seed), None)
        splits = ["validation"] * tasks + ["optimisation", "test"]
        rows = (
            {"input": str(n), "split": split, "must_pass": not drop and n < MUST_PASS_TASKS}
            for n, split in enumerate(splits)
        )
        file.with_name("tasks.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in rows))
        with project_in_memory(load_config(file)) as project:
            base = project.snapshot_baseline()
            changed = with_text(project.own_harness.tree, "prompt.md", "Do the job.\n")
            project.own_harness = load_harness(project.config.harness, changed)

            def play(trial: Trial) -> Play:
                is_new, task = prompt_of(project, trial.snapshot) != FIRST_LINE, trial.task
                level = Random(f"{seed} {task.id}").uniform(0.5, 0.9) - drop * is_new
                # A must-pass task that a prompt always fails is no harmless change.
                is_fixed = noise == NOISES[1] and not task.must_pass
                rng = Random(f"{seed} {task.id} {is_new} {is_fixed or trial.seed}")
                graded = min(max(rng.gauss(level, NOISE), 0), 1)
                return Play(graded if noise == "graded" else rng.random() < level)

            def opener(_: Project, account: str) -> AbstractContextManager[Evaluator]:
                budget = Budget(Ledger(project.database, account), project.config.budget)
                return nullcontext(InMemoryEvaluator(project, budget, play))

            return not compare(project, base, None, "validation", opener=opener).passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--harmless", type=int, default=600, help="seeds for each kind of noise")
    parser.add_argument("--drops", type=int, default=100, help="seeds for each cell with a drop")
    options = parser.parse_args()
    cells = [(30, 0, options.harmless), *((n, 0.1, options.drops) for n in (30, 100, 300))]
    rows: dict[str, list[str]] = {noise: [] for noise in NOISES}
    for noise, (tasks, drop, seeds) in product(NOISES, cells):
        stopped = on_every_core(stops, [(noise, tasks, drop, 1_000 + n) for n in range(seeds)])
        rows[noise].append(mean(stopped, ".0%" if drop else ".1%"))
    headers = (f"{f'a drop of {drop}' if drop else 'harmless'}, {n} tasks" for n, drop, _ in cells)
    print_table(("synthetic scores", *headers), ([noise, *own] for noise, own in rows.items()))


if __name__ == "__main__":
    main()
