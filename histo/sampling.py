"""Embed a slide's tiles in random order, and stop once more of them would not change the call."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

FIRST_LOOK = 256
# A lesion on 1% of the tissue is missed by this many random tiles in fewer than 1% of slides.
FEWEST_FOR_NEGATIVE = 512
SPLITS = 8
STANDARD_ERRORS = 3.0


@dataclass(frozen=True)
class TileSample:
    """The tiles that were embedded, in the slide's own order, and the probability they give."""

    indices: np.ndarray
    features: np.ndarray
    probability: float


def sample_until_settled(
    n_tiles: int,
    embed: Callable[[np.ndarray], np.ndarray],
    probability: Callable[[np.ndarray], float],
    *,
    threshold: float,
    seed: int = 0,
) -> TileSample:
    """Double a random sample of a slide's tiles until its call is settled or no tile is left.

    `embed` gives one row for each tile index. `probability` scores such rows, and gives NaN when
    they allow no call (a tumour filter kept none), which never counts as settled.
    """
    rng = np.random.default_rng(seed)
    order = rng.permutation(n_tiles)
    indices = np.sort(order[:FIRST_LOOK])
    features = embed(indices)
    while True:
        sample = TileSample(indices, features, probability(features))
        if len(indices) == n_tiles or _is_settled(sample, n_tiles, probability, threshold, rng):
            return sample
        fresh = np.sort(order[len(indices) : 2 * len(indices)])
        indices = np.concatenate([indices, fresh])
        in_slide_order = np.argsort(indices)
        indices = indices[in_slide_order]
        features = np.concatenate([features, embed(fresh)])[in_slide_order]


def _is_settled(
    sample: TileSample,
    n_tiles: int,
    probability: Callable[[np.ndarray], float],
    threshold: float,
    rng: np.random.Generator,
) -> bool:
    """Judge from random halves of the sample how far the whole slide's log-odds could lie."""
    size = len(sample.indices)
    positive = sample.probability >= threshold
    if np.isnan(sample.probability) or (not positive and size < FEWEST_FOR_NEGATIVE):
        return False
    halves = [rows for _ in range(SPLITS) for rows in np.array_split(rng.permutation(size), 2)]
    of_halves = _log_odds(np.array([probability(sample.features[rows]) for rows in halves]))
    now, cut = _log_odds(np.array([sample.probability, threshold]))
    # A model that looks for the worst tiles keeps rising with every doubling of the sample.
    projected = now + (now - of_halves.mean()) * np.log2(n_tiles / size)
    error = of_halves.std(ddof=1) * np.sqrt(1 - size / n_tiles)
    margins = (np.array([now, projected]) - cut) * (1 if positive else -1)
    return bool(margins.min() > STANDARD_ERRORS * error)


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    return logit(np.clip(probabilities, 1e-9, 1 - 1e-9))
