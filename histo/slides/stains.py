"""Optional stain normalisation, by torchstain."""

from typing import Any, Literal

import numpy as np

from histo.slides.pyramid import Pixels

StainMethod = Literal["none", "macenko"]

MIN_STAINED_SHARE = 0.1
STAINED_BELOW = 205
"""Macenko's method ignores pixels with an optical density under 0.15, which is this grey level."""


def normalise_stain(tiles: Pixels, method: StainMethod) -> Pixels:
    """Map each tile to Macenko's reference colours. One with too little stain to fit is left as it is."""
    if method == "none":
        return tiles
    from torchstain.numpy.normalizers import NumpyMacenkoNormalizer

    normaliser = NumpyMacenkoNormalizer()
    return np.stack([_normalised(tile, normaliser) for tile in tiles])


def _normalised(tile: Pixels, normaliser: Any) -> Any:
    if (tile.max(axis=2) < STAINED_BELOW).mean() < MIN_STAINED_SHARE:
        return tile
    try:
        with np.errstate(divide="raise", invalid="raise", over="ignore"):
            return normaliser.normalize(tile, stains=False)[0]
    except (FloatingPointError, np.linalg.LinAlgError):  # a single colour has no two stains
        return tile
