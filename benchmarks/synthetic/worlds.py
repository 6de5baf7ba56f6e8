"""Synthetic worlds, in which the true gain of a prompt is known.

A prompt is a first line and then one line for each edit. Everything about an edit follows from
its line and the world's seed. As a script, this file is a world's harness or its proposer.
"""

import json
import os
import sys
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import combinations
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
    "stated": lambda rng, effect: float(effect),  # in place of the operation
    "reflective": lambda rng, _: rng.gauss(-0.005, 0.01),
    "interacting": lambda rng, _: rng.gauss(0, 0.03),
    "opposed domains": lambda rng, _: rng.gauss(-0.005, 0.01),
}
SWINGS = {"help and break": (-0.15, 0, 0, 0.15)}  # one of these is added on each task
# In the reflective world, half of the tasks are held back by one cause each, and the first causes
# are the commonest. An edit is about the cause of one failure that it was shown, and may cure it.
CAUSES, HELD_BACK, HANDICAP, CURE_CHANCE = 12, 0.5, 0.6, 0.5
INTERACTION = (-0.002, 0.015)  # the mean and the deviation of what each two edits add together
# An edit moves one domain by N(0, PULL), and each of the others a third as far the opposite way.
DOMAINS, PULL = 3, 0.1


class World:
    def __init__(self, kind: str, noise: str, seed: int) -> None:
        self.kind, self.noise, self.seed = kind, noise, seed
        self._effects = lru_cache(256)(self._draw_effects)
        self.cause_of = lru_cache(None)(self._draw_cause)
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
        lines = prompt.splitlines()
        levels = [sum(each) for each in zip(*(self._effects(e, tasks) for e in lines), strict=True)]
        if self.kind == "interacting":
            together = sum(
                _interaction(self.seed, *pair) for pair in combinations(sorted(lines[1:]), 2)
            )
            return [level + together for level in levels]
        if self.kind == "reflective":
            cured = {e.split()[2] for e in lines[1:] if Random(f"cure {e}").random() < CURE_CHANCE}
            held = (self.cause_of(task) not in ("none", *cured) for task in range(tasks))
            return [
                level + 0.45 - HANDICAP * is_held
                for level, is_held in zip(levels, held, strict=True)
            ]
        return levels

    def _draw_effects(self, line: str, tasks: int) -> list[float]:
        rng = Random(f"{self.seed} {line}")
        if line == FIRST_LINE.strip():
            return [rng.gauss(0.35, 0.1) for _ in range(tasks)]
        mean, swings = EFFECTS[self.kind](rng, line.split()[0]), SWINGS.get(self.kind, (0,))
        effects = [rng.gauss(mean, 0.03) + rng.choice(swings) for _ in range(tasks)]
        if self.kind != "opposed domains":
            return effects
        own = Random(f"{self.seed} pull {line}")
        helped, pull = own.randrange(DOMAINS), own.gauss(0, PULL)
        return [e + pull * (1 if n % DOMAINS == helped else -1 / 3) for n, e in enumerate(effects)]

    def _draw_cause(self, task: int) -> str:
        rng, weights = Random(f"{self.seed} cause {task}"), [1 / n for n in range(1, CAUSES + 1)]
        return str(rng.choices(range(CAUSES), weights)[0]) if rng.random() < HELD_BACK else "none"

    def edited(
        self, prompt: str, operation: str, seed: int, shown: Sequence[tuple[int, float]]
    ) -> str:
        """The proposer that every optimiser gets. It is `shown` some tasks, with their scores."""
        if self.kind != "reflective":
            return f"{prompt}{operation} {seed}\n"
        failures = [task for task, score in shown if score < 0.5]
        cause = self.cause_of(Random(seed).choice(failures)) if failures else "none"
        return f"{prompt}{operation} {seed} {cause}\n"


@lru_cache(20_000)
def _interaction(seed: int, one: str, other: str) -> float:
    return Random(f"{seed} {one} {other}").gauss(*INTERACTION)


def _clipped(score: float) -> float:
    return min(max(score, 0), 1)


def _mean_when_clipped(level: float) -> float:
    def beyond(bound: float) -> float:
        z = (level - bound) / NOISE
        return NOISE * (z * NormalDist().cdf(z) + NormalDist().pdf(z))

    return beyond(0) - beyond(1)


def main(role: str, kind: str, noise: str, world_seed: str) -> None:
    file, world = Path("prompt.md"), World(kind, noise, int(world_seed))
    if role == "propose":
        request = json.load(sys.stdin)
        shown = [(int(failure["input"]), failure["score"]) for failure in request["failures"]]
        file.write_text(
            world.edited(file.read_text(), request["operation"], request["seed"], shown)
        )
    else:
        print(world.score(file.read_text(), int(sys.stdin.read()), int(os.environ["SGPO_SEED"])))


if __name__ == "__main__":
    main(*sys.argv[1:])
