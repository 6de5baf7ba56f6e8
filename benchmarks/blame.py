"""Blame against uniform targeting, in a synthetic chain of six agents of which one is weak."""

import argparse
import itertools
import json
import math
import tempfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from random import Random
from statistics import fmean

import numpy as np
import tomlkit

from benchmarks.figures import mean, on_every_core, print_table
from benchmarks.synthetic.engine import evolve_in_memory
from benchmarks.synthetic.memory import project_in_memory
from benchmarks.synthetic.worlds import FIRST_LINE, SPLITS
from sgpo.config import load_config
from sgpo.evaluation.evaluator import Trial
from sgpo.store.records import Candidate, Event, Round
from tests.support.evaluator import Play

AGENTS = [f"agent{number}" for number in range(1, 7)]
STRONG, WEAK = 0.95, 0.5  # the chance of doing one's part
EFFECT = 0.5  # the deviation of an edit's effect on its agent's log-odds, whose mean is zero
BUDGETS = (1_000, 2_000, 4_000)


@dataclass(frozen=True)
class Chain:
    """The score is the share of the six parts that were done before the first that was not.

    Where it `misleads`, the weak agent always reports its milestone, and the next one stumbles.
    """

    seed: int
    misleads: bool

    @property
    def weak(self) -> int:
        return self.seed % (len(AGENTS) - 1)

    def chances(self, prompts: list[str]) -> list[float]:
        found = []
        for place, prompt in enumerate(prompts):
            start = WEAK if place == self.weak else STRONG
            edits = (Random(f"{self.seed} {line}") for line in prompt.splitlines()[1:])
            odds = math.log(start / (1 - start)) + sum(rng.gauss(0, EFFECT) for rng in edits)
            found.append(1 / (1 + math.exp(-odds)))
        return found

    def level(self, prompts: list[str]) -> float:
        return float(np.cumprod(self.chances(prompts)).mean())

    def play(self, prompts: list[str], task: int, seed: int) -> Play:
        """An agent's luck changes with its own prompt, and with those before it."""
        luck = (Random(f"{prompts[: n + 1]} {task} {seed}").random() for n in range(len(AGENTS)))
        parts = (own < chance for own, chance in zip(luck, self.chances(prompts), strict=True))
        done = sum(itertools.takewhile(bool, parts))
        claimed = done + (self.misleads and done == self.weak)
        trace: list[Event] = []
        for place, agent in enumerate(AGENTS):
            trace.append({"agent": agent})
            if place < claimed:
                trace.append({"milestone": f"part {place + 1}"})
        return Play(done / len(AGENTS), trace=trace)


def measure(misleads: bool, targeting: str, budget: int, seed: int) -> tuple[float, ...]:
    """The true gain, and the weak agent's share of all edits, and of those while it was weakest."""
    chain = Chain(seed, misleads)
    with tempfile.TemporaryDirectory() as folder:
        config = load_config(_write_project(Path(folder), targeting, budget, seed))
        with project_in_memory(config) as project:

            @lru_cache(64)
            def prompts(snapshot: str) -> list[str]:
                return [project.snapshots.read(snapshot)[f"{a}.md"].data.decode() for a in AGENTS]

            def play(trial: Trial) -> Play:
                return chain.play(prompts(trial.snapshot), int(trial.task.input), trial.seed)

            run = evolve_in_memory(project, play)
            before, after = (chain.level(prompts(s)) for s in (run.baseline, run.incumbent))
            weakest = {
                r.number: np.argmin(chain.chances(prompts(r.parent)))
                for r in project.database.find(Round)
            }
            edits = [
                (c.request.names == [AGENTS[chain.weak]], weakest[c.round] == chain.weak)
                for c in project.database.find(Candidate)
            ]
    return after - before, fmean(hit for hit, _ in edits), fmean(hit for hit, weak in edits if weak)


def _write_project(folder: Path, targeting: str, budget: int, seed: int) -> Path:
    for agent in AGENTS:
        (folder / f"{agent}.md").write_text(FIRST_LINE)
    rows = (
        {"input": str(n), "target": "done", "split": s} for s, own in SPLITS.items() for n in own
    )
    (folder / "tasks.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    settings = {
        "version": 1,
        "harness": {"agents": ["*.md"], "command": "stood-in-for"},
        "tasks": {"path": "tasks.jsonl"},
        "proposer": {"kind": "command", "command": "stood-in-for"},
        "search": {"rounds": 1_000, "seed": seed, "schedule": [2], "targeting": targeting},
        "budget": {"rollouts": budget},
        "sandbox": {"concurrency": 1},  # the store in memory belongs to one thread
    }
    (folder / "sgpo.toml").write_text(tomlkit.dumps(settings))
    return folder / "sgpo.toml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=1_000)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    # Uniform targeting reads no trace, so one world serves for both.
    arms = [(False, "uniform"), (False, "blame"), (True, "blame")]
    jobs = [(*arm, budget, seed) for arm in arms for budget in BUDGETS for seed in seeds]
    results = np.array(on_every_core(measure, jobs)).reshape(len(arms), len(BUDGETS), len(seeds), 3)
    names = ("uniform", "blame", "blame, misled")
    print_table(
        (
            "targeting",
            "rollouts",
            "true gain",
            "edits to the weak agent",
            "while it is the weakest",
        ),
        [
            (name, f"{budget:,}", mean(own[:, 0]), mean(own[:, 1], ".0%"), mean(own[:, 2], ".0%"))
            for name, arm in zip(names, results, strict=True)
            for budget, own in zip(BUDGETS, arm, strict=True)
        ],
    )
    uniform, blamed = results[0, ..., 0], results[1, ..., 0]
    print_table(
        ("blame at", "less uniform at", "true gain"),
        [
            (f"{BUDGETS[n]:,}", f"{BUDGETS[n + 1]:,}", mean(blamed[n] - uniform[n + 1]))
            for n in (0, 1)
        ],
    )


if __name__ == "__main__":
    main()
