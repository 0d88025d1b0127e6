"""Classification metrics with 95% intervals.

NumPy alone: importing scikit-learn or scipy.stats takes longer than a whole audit.
"""

import math
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike

Z95 = 1.959963984540054
BOOTSTRAPS = 1000
METRICS = ("auc", "average_precision", "sensitivity", "specificity", "accuracy", "precision")


class Estimate(TypedDict):
    """A value and its 95% interval, NaN where the data cannot give one."""

    value: float
    low: float
    high: float


def estimate(value: Any = math.nan, low: Any = math.nan, high: Any = math.nan) -> Estimate:
    return Estimate(value=float(value), low=float(low), high=float(high))


def describe(found: Estimate, digits: int = 2) -> str:
    """`0.83 (0.76 to 0.89)`."""
    if math.isnan(found["value"]):
        return "not defined"
    interval = (
        "" if math.isnan(found["low"]) else f" ({found['low']:.{digits}f} to {found['high']:.{digits}f})"
    )
    return f"{found['value']:.{digits}f}{interval}"


def wilson(successes: int, trials: int) -> Estimate:
    if trials == 0:
        return estimate()
    share, spread = successes / trials, Z95**2 / trials
    centre = (share + spread / 2) / (1 + spread)
    half = math.sqrt(spread * (share * (1 - share) + spread / 4)) / (1 + spread)
    return estimate(share, min(max(centre - half, 0), share), max(min(centre + half, 1), share))


def _placements(truth: ArrayLike, scores: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The share of negatives below each positive, and of positives above each negative. Ties count half."""
    positive, values = np.asarray(truth, dtype=bool), np.asarray(scores, dtype=float)

    def below(these: np.ndarray, others: np.ndarray) -> np.ndarray:
        others = np.sort(others)
        return (others.searchsorted(these, "left") + others.searchsorted(these, "right")) / (2 * len(others))

    return below(values[positive], values[~positive]), 1 - below(values[~positive], values[positive])


def _standard_error(positives: np.ndarray, negatives: np.ndarray) -> float:
    if min(len(positives), len(negatives)) < 2:
        return math.nan
    return math.sqrt(positives.var(ddof=1) / len(positives) + negatives.var(ddof=1) / len(negatives))


def _has_both(truth: ArrayLike) -> bool:
    return len(np.unique(np.asarray(truth, dtype=bool))) == 2


def auc(truth: ArrayLike, scores: ArrayLike) -> Estimate:
    """The area under the ROC curve, with DeLong's interval."""
    if not _has_both(truth):
        return estimate()
    positives, negatives = _placements(truth, scores)
    value, half = positives.mean(), Z95 * _standard_error(positives, negatives)
    return estimate(value, *np.clip([value - half, value + half], 0, 1))


def auc_difference(truth: ArrayLike, first: ArrayLike, second: ArrayLike) -> tuple[Estimate, float]:
    """The first AUC minus the second on the same cases, and DeLong's two-sided p-value."""
    if not _has_both(truth):
        return estimate(), math.nan
    positives, negatives = map(np.subtract, _placements(truth, first), _placements(truth, second))
    value, error = positives.mean(), _standard_error(positives, negatives)
    p_value = math.erfc(abs(value) / error / math.sqrt(2)) if error else float(value == 0)
    return estimate(value, value - Z95 * error, value + Z95 * error), p_value


def counts_by_threshold(truth: ArrayLike, scores: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct score from the highest down, with the true and false positives at or above it."""
    thresholds, positives, negatives = _counts_by_score(truth, scores)
    return thresholds, positives.cumsum(), negatives.cumsum()


def _counts_by_score(truth: ArrayLike, scores: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    positive = np.asarray(truth, dtype=bool)
    negated, group = np.unique(-np.asarray(scores, dtype=float), return_inverse=True)
    positives, negatives = (
        np.bincount(group[side], minlength=len(negated)) for side in (positive, ~positive)
    )
    return -negated, positives, negatives


def _step_area(positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    found = positives.cumsum(-1)
    precision = found / np.maximum(found + negatives.cumsum(-1), 1)
    return (positives * precision).sum(-1) / found[..., -1]


def average_precision(truth: ArrayLike, scores: ArrayLike, bootstraps: int = BOOTSTRAPS) -> Estimate:
    """Average precision, with a percentile interval from a seeded bootstrap within each class."""
    if not _has_both(truth):
        return estimate()
    _, positives, negatives = _counts_by_score(truth, scores)
    # Only scores that hold a positive are steps of the curve, so the negatives between them can be pooled.
    starts = np.flatnonzero(np.r_[True, positives[:-1] > 0])
    counts = [np.add.reduceat(side, starts) for side in (positives, negatives)]
    if not bootstraps:
        return estimate(_step_area(*counts))
    random = np.random.default_rng(0)
    draws = [random.multinomial(side.sum(), side / side.sum(), size=bootstraps) for side in counts]
    return estimate(_step_area(*counts), *np.percentile(_step_area(*draws), [2.5, 97.5]))


def outcomes(truth: ArrayLike, calls: ArrayLike) -> np.ndarray:
    """`TP`, `FP`, `TN` or `FN` for each case."""
    index = 2 * np.asarray(truth, dtype=bool) + np.asarray(calls, dtype=bool)
    return np.array(["TN", "FP", "FN", "TP"])[index]


def classification_metrics(truth: ArrayLike, scores: ArrayLike, calls: ArrayLike) -> dict[str, Estimate]:
    """The six estimates of metrics.json."""
    found = outcomes(truth, calls)
    tp, fp, tn, fn = (int((found == outcome).sum()) for outcome in ("TP", "FP", "TN", "FN"))
    return {
        "auc": auc(truth, scores),
        "average_precision": average_precision(truth, scores),
        "sensitivity": wilson(tp, tp + fn),
        "specificity": wilson(tn, tn + fp),
        "accuracy": wilson(tp + tn, len(found)),
        "precision": wilson(tp, tp + fp),
    }
