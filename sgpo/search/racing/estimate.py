"""What the scores so far say about each lane's gain, and what more of them would be worth.

A score is the lane's level, plus the task's difficulty, plus luck that all lanes share on that
cell, plus luck of its own. The more of the luck is shared, the more pairing counts.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sgpo.store.records import Belief

TAIL_DEGREES = 4  # effects have heavy tails: a few edits change far more than the rest
LOOKS_AHEAD = (8, 32, 128)  # rollouts


@dataclass(frozen=True)
class Estimate:
    """Entry 0 is the incumbent's level. Each other entry is a candidate's gain over it."""

    means: np.ndarray
    covariance: np.ndarray

    def gain(self, lane: int, over: int = 0) -> Belief:
        """Of one lane over another."""
        lanes = np.eye(len(self.means))
        lanes[0, 0] = 0
        return self._along(lanes[lane] - lanes[over])

    def level(self, lane: int) -> Belief:
        return self._along(_levels(len(self.means))[lane])

    def _along(self, weights: np.ndarray) -> Belief:
        variance = float(weights @ self.covariance @ weights)
        return Belief(float(weights @ self.means), max(variance, 0))


def estimate(
    residuals: np.ndarray, own: np.ndarray, shared: float, priors: Sequence[Belief], spread: float
) -> Estimate:
    """Generalised least squares, with priors.

    `residuals` has a row for each cell and a column for each lane: the score less the task's
    difficulty, or NaN. `own` and `shared` are the variances of luck. `priors` are on the
    incumbent's level, and on each candidate's gain before its edit, whose variance is `spread`.
    """
    weights, values = ~np.isnan(residuals) / own, np.nan_to_num(residuals)
    common = weights * (shared / (1 + shared * weights.sum(axis=1)))[:, None]
    levels = _levels(len(priors))
    precision = levels.T @ (np.diag(weights.sum(axis=0)) - common.T @ weights) @ levels
    weighted = weights * values
    evidence = levels.T @ (weighted.sum(axis=0) - common.T @ weighted.sum(axis=1))
    expected, doubt = np.array(priors).T
    edited = np.arange(len(priors)) > 0
    spreads = np.full(len(priors), spread)
    for _ in range(3):  # a lane that looks exceptional is shrunk less on the next pass
        trust = 1 / (doubt + edited * spreads)
        covariance = np.linalg.inv(precision + np.diag(trust))
        means = covariance @ (evidence + trust * expected)
        seen = (means - expected) ** 2 + np.diag(covariance)
        spreads = np.maximum(spread, (TAIL_DEGREES * spread + seen) / (TAIL_DEGREES + 1))
    return Estimate(means, covariance)


def worth(lead: Belief, precision_from: Callable[[int], float], overhead: int = 0) -> float:
    """The expected gain, for each rollout, of measuring a lead further before acting on it."""
    best = 0.0
    for rollouts in LOOKS_AHEAD:
        learned = lead.variance * precision_from(rollouts)
        if swing := math.sqrt(lead.variance * learned / (1 + learned)):
            z = abs(lead.mean) / swing
            reversal = math.exp(-z * z / 2) / math.sqrt(math.tau) - z * math.erfc(z / 2**0.5) / 2
            best = max(best, swing * reversal / (rollouts + overhead))
    return best


def _levels(lanes: int) -> np.ndarray:
    """Takes the incumbent's level and the gains to every lane's level."""
    levels = np.eye(lanes)
    levels[:, 0] = 1
    return levels
