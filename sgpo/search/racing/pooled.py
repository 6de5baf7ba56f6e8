"""What is pooled over a run's races: each task's difficulty, the noise, and the size of edits."""

from collections.abc import Sequence

import numpy as np

from sgpo.store.records import Belief, RaceState, Tally

MOST_CELLS = 240  # for one candidate, and so also the most tasks that a run races on
REPEATS = 16  # beyond the first pass, to see whether the seed matters
FIRST_SPREAD = 0.05  # of the scorer's range: an edit's typical effect, until some have been seen
LEAST_NOISE = 0.1  # of the range: a baseline that fails everything may still be noisy
# The weight, in rollouts, of the prior toward which each estimate is shrunk.
DIFFICULTY_SHRINKAGE, DOMAIN_SHRINKAGE, ARM_SHRINKAGE = 2, 4, 8
# The most weight that old evidence keeps, since the harness moves on.
DIFFICULTY_MEMORY, NOISE_MEMORY, SPREAD_MEMORY = 20, 100, 30


def initial_state(scores: Sequence[float], tasks: int, span: float) -> RaceState:
    """Return the state before the first race.

    Args:
        scores: The incumbent's scores on the first cells: one whole pass, and some repeats.
        tasks: The number of tasks in a pass.
        span: The width of the scorer's range.
    """
    values, task_of = np.array(scores), np.arange(len(scores)) % tasks
    counts = np.bincount(task_of)
    by_task = np.bincount(task_of, values) / counts
    deterministic = bool((values == values[task_of]).all())
    variance = max(float(values.var()), (LEAST_NOISE * span) ** 2)
    return RaceState(
        span=span,
        steady=deterministic,
        scores=list(scores[: tasks if deterministic else MOST_CELLS]),
        score=by_task.mean(),
        level=Belief(by_task.mean(), span**2),
        difficulty=list(map(Tally, (by_task - by_task.mean()).tolist(), counts.tolist())),
        own_luck=Tally(0.7 * variance, REPEATS),
        all_luck=Tally(variance, REPEATS),
        spread=Tally((FIRST_SPREAD * span) ** 2, 6),
    )


def difficulties(state: RaceState) -> np.ndarray:
    """Return each task's shrunk difference from the mean score.

    They are centred on zero. Otherwise they could drift, and hide an overrated incumbent.
    """
    means, counts = np.array(state.difficulty).T
    shrunk = means * counts / (counts + DIFFICULTY_SHRINKAGE)
    return np.asarray(shrunk - shrunk.mean())


def noise_variances(state: RaceState, residuals: np.ndarray) -> tuple[Tally, Tally, np.ndarray]:
    """Return the variance of the noise: an arm's own part, all of it, and each arm's own part.

    The rest of the noise is shared by all arms on a cell. Edits that change nothing are left out of
    the own part, and an arm that is noisier than the others keeps its larger variance.
    """
    differences = residuals - residuals[:, :1]
    squares, degrees = _scatter(differences)
    changed = np.nan_to_num(differences).any(axis=0)
    own = state.own_luck.plus(squares.sum() / 2, degrees[changed].sum(), NOISE_MEMORY)
    all_squares, all_degrees = map(sum, _scatter(residuals))
    everything = state.all_luck.plus(all_squares, all_degrees, NOISE_MEMORY)
    return own, everything, np.maximum(own.mean, squares / 2 / (degrees + ARM_SHRINKAGE))


def pooled_difficulty(
    state: RaceState, task_of: np.ndarray, beyond_mean: np.ndarray
) -> list[Tally]:
    """Return each task's difficulty, updated with the rollouts of every arm."""
    tasks = len(state.difficulty)
    totals = np.bincount(task_of, np.nansum(beyond_mean, axis=1), tasks).tolist()
    counts = np.bincount(task_of, (~np.isnan(beyond_mean)).sum(axis=1), tasks).tolist()
    rows = zip(state.difficulty, totals, counts, strict=True)
    return [tally.plus(total, count, DIFFICULTY_MEMORY) for tally, total, count in rows]


def domain_scores(
    state: RaceState, mean_score: float, seen: Sequence[tuple[int, float]], domains: Sequence[str]
) -> dict[str, float]:
    """Return an arm's score on each domain. With few rollouts it stays near what was expected.

    Args:
        state: It gives each task's difficulty.
        mean_score: The arm's estimated score over all tasks.
        seen: The task and the score of each of the arm's rollouts.
        domains: The domain of each task.
    """
    is_exact = state.steady and len(seen) == len(domains)
    shrinkage = 0 if is_exact else DOMAIN_SHRINKAGE
    expected, scores = mean_score + difficulties(state), {}
    for domain in dict.fromkeys(domains):
        usual = expected[[name == domain for name in domains]].mean()
        surprises = [score - expected[task] for task, score in seen if domains[task] == domain]
        scores[domain] = usual + sum(surprises) / (len(surprises) + shrinkage)
    return {domain: round(float(score), 9) for domain, score in scores.items()}


def _scatter(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's sum of squares about its mean, and its degrees of freedom."""
    counts, values = np.maximum((~np.isnan(columns)).sum(axis=0), 1), np.nan_to_num(columns)
    squares = (values**2).sum(axis=0) - values.sum(axis=0) ** 2 / counts
    return np.maximum(squares, 0), counts - 1
