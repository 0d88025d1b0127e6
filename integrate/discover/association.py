"""Thousands of features tested at once against a yes-or-no outcome, given covariates.

The test is logistic regression's score test, which fits the model without the feature once. False positives
are few and most genes rarely hit, where its normal approximation gives far too small p-values; so the tails
come from a saddlepoint approximation instead (Dey et al., Am J Hum Genet 2017).
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import expit, ndtr

from labels.core.stats import Z95

type Features = np.ndarray | csr_array
"""A row a feature and a column a tumour. Sparse ones are binary, and measured in every tumour."""

_BLOCK_CELLS = 250_000
# Only the few rows with a far tail are ever filled in.
_SPARSE_BLOCK_CELLS = 8 * _BLOCK_CELLS
_NORMAL_BELOW_Z = 2
_RIDGE, _ITERATIONS = 0.1, 60
_TINY = 1e-300


def design(burdens: pd.DataFrame) -> np.ndarray:
    """An intercept, each yes-or-no column, and each burden both as it is and as its logarithm.

    A gene's chance of being hit grows with the count itself; the outcome more likely with its logarithm.
    """
    counts = burdens.to_numpy(float)
    columns = np.hstack([np.log1p(counts[:, counts.max(axis=0, initial=0) > 1]), counts])
    columns = columns[:, np.ptp(columns, axis=0) > 0]
    return np.c_[np.ones(len(counts)), (columns - columns.mean(axis=0)) / columns.std(axis=0)]


def associate(features: Features, outcome: np.ndarray, covariates: np.ndarray, binary: bool) -> pd.DataFrame:
    """A row for each row of `features`, which has NaN where a tumour was not measured.

    `effect` is an odds ratio for binary features. Others are ranked, and it is a shift in percentiles.
    """
    step = max(1, (_SPARSE_BLOCK_CELLS if isinstance(features, csr_array) else _BLOCK_CELLS) // len(outcome))
    complete = _null_model(np.ones((1, len(outcome)), dtype=bool), outcome, covariates)
    blocks = [
        _associate(features[first : first + step], outcome, covariates, complete, binary)
        for first in range(0, features.shape[0], step)
    ]
    return pd.DataFrame({name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]})


def q_values(p_values: np.ndarray, least_p: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjustment, counting at each p-value only the tests that could reach it.

    A gene hit in three tumours can never give a tiny p-value, so it need not weigh on one that does.
    """
    order = np.argsort(p_values)
    ascending = p_values[order]
    able = np.sort(np.minimum(least_p, p_values)).searchsorted(ascending, "right")
    rates = ascending * able / np.arange(1, len(order) + 1)
    return np.minimum.accumulate(rates[::-1])[::-1][np.argsort(order)]


def _associate(
    values: Features, outcome: np.ndarray, covariates: np.ndarray, complete: np.ndarray, binary: bool
) -> dict[str, np.ndarray]:
    if isinstance(values, csr_array):
        known = np.ones((1, len(outcome)), dtype=bool)
    else:
        values = np.array(values, float, order="C")
        known = ~np.isnan(values)
    sides = np.c_[outcome, ~outcome].astype(float)
    if known.all():
        known, chance, filled = known[:1], complete, values
    else:
        _, first, pattern = np.unique(
            np.packbits(known, axis=1), axis=0, return_index=True, return_inverse=True
        )
        chance, filled = _null_model(known[first], outcome, covariates)[pattern], np.nan_to_num(values)
    assessed, totals = np.broadcast_to(known @ sides, (values.shape[0], 2)), filled @ sides
    scores = filled if binary else _percentiles(values, known)
    weight, residual = chance * (1 - chance), outcome * known - chance
    # The features less what the covariates explain of them are formed only where a tail needs them.
    explained = _sums(scores, weight, covariates)
    slopes = _solve(weight, covariates, explained, 1e-9)
    intercept = covariates[:, :1]
    score = _sums(scores, residual, intercept)[:, 0] - (slopes * (residual @ covariates)).sum(axis=1)
    squares = explained if binary else _sums(scores**2, weight, intercept)
    variance = squares[:, 0] - (slopes * explained).sum(axis=1)
    variance[variance < 1e-9 * squares[:, 0]] = 0  # what rounding leaves of a constant feature
    if binary:
        effects = _odds_ratios(totals, assessed, _sums(filled, chance, intercept)[:, 0])
    else:
        spread = np.maximum((residual**2).sum(axis=1), _TINY)
        effects = (score + np.array([[0], [-Z95], [Z95]]) * np.sqrt(variance)) / spread
    return {
        **dict(
            zip(["fp_total", "tn_total", "fp_assessed", "tn_assessed"], [*totals.T, *assessed.T], strict=True)
        ),
        **dict(zip(["effect", "low", "high"], effects, strict=True)),
        "score": score,
        "p_value": _p_values(
            score,
            variance,
            lambda rows: scores[rows] - slopes[rows] @ covariates.T,
            np.broadcast_to(chance, values.shape),
            binary,
        ),
    }


def _sums(values: Features, weight: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`(values * weight) @ columns`, without that product when one row of weights serves every feature."""
    return values @ (weight.T * columns) if len(weight) == 1 else (values * weight) @ columns


def _percentiles(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Mid-ranks along each row, 0 where unknown. SciPy's `rankdata` sorts stably, which is slower."""
    values = np.where(known, values, np.inf)
    order = values.argsort(axis=1) + np.arange(0, values.size, values.shape[1])[:, None]
    ascending = values.take(order)
    starts = np.flatnonzero(np.c_[np.ones(len(values), dtype=bool), ascending[:, 1:] != ascending[:, :-1]])
    ties = np.diff(starts, append=values.size)
    values.put(order, np.repeat(starts % values.shape[1] + ties / 2, ties))
    return values * (known * 100 / np.maximum(known.sum(axis=1, keepdims=True), 1))


def _solve(
    weight: np.ndarray, covariates: np.ndarray, right: np.ndarray, ridge: float | np.ndarray
) -> np.ndarray:
    """Weighted least squares for each row of `right`; one row of weights may serve them all."""
    width = covariates.shape[1]
    products = (covariates[:, :, None] * covariates[:, None, :]).reshape(len(covariates), -1)
    information = (weight @ products).reshape(-1, width, width) + ridge * np.eye(width)
    return (np.linalg.inv(information) @ right[:, :, None])[:, :, 0]


def _null_model(known: np.ndarray, outcome: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    """Each tumour's chance of the outcome from the covariates alone, fitted to each row's known tumours."""
    ridge = np.r_[1e-6, np.full(covariates.shape[1] - 1, _RIDGE)]
    coefficients = np.zeros((len(known), covariates.shape[1]))
    coefficients[:, 0] = np.log(
        ((known & outcome).sum(axis=1) + 0.5) / ((known & ~outcome).sum(axis=1) + 0.5)
    )
    for _ in range(_ITERATIONS):
        chance = expit(coefficients @ covariates.T) * known
        gradient = (outcome * known - chance) @ covariates - ridge * coefficients
        step = _solve(chance * (1 - chance), covariates, gradient, ridge)
        if (size := np.abs(step).max(axis=1, keepdims=True)).max() < 1e-6:
            break
        coefficients += step / np.maximum(size, 1)
    return chance


def _odds_ratios(carriers: np.ndarray, assessed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The crude odds ratio over the one that the covariates predict, with Woolf's interval.

    One imaginary tumour at the cohort's own rate joins the carriers and one the rest, so no cell is empty.
    """
    rate = (assessed + 0.5) / (assessed + 0.5).sum(axis=1, keepdims=True)

    def cells(hit: np.ndarray) -> np.ndarray:
        return np.maximum(np.hstack([hit + rate, assessed - hit + rate]), 1e-6)

    seen, predicted = cells(carriers), cells(np.c_[expected, carriers.sum(axis=1) - expected])
    centre = np.log(seen / predicted) @ [1, -1, -1, 1]
    error = np.sqrt((1 / np.maximum(seen, 0.5)).sum(axis=1))
    return np.exp(centre + np.array([[0], [-Z95], [Z95]]) * error)


def _p_values(
    score: np.ndarray,
    variance: np.ndarray,
    adjusted: Callable[[np.ndarray], np.ndarray],
    chance: np.ndarray,
    binary: bool,
) -> np.ndarray:
    """Twice the tail on the observed side. A count moves in whole steps, so half a step is taken off."""
    excess = np.maximum(np.abs(score) - 0.5 * binary, 0)
    z = np.where(variance > 1e-9, excess / np.sqrt(np.maximum(variance, 1e-9)), 0)
    tail = ndtr(-z)
    if (far := z > _NORMAL_BELOW_Z).any():
        tail[far] = _saddlepoint_tail(
            excess[far], adjusted(far) * np.sign(score[far, None]), chance[far], binary
        )
    return np.clip(2 * tail, _TINY, 1)


def _saddlepoint_tail(
    excess: np.ndarray, weights: np.ndarray, chance: np.ndarray, binary: bool
) -> np.ndarray:
    """The chance that a weighted sum of independent coin tosses exceeds its mean by `excess`."""
    chance = np.clip(chance, 1e-15, 1 - 1e-15)
    log_odds, target = np.log(chance / (1 - chance)), excess + (weights * chance).sum(axis=1)
    tilt, low, high = np.zeros(len(excess)), np.zeros(len(excess)), np.full(len(excess), np.inf)
    for _ in range(_ITERATIONS):
        tilted = expit(log_odds + tilt[:, None] * weights)
        weighted = weights * tilted
        gap = target - weighted.sum(axis=1)
        curvature = np.maximum(np.vecdot(weighted, weights - weighted), _TINY)
        if (settled := np.abs(gap) < 1e-6 * excess).all():
            break
        # Newton's step, unless it leaves the interval known to hold the answer.
        low, high = np.where(gap > 0, tilt, low), np.where(gap > 0, high, tilt)
        newton = tilt + gap / curvature
        tilt = np.where(settled, tilt, np.where((low < newton) & (newton < high), newton, (low + high) / 2))
    cumulant = (np.logaddexp(0, log_odds + tilt[:, None] * weights) + np.log1p(-chance)).sum(axis=1)
    w = np.sqrt(2 * np.maximum(tilt * target - cumulant, _TINY))
    v = (2 * np.sinh(np.minimum(tilt, 100) / 2) if binary else tilt) * np.sqrt(curvature)
    # Chernoff's bound takes over at the very edge of the sum's range, where the approximation fails.
    return np.minimum(ndtr(-w - np.log(v / w) / w), np.exp(-(w**2) / 2))
