"""Score growing random samples of a slide's tiles, and stop once more would not change the call."""

from collections.abc import Callable

import numpy as np
from scipy.special import logit

FIRST_LOOK = 512
# A lesion on 0.5% of the tissue is missed by this many random tiles in fewer than 1% of slides.
FEWEST_FOR_NEGATIVE = 1024
# Doubling would overshoot the sample that is needed by half, on average.
GROWTH = 2**0.5
SPLITS = 8
STANDARD_ERRORS = 3.0

Probability = Callable[[np.ndarray], float]


def sample_until_settled(
    n_tiles: int, probability: Probability, threshold: float, seed: int = 0, *, by_top_tiles: bool = False
) -> np.ndarray:
    """Grow a random sample until its call is settled or no tile is left, and give its tile numbers.

    `probability` scores the tiles with some ascending numbers. It gives NaN when they allow no call (a
    tumour filter kept none), which never counts as settled. A model that calls `by_top_tiles` can be
    turned by a few tiles yet unread, so only its positive calls settle early.
    """
    rng = np.random.default_rng(seed)
    order, size, looks = rng.permutation(n_tiles), FIRST_LOOK, 0
    fewest_for_negative = n_tiles if by_top_tiles else FEWEST_FOR_NEGATIVE
    while size < n_tiles:
        may_stop = size >= fewest_for_negative or probability(np.sort(order[:size])) >= threshold
        if may_stop and _is_settled(order[:size], n_tiles, probability, threshold, rng):
            break
        looks += 1
        size = round(FIRST_LOOK * GROWTH**looks)
    return np.sort(order[:size])


def _is_settled(
    sample: np.ndarray, n_tiles: int, probability: Probability, threshold: float, rng: np.random.Generator
) -> bool:
    """Judge from random halves of the sample how far the whole slide's log-odds could lie."""
    of_sample = probability(np.sort(sample))
    positive = of_sample >= threshold
    if np.isnan(of_sample):
        return False
    halves = [half for _ in range(SPLITS) for half in np.array_split(rng.permutation(sample), 2)]
    of_halves = _log_odds([probability(np.sort(half)) for half in halves])
    now, cut = _log_odds([of_sample, threshold])
    # A model that looks for the worst tiles keeps rising with every doubling of the sample.
    projected = now + (now - of_halves.mean()) * np.log2(n_tiles / len(sample))
    error = of_halves.std(ddof=1) * np.sqrt(1 - len(sample) / n_tiles)
    margins = (np.array([now, projected]) - cut) * (1 if positive else -1)
    return bool(margins.min() > STANDARD_ERRORS * error)


def _log_odds(probabilities: list[float]) -> np.ndarray:
    return logit(np.clip(probabilities, 1e-9, 1 - 1e-9))
