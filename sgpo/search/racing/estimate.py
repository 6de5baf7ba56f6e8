"""Estimates each arm's gain from the scores so far, and the value of measuring further.

The model is linear, with random effects. A score is the arm's mean score, plus the task's
difficulty, plus noise that all arms share on that cell, plus noise of its own. The more of the
noise is shared, the more pairing counts.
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
    """A normal posterior. Entry 0 is the incumbent's mean score, and the others are gains on it."""

    means: np.ndarray
    covariance: np.ndarray

    def gain(self, arm: int, over: int = 0) -> Belief:
        """Return the gain of one arm over another."""
        arms = np.eye(len(self.means))
        arms[0, 0] = 0
        return self._along(arms[arm] - arms[over])

    def mean_score(self, arm: int) -> Belief:
        """Return an arm's mean score over all tasks."""
        return self._along(_to_mean_scores(len(self.means))[arm])

    def _along(self, weights: np.ndarray) -> Belief:
        variance = float(weights @ self.covariance @ weights)
        return Belief(float(weights @ self.means), max(variance, 0))


def estimate(
    residuals: np.ndarray, own: np.ndarray, shared: float, priors: Sequence[Belief], spread: float
) -> Estimate:
    """Return the posterior, by generalised least squares with priors.

    The prior on an edit's effect is Student's t, which is fitted by reweighting.

    Args:
        residuals: A row for each cell and a column for each arm: the score less the task's
            difficulty, or NaN.
        own: The variance of each arm's own noise.
        shared: The variance of the noise that the arms share on a cell.
        priors: On the incumbent's mean score, and on each candidate's gain before its edit.
        spread: The variance of an edit's effect.
    """
    weights, values = ~np.isnan(residuals) / own, np.nan_to_num(residuals)
    common = weights * (shared / (1 + shared * weights.sum(axis=1)))[:, None]
    levels = _to_mean_scores(len(priors))
    precision = levels.T @ (np.diag(weights.sum(axis=0)) - common.T @ weights) @ levels
    weighted = weights * values
    evidence = levels.T @ (weighted.sum(axis=0) - common.T @ weighted.sum(axis=1))
    expected, doubt = np.array(priors).T
    edited = np.arange(len(priors)) > 0
    spreads = np.full(len(priors), spread)
    for _ in range(3):  # an arm that looks exceptional is shrunk less on the next pass
        trust = 1 / (doubt + edited * spreads)
        covariance = np.linalg.inv(precision + np.diag(trust))
        means = covariance @ (evidence + trust * expected)
        seen = (means - expected) ** 2 + np.diag(covariance)
        spreads = np.maximum(spread, (TAIL_DEGREES * spread + seen) / (TAIL_DEGREES + 1))
    return Estimate(means, covariance)


def value_of_information(
    lead: Belief, precision_from: Callable[[int], float], overhead: int = 0
) -> float:
    """Return the expected gain for each rollout that is spent on measuring a lead further.

    This is the knowledge gradient (Frazier, Powell and Dayanik, 2008), at the best of a few sample
    sizes.

    Args:
        lead: One arm's gain over its best rival.
        precision_from: The precision that a number of further rollouts would add.
        overhead: Rollouts that must be spent before any of those.
    """
    best = 0.0
    for rollouts in LOOKS_AHEAD:
        next_state = lead.variance * precision_from(rollouts)
        if swing := math.sqrt(lead.variance * next_state / (1 + next_state)):
            z = abs(lead.mean) / swing
            reversal = math.exp(-z * z / 2) / math.sqrt(math.tau) - z * math.erfc(z / 2**0.5) / 2
            best = max(best, swing * reversal / (rollouts + overhead))
    return best


def _to_mean_scores(arms: int) -> np.ndarray:
    """Return the matrix that takes the incumbent's mean score and the gains to mean scores."""
    levels = np.eye(arms)
    levels[:, 0] = 1
    return levels
