"""What a run's races have shown so far: each task's difficulty, and the size of luck and edits."""

from collections.abc import Sequence

import numpy as np

from sgpo.store.records import Belief, RaceState, Tally

MOST_CELLS = 240  # for one candidate, and so also the most tasks that a run races on
REPEATS = 16  # beyond the first pass, to see whether the seed matters
FIRST_SPREAD = 0.05  # of the scorer's range: an edit's typical effect, until some have been seen
LEAST_LUCK = 0.1  # of the range: a baseline that fails everything is no proof of calm
# Rollouts' worth of pull toward what is usual.
DIFFICULTY_SHRINKAGE, DOMAIN_SHRINKAGE, LANE_SHRINKAGE = 2, 4, 8
# Old evidence fades, since the harness moves on.
DIFFICULTY_MEMORY, LUCK_MEMORY, SPREAD_MEMORY = 20, 100, 30


def first_form(scores: Sequence[float], tasks: int, span: float) -> RaceState:
    """From the incumbent's scores on the first cells: one whole pass, and some repeats."""
    values, task_of = np.array(scores), np.arange(len(scores)) % tasks
    counts = np.bincount(task_of)
    by_task = np.bincount(task_of, values) / counts
    steady = bool((values == values[task_of]).all())
    variance = max(float(values.var()), (LEAST_LUCK * span) ** 2)
    return RaceState(
        span=span,
        steady=steady,
        scores=list(scores[: tasks if steady else MOST_CELLS]),
        score=by_task.mean(),
        level=Belief(by_task.mean(), span**2),
        difficulty=list(map(Tally, (by_task - by_task.mean()).tolist(), counts.tolist())),
        own_luck=Tally(0.7 * variance, REPEATS),
        all_luck=Tally(variance, REPEATS),
        spread=Tally((FIRST_SPREAD * span) ** 2, 6),
    )


def difficulties(form: RaceState) -> np.ndarray:
    """Their mean is held at zero. Otherwise they could drift, and hide a flattered level."""
    means, counts = np.array(form.difficulty).T
    shrunk = means * counts / (counts + DIFFICULTY_SHRINKAGE)
    return np.asarray(shrunk - shrunk.mean())


def luck(form: RaceState, residuals: np.ndarray) -> tuple[Tally, Tally, np.ndarray]:
    """Its variance: the part that is a lane's own, all of it, and the own part for each lane.

    Edits that change nothing say nothing about those that do, and one that changes much is not
    made to look sure by calmer ones.
    """
    differences = residuals - residuals[:, :1]
    squares, degrees = _scatter(differences)
    changed = np.nan_to_num(differences).any(axis=0)
    own = form.own_luck.plus(squares.sum() / 2, degrees[changed].sum(), LUCK_MEMORY)
    all_squares, all_degrees = map(sum, _scatter(residuals))
    everything = form.all_luck.plus(all_squares, all_degrees, LUCK_MEMORY)
    return own, everything, np.maximum(own.mean, squares / 2 / (degrees + LANE_SHRINKAGE))


def pooled_difficulty(
    form: RaceState, task_of: np.ndarray, beyond_level: np.ndarray
) -> list[Tally]:
    """Every snapshot's rollouts tell how hard a task is."""
    tasks = len(form.difficulty)
    totals = np.bincount(task_of, np.nansum(beyond_level, axis=1), tasks).tolist()
    counts = np.bincount(task_of, (~np.isnan(beyond_level)).sum(axis=1), tasks).tolist()
    rows = zip(form.difficulty, totals, counts, strict=True)
    return [tally.plus(total, count, DIFFICULTY_MEMORY) for tally, total, count in rows]


def domain_scores(
    form: RaceState, level: float, seen: Sequence[tuple[int, float]], domains: Sequence[str]
) -> dict[str, float]:
    """From a lane's (task, score) pairs. Few rollouts leave a domain near what was expected."""
    exact = form.steady and len(seen) == len(domains)
    expected, scores = level + difficulties(form), {}
    for domain in dict.fromkeys(domains):
        usual = expected[[name == domain for name in domains]].mean()
        surprises = [score - expected[task] for task, score in seen if domains[task] == domain]
        scores[domain] = usual + sum(surprises) / (len(surprises) + DOMAIN_SHRINKAGE * (not exact))
    return {domain: round(float(score), 9) for domain, score in scores.items()}


def _scatter(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's sum of squares about its mean, and its degrees of freedom."""
    counts, values = np.maximum((~np.isnan(columns)).sum(axis=0), 1), np.nan_to_num(columns)
    squares = (values**2).sum(axis=0) - values.sum(axis=0) ** 2 / counts
    return np.maximum(squares, 0), counts - 1
