"""Other optimisers on a world, with the same proposer: the `gepa` package, and best of N."""

from collections.abc import Mapping, Sequence
from itertools import count
from random import Random
from typing import Any

from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch

from benchmarks.synthetic.worlds import FIRST_LINE, OPERATIONS, SPLITS, World

Candidate = dict[str, str]


GEPA_SETTINGS: dict[str, dict[str, Any]] = {
    "gepa": {},
    "gepa, greedy": {"candidate_selection_strategy": "current_best"},
    "gepa, greedy, 8 shown": {
        "candidate_selection_strategy": "current_best",
        "reflection_minibatch_size": 8,
    },
}
SHOWN = 6


def best_of_many(world: World, rollouts: int) -> tuple[str, int]:
    """The best on validation of as many single edits to the baseline as the budget can score."""
    rng, tasks = Random(world.seed), SPLITS["validation"]
    prompts = [FIRST_LINE]
    for _ in range((rollouts - len(tasks)) // (SHOWN + len(tasks))):
        seed, drawn = rng.getrandbits(31), rng.sample(SPLITS["optimisation"], SHOWN)
        shown = [(task, world.score(FIRST_LINE, task, seed)) for task in drawn]
        prompts.append(world.edited(FIRST_LINE, rng.choice(OPERATIONS), seed, shown))
    best = max(prompts, key=lambda prompt: sum(world.score(prompt, task, 0) for task in tasks))
    return best, len(prompts) * (SHOWN + len(tasks)) - SHOWN


def gepas_winner(world: World, rollouts: int, name: str = "gepa") -> tuple[str, int]:
    """Its best prompt, and the rollouts that it spent, which may pass the budget."""
    result: Any = optimize(
        {"prompt": FIRST_LINE},
        list(SPLITS["optimisation"]),
        list(SPLITS["validation"]),
        adapter=_Adapter(world),  # type: ignore[arg-type]
        max_metric_calls=rollouts,
        logger=Silence(),
        seed=world.seed,
        **GEPA_SETTINGS[name],
    )
    return result.best_candidate["prompt"], result.total_metric_calls


class Silence:
    def log(self, message: str) -> None:
        """gepa prints every step unless it is given a logger."""


class _Adapter:
    def __init__(self, world: World) -> None:
        self._world, self._seeds, self._rng = world, count(), Random(world.seed)

    def evaluate(
        self, batch: list[int], candidate: Candidate, capture_traces: bool = False
    ) -> EvaluationBatch[int, float]:
        scores = [self._world.score(candidate["prompt"], task, next(self._seeds)) for task in batch]
        return EvaluationBatch(scores, scores, batch if capture_traces else None)

    def make_reflective_dataset(
        self, candidate: Candidate, batch: EvaluationBatch[int, float], components: list[str]
    ) -> Mapping[str, Sequence[Mapping[str, Any]]]:
        rows = zip(batch.trajectories or (), batch.scores, strict=True)
        return {"prompt": [{"task": task, "score": score} for task, score in rows]}

    def propose_new_texts(self, candidate: Candidate, dataset: Any, *_: object) -> Candidate:
        operation, seed = self._rng.choice(OPERATIONS), self._rng.getrandbits(31)
        shown = [(row["task"], row["score"]) for row in dataset["prompt"]]
        return {"prompt": self._world.edited(candidate["prompt"], operation, seed, shown)}
