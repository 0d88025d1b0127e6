"""From scores to probabilities, and from probabilities to calls."""

import numpy as np
from numpy.typing import ArrayLike

from labels.core.stats import counts_by_threshold

#: A score that tunes no better than chance is flattened, but never reversed.
LEAST_SLOPE = 1e-3
BINS = 10

Line = tuple[float, float]
"""A slope and an intercept."""


def fit_platt(scores: np.ndarray, truth: np.ndarray) -> Line:
    """Fit Platt's sigmoid, whose softened targets keep a separable tune set from giving 0 and 1."""
    from scipy.optimize import minimize

    positives, negatives = (truth == 1).sum(), (truth == 0).sum()
    wanted = np.where(truth == 1, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    centre, spread = scores.mean(), scores.std() or 1.0
    design = np.column_stack([(scores - centre) / spread, np.ones(len(scores))])

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        logits = design @ line
        return (np.logaddexp(0, logits) - wanted * logits).sum(), (sigmoid(logits) - wanted) @ design

    slope, intercept = minimize(loss, [1.0, 0.0], jac=True, bounds=[(LEAST_SLOPE, None), (None, None)]).x
    return float(slope / spread), float(intercept - slope * centre / spread)


def fit_line(scores: np.ndarray, targets: np.ndarray) -> Line:
    """Map scores to a continuous target's own units, by least squares."""
    least = LEAST_SLOPE * targets.std() / (scores.std() or 1.0)
    slope = max(np.cov(scores, targets, ddof=0)[0, 1] / (scores.var() or 1.0), least)
    return float(slope), float(targets.mean() - slope * scores.mean())


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.maximum(logits, -700)))


def choose_threshold(truth: ArrayLike, probabilities: ArrayLike, sensitivity: float | None = None) -> float:
    """Give the threshold with the best F1, or the highest that reaches `sensitivity`.

    It lies midway between the last case called positive and the next one down.
    """
    levels, hits, alarms = counts_by_threshold(truth, probabilities)
    if sensitivity is None:
        best = int(np.argmax(hits / (hits + alarms + hits[-1])))
    else:
        best = int(np.argmax(hits >= sensitivity * hits[-1] - 1e-9))
    return float((levels[best] + np.append(levels, 0.0)[best + 1]) / 2)


def calibration_error(truth: ArrayLike, probabilities: ArrayLike) -> float:
    """Give the expected calibration error over ten bins of equal width."""
    predicted = np.asarray(probabilities, float)
    bins = np.minimum(predicted * BINS, BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, predicted - np.asarray(truth))).sum() / len(predicted))


def calls_at(probabilities: ArrayLike, thresholds: ArrayLike) -> np.ndarray:
    """Give `positive` or `negative`, and no call where there is no probability."""
    margins = np.asarray(probabilities, float) - np.asarray(thresholds, float)
    return np.select([margins >= 0, margins < 0], ["positive", "negative"], "")
