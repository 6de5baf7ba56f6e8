"""Synthetic worlds, in which the true gain of a prompt is known.

A prompt is a first line and then one line for each edit. Everything about an edit follows from
its line and the world's seed. As a script, this file is a world's harness or its proposer.
"""

import json
import os
import sys
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from random import Random
from statistics import NormalDist, fmean

FIRST_LINE = "Do the task.\n"
SPLITS = {"optimisation": range(60), "validation": range(60, 90), "test": range(90, 120)}
UNSEEN_TASKS = range(120, 1_120)  # the true gain is measured on these, without noise
NOISE = 0.16
OPERATIONS = ("add_rule", "rewrite", "prune", "reorder_steps", "add_examples", "tighten_output")
NOISES = ("normal", "pass/fail")

# An edit's mean effect, given its operation.
EFFECTS: dict[str, Callable[[Random, str], float]] = {
    "nothing": lambda rng, _: 0,
    "mostly harm": lambda rng, _: rng.gauss(-0.02, 0.03),
    "rarely much": lambda rng, _: (
        rng.gauss(0.1, 0.02) if rng.random() < 0.1 else rng.gauss(-0.01, 0.01)
    ),
    "often a little": lambda rng, _: rng.gauss(0.005, 0.015),
    "help and break": lambda rng, _: rng.gauss(0, 0.03),
    "one category": lambda rng, operation: rng.gauss(0.02 if operation == "prune" else -0.02, 0.02),
}
SWINGS = {"help and break": (-0.15, 0, 0, 0.15)}  # one of these is added on each task


class World:
    def __init__(self, kind: str, noise: str, seed: int) -> None:
        self.kind, self.noise, self.seed = kind, noise, seed
        self._effects = lru_cache(256)(self._draw_effects)
        self.levels = lru_cache(256)(self._levels)

    def score(self, prompt: str, task: int, seed: int) -> float:
        """Noise is drawn afresh for each prompt, so the same seed does not help to pair two."""
        rng, level = Random(f"{self.seed} {prompt} {task} {seed}"), self.levels(prompt)[task]
        if self.noise == "pass/fail":
            return float(rng.random() < level)
        return _clipped(rng.gauss(level, NOISE))

    def true_gain(self, prompt: str) -> float:
        return self._true_score(prompt) - self._true_score(FIRST_LINE)

    def _true_score(self, prompt: str) -> float:
        levels = self._levels(prompt, UNSEEN_TASKS.stop)[UNSEEN_TASKS.start :]
        return fmean(map(_clipped if self.noise == "pass/fail" else _mean_when_clipped, levels))

    def _levels(self, prompt: str, tasks: int = UNSEEN_TASKS.start) -> list[float]:
        return [
            sum(effects)
            for effects in zip(*(self._effects(e, tasks) for e in prompt.splitlines()), strict=True)
        ]

    def _draw_effects(self, line: str, tasks: int) -> list[float]:
        rng = Random(f"{self.seed} {line}")
        if line == FIRST_LINE.strip():
            return [rng.gauss(0.35, 0.1) for _ in range(tasks)]
        mean, swings = EFFECTS[self.kind](rng, line.split()[0]), SWINGS.get(self.kind, (0,))
        return [rng.gauss(mean, 0.03) + rng.choice(swings) for _ in range(tasks)]


def edited(prompt: str, operation: str, seed: int) -> str:
    """The proposer that every optimiser gets."""
    return f"{prompt}{operation} {seed}\n"


def _clipped(score: float) -> float:
    return min(max(score, 0), 1)


def _mean_when_clipped(level: float) -> float:
    def beyond(bound: float) -> float:
        z = (level - bound) / NOISE
        return NOISE * (z * NormalDist().cdf(z) + NormalDist().pdf(z))

    return beyond(0) - beyond(1)


def main(role: str, *world: str) -> None:
    file = Path("prompt.md")
    if role == "propose":
        request = json.load(sys.stdin)
        file.write_text(edited(file.read_text(), request["operation"], request["seed"]))
    else:
        task, seed = int(sys.stdin.read()), int(os.environ["SGPO_SEED"])
        print(World(world[0], world[1], int(world[2])).score(file.read_text(), task, seed))


if __name__ == "__main__":
    main(*sys.argv[1:])
