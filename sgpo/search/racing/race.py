"""One round's race, by ask and tell: which rollouts come next, and who has won."""

from collections.abc import Sequence
from functools import partial
from random import Random
from typing import NamedTuple

import numpy as np

from sgpo.search.racing.estimate import estimate, worth
from sgpo.search.racing.form import (
    MOST_CELLS,
    SPREAD_MEMORY,
    difficulties,
    luck,
    pooled_difficulty,
)
from sgpo.store.records import Belief, RaceState

FRESH_CELLS = 32  # on which a winner is measured again
STEADY_FRESH_CELLS = 8  # enough to notice that the seed has begun to matter
CANDIDATE_ROLLOUTS = 10  # about what it takes to bring a new candidate to the start
EXACT = 1e-10  # of the range squared: as near to no luck as the arithmetic can bear
Slot = tuple[int, int]  # a row of the table, and a lane


class Terms(NamedTuple):
    least_gain: float
    batch: int
    price: float  # of a rollout, as a multiple of what it would bring if spent on a new candidate


def price_for(rollouts_a_round: float) -> float:
    """Where the rounds will end before the budget does, each candidate deserves more care."""
    return min(max(2 * (50 / max(rollouts_a_round, 1)) ** 2, 0.25), 2)


class Race:
    """Its table has a row for each cell: first those that lanes share, then the fresh ones."""

    def __init__(
        self, form: RaceState, parents: Sequence[Belief], terms: Terms, rng: Random
    ) -> None:
        """`parents` holds, for each candidate, its parent's gain over the incumbent."""
        self._form, self._parents, self._terms = form, parents, terms
        self._tasks, self._steady = len(form.difficulty), form.steady
        self._exact = EXACT * form.span**2
        self._shared = self._tasks if form.steady else MOST_CELLS
        order = _reshuffled(len(form.scores), self._tasks, rng)
        order += range(len(order), self._shared)
        fresh = STEADY_FRESH_CELLS if form.steady else FRESH_CELLS
        self._fresh_start = form.start + MOST_CELLS + FRESH_CELLS
        self.cells = [form.start + place for place in order]
        self.cells += range(self._fresh_start, self._fresh_start + fresh)
        self._task_of = np.array(self.cells) % self._tasks
        self._difficulty = difficulties(form)[self._task_of, None]
        self._table = np.full((len(self.cells), 1 + len(parents)), np.nan)
        self._table[: len(form.scores), 0] = [form.scores[p] for p in order[: len(form.scores)]]
        self._run = [len(form.scores)] + [0] * len(parents)  # shared rows, for each lane
        self._lanes = list(range(1, 1 + len(parents)))
        self._before_fresh: dict[int, Belief] = {}
        self._weigh()

    def ask(self) -> list[Slot]:
        """The next batch. An empty one ends the race."""
        if live := [lane for lane in self._lanes if self._is_live(lane)]:
            return self._batch(live)
        if not (leader := self.leader) or leader in self._before_fresh:
            return []
        # The rollouts that put it ahead flatter it. It may yet lose on fresh ones.
        return [(row, leader) for row in range(self._shared, len(self.cells))]

    def tell(self, batch: Sequence[Slot], scores: Sequence[float]) -> None:
        if batch[0][0] == self._shared:
            self._begin_fresh(batch[0][1], scores)
        for (row, lane), score in zip(batch, scores, strict=True):
            self._table[row, lane] = score
            self._run[lane] += row < self._shared
        self._weigh()

    def withdraw(self, lane: int) -> None:
        self._lanes.remove(lane)

    def unproven(self) -> list[int]:
        """Where a race is cut short: the lanes that are ahead, but might well be so by luck."""
        return [
            lane
            for lane in self._lanes
            if lane not in self._before_fresh
            and 0 < self._merit(lane) - self._merit(0) <= 2 * self.gain(lane).variance ** 0.5
        ]

    @property
    def leader(self) -> int:
        return max([0, *self._lanes], key=self._merit)

    def gain(self, lane: int) -> Belief:
        return self._gains[lane]

    def level(self, lane: int) -> Belief:
        if self._is_exact(lane):
            return Belief(float(self._table[: self._shared, lane].mean()), 0)
        return self._estimate.level(lane)

    def seen(self, lane: int) -> list[tuple[int, float]]:
        """The task and score of each rollout that counts."""
        scores = self._counted()[:, lane]
        rows = np.flatnonzero(~np.isnan(scores))
        return list(zip(self._task_of[rows].tolist(), scores[rows].tolist(), strict=True))

    def differences(self, lane: int) -> list[float]:
        """From the incumbent, on the cells that both have run."""
        rows = self._table[: self._run[lane]]
        return list((rows[:, lane] - rows[:, 0]).tolist())

    def learned(self) -> RaceState:
        """For the next race, with the leader as its incumbent."""
        form, leader = self._form, self.leader
        beyond_level = self._counted() - [self.level(lane).mean for lane in range(len(self._run))]
        beyond_level[: len(form.scores), 0] = np.nan  # an earlier race has counted these
        edits = [
            self.gain(lane).mean ** 2 + self.gain(lane).variance
            for lane, parent in enumerate(self._parents, 1)
            if self._run[lane] and parent == (0, 0)
        ]
        return form.replace(
            score=self.level(leader).mean,
            difficulty=pooled_difficulty(form, self._task_of[: len(beyond_level)], beyond_level),
            steady=self._steady,
            own_luck=self._own_luck,
            all_luck=self._all_luck,
            spread=form.spread.plus(sum(edits), len(edits), SPREAD_MEMORY),
            **self._record_of(leader),
        )

    def _begin_fresh(self, lane: int, scores: Sequence[float]) -> None:
        earlier, again = dict(self.seen(lane)), self._task_of[self._shared :].tolist()
        if self._steady and [earlier[task] for task in again] != list(scores):
            self._steady = False
            self._weigh()
        self._before_fresh[lane] = self.level(lane)

    def _record_of(self, lane: int) -> dict[str, object]:
        """The scores that the next candidates are paired with, and what was known before them."""
        shared = zip(self.cells, self._table[: self._run[lane], lane].tolist(), strict=False)
        record: dict[str, object] = {"scores": [score for _, score in sorted(shared)]}
        if lane in self._before_fresh:  # which every winner is, unless the run is ending
            level = self._before_fresh[lane]
            record["level"] = level._replace(variance=max(level.variance, self._exact))
            if not self._steady:
                record["start"] = self._fresh_start
                record["scores"] = self._table[self._shared :, lane].tolist()
        return record

    def _counted(self) -> np.ndarray:
        """A steady harness's fresh rollouts only repeat what is known."""
        return self._table[: self._shared] if self._steady else self._table

    def _weigh(self) -> None:
        table = self._counted()
        residuals = table - self._difficulty[: len(table)]
        self._own_luck, self._all_luck, by_lane = luck(self._form, residuals)
        self._luck = np.maximum(by_lane, 100 * self._exact).tolist()
        shared = max(self._all_luck.mean - self._luck[0], 0.02 * self._luck[0])
        own = np.array([self._variance(lane, run) for lane, run in enumerate(self._run)])
        if self._steady:  # all luck then lies in the difference from the incumbent
            own[0], shared = self._exact, shared + self._luck[0]
        priors = [self._form.level, *self._parents]
        self._estimate = estimate(residuals, own, shared, priors, self._form.spread.mean)
        self._gains = [self._gain(lane) for lane in range(len(self._run))]

    def _gain(self, lane: int) -> Belief:
        if self._is_exact(lane):
            return Belief(round(self.level(lane).mean - self.level(0).mean, 9), 0)
        gain = self._estimate.gain(lane)
        return gain if any(self.differences(lane)) else gain._replace(mean=0)

    def _is_exact(self, lane: int) -> bool:
        return self._steady and self._run[lane] == self._tasks

    def _variance(self, lane: int, run: int) -> float:
        """Of one rollout's own luck. A steady harness has none left after a whole pass."""
        share = 2 * (1 - run / self._tasks) if self._steady else 1
        return float(max(share * self._luck[lane], self._exact))

    def _precision(self, lane: int, run: int) -> float:
        run = min(run, self._shared)
        return run / self._variance(lane, run)

    def _merit(self, lane: int) -> float:
        if not lane:
            return self._terms.least_gain
        return self.gain(lane).mean if self._run[lane] else -np.inf

    def _is_live(self, lane: int) -> bool:
        run = self._run[lane]
        if run >= self._shared:
            return False
        if not any(self.differences(lane)):  # a few ties show little: the edit may touch few tasks
            return run < min(self._tasks, FRESH_CELLS)
        if self._steady and lane == self.leader:
            return True
        rival = max((other for other in [0, *self._lanes] if other != lane), key=self._merit)
        doubt = self._estimate.gain(lane, rival).variance
        further = worth(
            Belief(self._merit(lane) - self._merit(rival), doubt),
            lambda more: self._precision(lane, run + more) - self._precision(lane, run),
        )
        anew = worth(
            Belief(0, self._form.spread.mean), partial(self._precision, 0), CANDIDATE_ROLLOUTS
        )
        return further > self._terms.price * anew

    def _batch(self, live: list[int]) -> list[Slot]:
        """Evens out the live lanes. The incumbent runs each cell that it has not run yet."""
        run, batch = list(self._run), list[Slot]()
        while run[lane := min(live, key=run.__getitem__)] < self._shared:
            lanes = [lane] if run[lane] < run[0] else [0, lane]
            if run[lane] and batch and len(batch) + len(lanes) > self._terms.batch:
                break
            for runner in lanes:
                batch.append((run[runner], runner))
                run[runner] += 1
        return sorted(batch, key=lambda slot: slot[1])  # keeps a provider's prompt cache warm


def _reshuffled(cells: int, tasks: int, rng: Random) -> list[int]:
    """Pass by pass, so that tasks count equally and no few of them always judge first."""
    passes = (range(start, min(start + tasks, cells)) for start in range(0, cells, tasks))
    return [cell for one in passes for cell in rng.sample(one, len(one))]
