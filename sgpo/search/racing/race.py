"""One round's race: which rollouts come next, and who has won.

The race has a fixed lag. It keeps a window of rollouts outstanding, reads their scores a few at a
time in the order in which it asked for them, and then asks for as many more. So the model is kept
busy, and no decision depends on which rollout finishes first.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from random import Random
from typing import NamedTuple

import numpy as np

from sgpo.errors import CapReached
from sgpo.search.racing.estimate import Estimate, estimate, value_of_information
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
TIGHT_ROLLOUTS = 50  # for a round
STEPS_A_BATCH = 4
MOST_BATCHES = 3  # in the window
WINDOW_SHARE = 1 / 8  # of a round's rollouts; a race takes about six windows
EXACT = 1e-10  # of the range squared: as near to no noise as the arithmetic can bear


class Pull(NamedTuple):
    """One rollout that a race asks for."""

    arm: int
    cell: int


Submit = Callable[[list[Pull]], Callable[[], Sequence[float]]]


class RaceSettings(NamedTuple):
    """What a race is run for, and how freely it may spend."""

    least_gain: float  # that a candidate needs to win
    batch: int  # the fewest rollouts in the window
    rollouts_a_round: float  # that the budget allows
    merges: bool = False  # a runner-up is raced again, so a close call matters less

    @property
    def is_hurried(self) -> bool:
        """Whether more rounds will bring more than surer ones."""
        return self.merges and self.rollouts_a_round < TIGHT_ROLLOUTS

    @property
    def fresh_cells(self) -> int:
        """The cells on which a noisy winner is measured again."""
        return FRESH_CELLS // 2 if self.is_hurried else FRESH_CELLS

    @property
    def price(self) -> float:
        """The price of a rollout, as a multiple of what it would bring on a new candidate.

        Where the rounds will end before the budget does, it is low, and close calls get more.
        """
        price = 2 * (TIGHT_ROLLOUTS / max(self.rollouts_a_round, 1)) ** 2
        return min(max(price, 0.25), 4 if self.is_hurried else 2)

    @property
    def step(self) -> int:
        """The rollouts that are asked for, and later read, together."""
        return math.ceil(self.batch / STEPS_A_BATCH)

    @property
    def window(self) -> float:
        """The rollouts that may be outstanding.

        A wide window keeps a slow rollout from stalling the rest, but spends rollouts that the
        unread scores would have shown to be needless. So it widens only as the budget allows.
        """
        affordable = WINDOW_SHARE * self.rollouts_a_round
        return min(max(affordable, self.batch), MOST_BATCHES * self.batch)


class Race:
    """Measures each candidate for as long as that is worth its price, and then the leader afresh.

    Its table of scores has a column for each arm and a row for each cell: first the cells that all
    arms share, and then the fresh ones.
    """

    def __init__(
        self, state: RaceState, parents: Sequence[Belief], settings: RaceSettings, rng: Random
    ) -> None:
        """Set up a race.

        Args:
            state: What the run's earlier races have shown.
            parents: For each candidate, its parent's gain over the incumbent.
            settings: The gain that is needed, and how freely to spend.
            rng: Shuffles the cells.
        """
        self._state, self._parents, self._settings = state, parents, settings
        self._tasks, self._deterministic = len(state.difficulty), state.steady
        self._exact = EXACT * state.span**2
        self._shared = self._tasks if state.steady else MOST_CELLS
        self._fresh = DETERMINISTIC_FRESH_CELLS if state.steady else settings.fresh_cells
        order = _reshuffled(len(state.scores), self._tasks, rng)
        order += range(len(order), self._shared)
        self._fresh_start = state.start + MOST_CELLS + FRESH_CELLS
        self._cells = [state.start + place for place in order]
        self._cells += range(self._fresh_start, self._fresh_start + self._fresh)
        self._row_of = {cell: row for row, cell in enumerate(self._cells)}
        self._task_of = np.array(self._cells) % self._tasks
        self._difficulty = difficulties(state)[self._task_of, None]
        self._table = np.full((len(self._cells), 1 + len(parents)), np.nan)
        self._table[: len(state.scores), 0] = [state.scores[p] for p in order[: len(state.scores)]]
        # For each arm: the shared rows that were read and asked for, and the fresh ones asked for.
        self._read = [len(state.scores)] + [0] * len(parents)
        self._asked, self._asked_fresh = list(self._read), [0] * len(self._read)
        self._arms = list(range(1, 1 + len(parents)))
        self._update_estimate()

    def run(self, submit: Submit) -> Iterator[list[Pull]]:
        """Race to the end, and yield each step's pulls once their scores have been read.

        Between steps the caller may `withdraw` an arm.

        Args:
            submit: Starts some pulls, and returns a function that waits for their scores.

        Raises:
            CapReached: From `submit`, once the outstanding scores have been read.
        """
        outstanding = deque[tuple[list[Pull], Callable[[], Sequence[float]]]]()
        refusal: CapReached | None = None
        while True:
            room = self._settings.window - sum(len(pulls) for pulls, _ in outstanding)
            while not refusal and room >= self._settings.step and (pulls := self._ask()):
                try:
                    outstanding.append((pulls, submit(pulls)))
                except CapReached as reached:
                    refusal = reached
                room -= len(pulls)
            if not outstanding:
                break
            pulls, wait_for_scores = outstanding.popleft()
            self._tell(pulls, wait_for_scores())
            yield pulls
        if refusal:
            raise refusal

    def withdraw(self, arm: int) -> None:
        """Take an arm out of the race. It can no longer lead."""
        self._arms.remove(arm)

    def unproven(self) -> list[int]:
        """Return the arms that are ahead in an unfinished race, but might well be so by chance."""
        return [
            arm
            for arm in self._arms
            if not self._is_remeasured(arm)
            and 0 < self._merit(arm) - self._merit(0) <= 2 * self.gain(arm).variance ** 0.5
        ]

    @property
    def leader(self) -> int:
        """The arm with the largest gain, or 0 if no gain is enough."""
        return max([0, *self._arms], key=self._merit)

    def gain(self, arm: int) -> Belief:
        """Return an arm's gain over the incumbent."""
        return self._gains[arm]

    def mean_score(self, arm: int) -> Belief:
        """Return an arm's mean score over all tasks."""
        if self._is_exact(arm):
            return Belief(float(self._table[: self._shared, arm].mean()), 0)
        return self._estimate.mean_score(arm)

    def seen(self, arm: int) -> list[tuple[int, float]]:
        """Return the task and the score of each of an arm's rollouts that count."""
        scores = self._counted()[:, arm]
        rows = np.flatnonzero(~np.isnan(scores))
        return list(zip(self._task_of[rows].tolist(), scores[rows].tolist(), strict=True))

    def differences(self, arm: int) -> list[float]:
        """Return an arm's differences from the incumbent, on the cells that both have run."""
        rows = self._table[: self._read[arm]]
        return list((rows[:, arm] - rows[:, 0]).tolist())

    def next_state(self) -> RaceState:
        """Return the state for the next race, with the leader as its incumbent."""
        state, leader = self._state, self.leader
        means = [self.mean_score(arm).mean for arm in range(len(self._read))]
        beyond_mean = self._counted() - means
        beyond_mean[: len(state.scores), 0] = np.nan  # an earlier race has counted these
        effects = [
            self.gain(arm).mean ** 2 + self.gain(arm).variance
            for arm, parent in enumerate(self._parents, 1)
            if self._read[arm] and parent == (0, 0)
        ]
        return state.replace(
            score=means[leader],
            difficulty=pooled_difficulty(state, self._task_of[: len(beyond_mean)], beyond_mean),
            steady=self._deterministic,
            own_luck=self._own_noise,
            all_luck=self._all_noise,
            spread=state.spread.plus(sum(effects), len(effects), SPREAD_MEMORY),
            **self._record_of(leader),
        )

    def _ask(self) -> list[Pull]:
        """Return the next step, or nothing if the scores so far call for no more."""
        if live := [arm for arm in self._arms if self._is_live(arm)]:
            return self._shared_step(live)
        leader = self.leader
        if not leader:
            return []
        # The rollouts that put it ahead overrate it (the winner's curse), so it runs fresh ones.
        first = self._shared + self._asked_fresh[leader]
        cells = self._cells[first : first + self._settings.step]
        self._asked_fresh[leader] += len(cells)
        return [Pull(leader, cell) for cell in cells]

    def _shared_step(self, live: list[int]) -> list[Pull]:
        """Even out the live arms. The incumbent runs each cell that it has not run yet.

        The first step has a pull for every arm, however small steps are.
        """
        asked, pulls = self._asked, list[Pull]()
        while asked[arm := min(live, key=asked.__getitem__)] < self._shared:
            arms = [arm] if asked[arm] < asked[0] else [0, arm]
            if asked[arm] and len(pulls) >= self._settings.step:
                break
            for each in arms:
                pulls.append(Pull(each, self._cells[asked[each]]))
                asked[each] += 1
        return pulls

    def _tell(self, pulls: Sequence[Pull], scores: Sequence[float]) -> None:
        for (arm, cell), score in zip(pulls, scores, strict=True):
            row = self._row_of[cell]
            if row < self._shared:
                self._read[arm] += 1
            elif self._deterministic and dict(self.seen(arm))[cell % self._tasks] != score:
                self._deterministic = False
            self._table[row, arm] = score
        self._update_estimate()

    def _record_of(self, arm: int) -> dict[str, object]:
        """Return the scores that the next candidates are paired with, and the prior before them."""
        shared = zip(self._cells, self._table[: self._read[arm], arm].tolist(), strict=False)
        record: dict[str, object] = {"scores": [score for _, score in sorted(shared)]}
        if not self._is_remeasured(arm):  # it is the incumbent, or the run is ending
            return record
        if self._deterministic:
            before = self.mean_score(arm)
        else:
            record |= {"start": self._fresh_start}
            record |= {"scores": self._table[self._shared :, arm].tolist()}
            before = self._fit(self._table[: self._shared]).mean_score(arm)
        return record | {"level": before._replace(variance=max(before.variance, self._exact))}

    def _counted(self) -> np.ndarray:
        """Return the table, without a deterministic harness's fresh rows, which add nothing."""
        return self._table[: self._shared] if self._deterministic else self._table

    def _update_estimate(self) -> None:
        table = self._counted()
        residuals = table - self._difficulty[: len(table)]
        self._own_noise, self._all_noise, by_arm = noise_variances(self._state, residuals)
        self._noise = np.maximum(by_arm, 100 * self._exact).tolist()
        self._estimate = self._fit(table)
        self._gains = [self._estimate_gain(arm) for arm in range(len(self._read))]

    def _fit(self, table: np.ndarray) -> Estimate:
        shared = max(self._all_noise.mean - self._noise[0], 0.02 * self._noise[0])
        own = np.array([self._variance(arm, rows) for arm, rows in enumerate(self._read)])
        if self._deterministic:  # all noise then lies in the difference from the incumbent
            own[0], shared = self._exact, shared + self._noise[0]
        residuals = table - self._difficulty[: len(table)]
        priors = [self._state.level, *self._parents]
        return estimate(residuals, own, shared, priors, self._state.spread.mean)

    def _estimate_gain(self, arm: int) -> Belief:
        if self._is_exact(arm):
            return Belief(round(self.mean_score(arm).mean - self.mean_score(0).mean, 9), 0)
        gain = self._estimate.gain(arm)
        return gain if any(self.differences(arm)) else gain._replace(mean=0)

    def _is_exact(self, arm: int) -> bool:
        return self._deterministic and self._read[arm] == self._tasks

    def _is_remeasured(self, arm: int) -> bool:
        return not np.isnan(self._table[-1, arm])

    def _variance(self, arm: int, rows: int) -> float:
        """Return the variance of one rollout's own noise, after that many shared rows.

        A deterministic harness has none left after a whole pass.
        """
        share = 2 * (1 - rows / self._tasks) if self._deterministic else 1
        return float(max(share * self._noise[arm], self._exact))

    def _precision(self, arm: int, rows: int) -> float:
        rows = min(rows, self._shared)
        return rows / self._variance(arm, rows)

    def _merit(self, arm: int) -> float:
        if not arm:
            return self._settings.least_gain
        return self.gain(arm).mean if self._read[arm] else -np.inf

    def _is_live(self, arm: int) -> bool:
        """Return whether more rollouts of an arm would bring more than they cost."""
        asked, read = self._asked[arm], self._read[arm]
        if asked >= self._shared:
            return False
        if not any(self.differences(arm)):  # a few ties show little: the edit may touch few tasks
            return asked < min(self._tasks, FRESH_CELLS)
        if self._deterministic and arm == self.leader:
            return True
        rival = max((other for other in [0, *self._arms] if other != arm), key=self._merit)
        doubt = self._estimate.gain(arm, rival).variance
        further = value_of_information(
            Belief(self._merit(arm) - self._merit(rival), doubt),
            lambda more: self._precision(arm, read + more) - self._precision(arm, read),
        )
        anew = value_of_information(
            Belief(0, self._state.spread.mean), partial(self._precision, 0), CANDIDATE_ROLLOUTS
        )
        return further > self._settings.price * anew


def _reshuffled(cells: int, tasks: int, rng: Random) -> list[int]:
    """Shuffle the cells pass by pass, so that tasks count equally and none always comes first."""
    passes = (range(start, min(start + tasks, cells)) for start in range(0, cells, tasks))
    return [cell for one in passes for cell in rng.sample(one, len(one))]
