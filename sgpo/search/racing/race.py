"""One round's race, by ask and tell: which rollouts come next, and who has won."""

from collections.abc import Sequence
from functools import partial
from random import Random
from typing import NamedTuple

import numpy as np

from sgpo.search.racing.estimate import estimate, value_of_information
from sgpo.search.racing.pooled import (
    MOST_CELLS,
    SPREAD_MEMORY,
    difficulties,
    noise_variances,
    pooled_difficulty,
)
from sgpo.store.records import Belief, RaceState

FRESH_CELLS = 32  # on which a winner is measured again
DETERMINISTIC_FRESH_CELLS = 8  # enough to notice that the seed has begun to matter
CANDIDATE_ROLLOUTS = 10  # about what it takes to bring a new candidate to the start
EXACT = 1e-10  # of the range squared: as near to no noise as the arithmetic can bear
Pull = tuple[int, int]  # a row of the table, and an arm


class RaceSettings(NamedTuple):
    least_gain: float
    batch: int
    price: float  # of a rollout, as a multiple of what it would bring if spent on a new candidate


def rollout_price(rollouts_a_round: float) -> float:
    """Where the rounds will end before the budget does, each candidate deserves more care."""
    return min(max(2 * (50 / max(rollouts_a_round, 1)) ** 2, 0.25), 2)


class Race:
    """Its table has a row for each cell: first those that arms share, then the fresh ones."""

    def __init__(
        self, state: RaceState, parents: Sequence[Belief], settings: RaceSettings, rng: Random
    ) -> None:
        """`parents` holds, for each candidate, its parent's gain over the incumbent."""
        self._state, self._parents, self._settings = state, parents, settings
        self._tasks, self._deterministic = len(state.difficulty), state.steady
        self._exact = EXACT * state.span**2
        self._shared = self._tasks if state.steady else MOST_CELLS
        order = _reshuffled(len(state.scores), self._tasks, rng)
        order += range(len(order), self._shared)
        fresh = DETERMINISTIC_FRESH_CELLS if state.steady else FRESH_CELLS
        self._fresh_start = state.start + MOST_CELLS + FRESH_CELLS
        self.cells = [state.start + place for place in order]
        self.cells += range(self._fresh_start, self._fresh_start + fresh)
        self._task_of = np.array(self.cells) % self._tasks
        self._difficulty = difficulties(state)[self._task_of, None]
        self._table = np.full((len(self.cells), 1 + len(parents)), np.nan)
        self._table[: len(state.scores), 0] = [state.scores[p] for p in order[: len(state.scores)]]
        self._run = [len(state.scores)] + [0] * len(parents)  # shared rows, for each arm
        self._arms = list(range(1, 1 + len(parents)))
        self._before_fresh: dict[int, Belief] = {}
        self._update_estimate()

    def ask(self) -> list[Pull]:
        """The next batch. An empty one ends the race."""
        if live := [arm for arm in self._arms if self._is_live(arm)]:
            return self._batch(live)
        if not (leader := self.leader) or leader in self._before_fresh:
            return []
        # The rollouts that put it ahead flatter it. It may yet lose on fresh ones.
        return [(row, leader) for row in range(self._shared, len(self.cells))]

    def tell(self, batch: Sequence[Pull], scores: Sequence[float]) -> None:
        if batch[0][0] == self._shared:
            self._begin_fresh(batch[0][1], scores)
        for (row, arm), score in zip(batch, scores, strict=True):
            self._table[row, arm] = score
            self._run[arm] += row < self._shared
        self._update_estimate()

    def withdraw(self, arm: int) -> None:
        self._arms.remove(arm)

    def unproven(self) -> list[int]:
        """Where a race is cut short: the arms that are ahead, but might well be so by noise."""
        return [
            arm
            for arm in self._arms
            if arm not in self._before_fresh
            and 0 < self._merit(arm) - self._merit(0) <= 2 * self.gain(arm).variance ** 0.5
        ]

    @property
    def leader(self) -> int:
        return max([0, *self._arms], key=self._merit)

    def gain(self, arm: int) -> Belief:
        return self._gains[arm]

    def mean_score(self, arm: int) -> Belief:
        if self._is_exact(arm):
            return Belief(float(self._table[: self._shared, arm].mean()), 0)
        return self._estimate.mean_score(arm)

    def seen(self, arm: int) -> list[tuple[int, float]]:
        """The task and score of each rollout that counts."""
        scores = self._counted()[:, arm]
        rows = np.flatnonzero(~np.isnan(scores))
        return list(zip(self._task_of[rows].tolist(), scores[rows].tolist(), strict=True))

    def differences(self, arm: int) -> list[float]:
        """From the incumbent, on the cells that both have run."""
        rows = self._table[: self._run[arm]]
        return list((rows[:, arm] - rows[:, 0]).tolist())

    def next_state(self) -> RaceState:
        """For the next race, with the leader as its incumbent."""
        state, leader = self._state, self.leader
        beyond_mean = self._counted() - [self.mean_score(arm).mean for arm in range(len(self._run))]
        beyond_mean[: len(state.scores), 0] = np.nan  # an earlier race has counted these
        edits = [
            self.gain(arm).mean ** 2 + self.gain(arm).variance
            for arm, parent in enumerate(self._parents, 1)
            if self._run[arm] and parent == (0, 0)
        ]
        return state.replace(
            score=self.mean_score(leader).mean,
            difficulty=pooled_difficulty(state, self._task_of[: len(beyond_mean)], beyond_mean),
            steady=self._deterministic,
            own_luck=self._own_noise,
            all_luck=self._all_noise,
            spread=state.spread.plus(sum(edits), len(edits), SPREAD_MEMORY),
            **self._record_of(leader),
        )

    def _begin_fresh(self, arm: int, scores: Sequence[float]) -> None:
        earlier, again = dict(self.seen(arm)), self._task_of[self._shared :].tolist()
        if self._deterministic and [earlier[task] for task in again] != list(scores):
            self._deterministic = False
            self._update_estimate()
        self._before_fresh[arm] = self.mean_score(arm)

    def _record_of(self, arm: int) -> dict[str, object]:
        """The scores that the next candidates are paired with, and what was known before them."""
        shared = zip(self.cells, self._table[: self._run[arm], arm].tolist(), strict=False)
        record: dict[str, object] = {"scores": [score for _, score in sorted(shared)]}
        if arm in self._before_fresh:  # which every winner is, unless the run is ending
            level = self._before_fresh[arm]
            record["level"] = level._replace(variance=max(level.variance, self._exact))
            if not self._deterministic:
                record["start"] = self._fresh_start
                record["scores"] = self._table[self._shared :, arm].tolist()
        return record

    def _counted(self) -> np.ndarray:
        """A deterministic harness's fresh rollouts only repeat what is known."""
        return self._table[: self._shared] if self._deterministic else self._table

    def _update_estimate(self) -> None:
        table = self._counted()
        residuals = table - self._difficulty[: len(table)]
        self._own_noise, self._all_noise, by_arm = noise_variances(self._state, residuals)
        self._noise = np.maximum(by_arm, 100 * self._exact).tolist()
        shared = max(self._all_noise.mean - self._noise[0], 0.02 * self._noise[0])
        own = np.array([self._variance(arm, run) for arm, run in enumerate(self._run)])
        if self._deterministic:  # all noise then lies in the difference from the incumbent
            own[0], shared = self._exact, shared + self._noise[0]
        priors = [self._state.level, *self._parents]
        self._estimate = estimate(residuals, own, shared, priors, self._state.spread.mean)
        self._gains = [self._gain(arm) for arm in range(len(self._run))]

    def _gain(self, arm: int) -> Belief:
        if self._is_exact(arm):
            return Belief(round(self.mean_score(arm).mean - self.mean_score(0).mean, 9), 0)
        gain = self._estimate.gain(arm)
        return gain if any(self.differences(arm)) else gain._replace(mean=0)

    def _is_exact(self, arm: int) -> bool:
        return self._deterministic and self._run[arm] == self._tasks

    def _variance(self, arm: int, run: int) -> float:
        """Of one rollout's own noise. A deterministic harness has none left after a whole pass."""
        share = 2 * (1 - run / self._tasks) if self._deterministic else 1
        return float(max(share * self._noise[arm], self._exact))

    def _precision(self, arm: int, run: int) -> float:
        run = min(run, self._shared)
        return run / self._variance(arm, run)

    def _merit(self, arm: int) -> float:
        if not arm:
            return self._settings.least_gain
        return self.gain(arm).mean if self._run[arm] else -np.inf

    def _is_live(self, arm: int) -> bool:
        run = self._run[arm]
        if run >= self._shared:
            return False
        if not any(self.differences(arm)):  # a few ties show little: the edit may touch few tasks
            return run < min(self._tasks, FRESH_CELLS)
        if self._deterministic and arm == self.leader:
            return True
        rival = max((other for other in [0, *self._arms] if other != arm), key=self._merit)
        doubt = self._estimate.gain(arm, rival).variance
        further = value_of_information(
            Belief(self._merit(arm) - self._merit(rival), doubt),
            lambda more: self._precision(arm, run + more) - self._precision(arm, run),
        )
        anew = value_of_information(
            Belief(0, self._state.spread.mean), partial(self._precision, 0), CANDIDATE_ROLLOUTS
        )
        return further > self._settings.price * anew

    def _batch(self, live: list[int]) -> list[Pull]:
        """Evens out the live arms. The incumbent runs each cell that it has not run yet."""
        run, batch = list(self._run), list[Pull]()
        while run[arm := min(live, key=run.__getitem__)] < self._shared:
            arms = [arm] if run[arm] < run[0] else [0, arm]
            if run[arm] and batch and len(batch) + len(arms) > self._settings.batch:
                break
            for runner in arms:
                batch.append((run[runner], runner))
                run[runner] += 1
        return sorted(batch, key=lambda slot: slot[1])  # keeps a provider's prompt cache warm


def _reshuffled(cells: int, tasks: int, rng: Random) -> list[int]:
    """Pass by pass, so that tasks count equally and no few of them always judge first."""
    passes = (range(start, min(start + tasks, cells)) for start in range(0, cells, tasks))
    return [cell for one in passes for cell in rng.sample(one, len(one))]
