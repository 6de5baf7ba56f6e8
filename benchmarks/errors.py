"""Error rates, from the real racing and release arithmetic on simulated scores.

Thousands of runs are too many for the engine, so this loop stands in for it: every parent is the
incumbent, and nothing is stored.
"""

import argparse
import math
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from itertools import count
from random import Random
from statistics import fmean, pstdev

from benchmarks.figures import mean, on_every_core, print_table
from benchmarks.gain import KINDS
from benchmarks.synthetic.worlds import FIRST_LINE, NOISES, SPLITS, World
from sgpo.config import ReleaseConfig, SearchConfig
from sgpo.search.racing.pooled import REPEATS, initial_state
from sgpo.search.racing.race import Pull, Race, RaceSettings
from sgpo.search.release.looks import HoldoutBudget, PowerEstimate
from sgpo.search.release.significance import Comparison, sign_flip_test
from sgpo.search.spec import LEAST_GAIN
from sgpo.store.records import Belief, Look

VALIDATION, TEST = SPLITS["validation"], SPLITS["test"]
MARKS = list(map(str, TEST))
SEARCH, RELEASE = SearchConfig(), ReleaseConfig()
RUN_ROUNDS, NIGHT_ROUNDS, NIGHTS = 10, 1, 30


class Lineage:
    def __init__(self, world: World) -> None:
        self.world, self.incumbent = world, FIRST_LINE
        self.looks: list[Look] = []
        self._rng, self._seeds = Random(world.seed), count()
        self._noise, self._waited = 0.0, 0
        # One run in four has an ample budget, and so the race's widest window.
        self._rollouts_a_round = math.inf if world.seed // 8 % 4 == 0 else 0

    def search(self, rounds: int) -> float:
        """Returns the gain on validation."""
        baseline = fmean(self._score(FIRST_LINE, task) for task in VALIDATION)
        cells = range(len(VALIDATION) + REPEATS)
        state = initial_state(
            [self._on(self.incumbent, cell) for cell in cells], len(VALIDATION), 1
        )
        settings = RaceSettings(LEAST_GAIN, SEARCH.batch, self._rollouts_a_round)
        for _ in range(rounds):
            seeds = (next(self._seeds) for _ in range(SEARCH.proposals))
            arms = [
                self.incumbent,
                *(self.world.edited(self.incumbent, "add_rule", s, ()) for s in seeds),
            ]
            race = Race(state, [Belief(0, 0)] * SEARCH.proposals, settings, self._rng)
            for _ in race.run(partial(self._submit, arms)):
                pass
            state, self.incumbent = race.next_state(), arms[race.leader]
            if race.leader:
                self._noise = pstdev(race.differences(race.leader))
        return state.score - baseline

    def night(self, rounds: int, settings: ReleaseConfig = RELEASE) -> Comparison | None:
        """The look's result, if one was spent."""
        gain, level, self._waited = self.search(rounds), self.level, self._waited + 1
        tested = {FIRST_LINE, *(look.pair for look in self.looks)}
        error = self._noise / math.sqrt(len(TEST) * settings.replays)
        earlier_gain = self.looks[-1].validation_gain if self.looks else None
        prospect = PowerEstimate(gain, error, len(TEST), earlier_gain)
        if not level or self.incumbent in tested:
            return None
        if not prospect.deserves_a_look(level, settings, self._waited):
            return None
        self._waited, replays = 0, range(settings.replays)
        self.looks.append(
            Look.model_construct(
                run=str(len(self.looks)), made_at=datetime.now(UTC), pair=self.incumbent,
                baseline="", tasks=MARKS, level=level, validation_gain=gain,
            )
        )  # fmt: skip
        groups = [
            [fmean(self._score(self.incumbent, t) - self._score(FIRST_LINE, t) for _ in replays)]
            for t in TEST
        ]
        return sign_flip_test(groups, level, 1)

    @property
    def level(self) -> float | None:
        return HoldoutBudget.of(MARKS, len(TEST), self.looks).alpha

    def _submit(self, prompts: list[str], pulls: list[Pull]) -> Callable[[], list[float]]:
        return lambda: [self._on(prompts[arm], cell) for arm, cell in pulls]

    def _on(self, prompt: str, cell: int) -> float:
        return self._score(prompt, VALIDATION[cell % len(VALIDATION)])

    def _score(self, prompt: str, task: int) -> float:
        return self.world.score(prompt, task, next(self._seeds))


def noise_run(seed: int) -> tuple[bool, bool]:
    """Whether it looked, and whether it confirmed."""
    result = Lineage(World("nothing", NOISES[seed % 2], seed)).night(RUN_ROUNDS)
    return result is not None, result is not None and result.interval[0] > 0


def noise_series(seed: int) -> tuple[int, bool]:
    """Its looks, and whether any confirmed."""
    lineage = Lineage(World("nothing", NOISES[seed % 2], seed))
    results = list(filter(None, (lineage.night(NIGHT_ROUNDS) for _ in range(NIGHTS))))
    return len(results), any(result.interval[0] > 0 for result in results)


def interval_holds(seed: int) -> bool | None:
    lineage = Lineage(World(KINDS[seed // 2 % len(KINDS)], NOISES[seed % 2], seed))
    result = lineage.night(RUN_ROUNDS // 2, ReleaseConfig(every=1))
    truth = lineage.world.true_gain(lineage.incumbent)
    return result and result.interval[0] <= truth <= result.interval[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2_000)
    seeds = [[1_000 + seed] for seed in range(parser.parse_args().runs)]
    looked, confirmed = zip(*on_every_core(noise_run, seeds), strict=True)
    looks, any_confirmed = zip(*on_every_core(noise_series, seeds), strict=True)
    held = [holds for holds in on_every_core(interval_holds, seeds) if holds is not None]
    rows = [
        ("pure-noise runs that spend a look", looked, ".1%"),
        ("pure-noise runs that end confirmed", confirmed, ".1%"),
        (f"looks in a pure-noise series of {NIGHTS} nights", looks, ".1f"),
        ("such series with any confirmed", any_confirmed, ".1%"),
        ("95% intervals that hold the true gain", held, ".1%"),
    ]
    print_table(
        ("simulated scores", "of", "result"),
        ((name, f"{len(values):,}", mean(values, style)) for name, values, style in rows),
    )


if __name__ == "__main__":
    main()
