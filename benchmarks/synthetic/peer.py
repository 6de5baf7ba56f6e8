"""The `gepa` package on a world, with its default settings and our proposer."""

from collections.abc import Mapping, Sequence
from itertools import count
from random import Random
from typing import Any

from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch

from benchmarks.synthetic.worlds import FIRST_LINE, OPERATIONS, SPLITS, World, edited

Candidate = dict[str, str]


def gepas_winner(world: World, rollouts: int) -> tuple[str, int]:
    """Its best prompt, and the rollouts that it spent, which may pass the budget."""
    result: Any = optimize(
        {"prompt": FIRST_LINE},
        list(SPLITS["optimisation"]),
        list(SPLITS["validation"]),
        adapter=_Adapter(world),  # type: ignore[arg-type]
        max_metric_calls=rollouts,
        logger=Silence(),
        seed=world.seed,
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
    ) -> EvaluationBatch[float, float]:
        scores = [self._world.score(candidate["prompt"], task, next(self._seeds)) for task in batch]
        return EvaluationBatch(scores, scores, scores if capture_traces else None)

    def make_reflective_dataset(
        self, candidate: Candidate, batch: EvaluationBatch[float, float], components: list[str]
    ) -> Mapping[str, Sequence[Mapping[str, Any]]]:
        return {"prompt": [{"score": score} for score in batch.scores]}

    def propose_new_texts(self, candidate: Candidate, *_: object) -> Candidate:
        operation, seed = self._rng.choice(OPERATIONS), self._rng.getrandbits(31)
        return {"prompt": edited(candidate["prompt"], operation, seed)}
