"""Quantise an encoder to 8-bit integers with NNCF.

The value ranges come from seeded, simulated tiles and never from the user's slides: every shard, machine
and later cohort then gets the same model, and nothing is learnt from a test fold.
"""

import io
from contextlib import redirect_stdout
from typing import Any

import cv2
import nncf
import numpy as np

from histo.slides.pyramid import WHITE, Pixels

CALIBRATION_TILES = 96
HAEMATOXYLIN, EOSIN = np.array([0.65, 0.70, 0.29]), np.array([0.15, 0.90, 0.35])
"""Optical density in red, green and blue."""


def quantise(model: Any, tile_px: int) -> Any:
    """The int8 form of an OpenVINO model. Call `import_openvino` first: it stops NNCF's telemetry too."""
    rng = np.random.default_rng(0)
    tiles = [_simulated_tile(rng, tile_px)[None] for _ in range(CALIBRATION_TILES)]
    attends = any(op.get_type_name() in ("ScaledDotProductAttention", "Softmax") for op in model.get_ops())
    with redirect_stdout(io.StringIO()):
        return nncf.quantize(
            model,
            nncf.Dataset(tiles),
            subset_size=len(tiles),
            preset=nncf.QuantizationPreset.MIXED,
            model_type=nncf.ModelType.TRANSFORMER if attends else None,
        )


def _noise(rng: np.random.Generator, side: int, grain: tuple[float, float]) -> Any:
    field: Any = cv2.GaussianBlur(
        rng.standard_normal((side, side), np.float32), (0, 0), grain[0], sigmaY=grain[1]
    )
    return field / field.std()


def _simulated_tile(rng: np.random.Generator, side: int) -> Pixels:
    """Nuclei on fibrous stroma with gaps, in a random mix and strength of stain."""
    size = rng.uniform(2.5, 6)
    nuclei = (3 * (_noise(rng, side, (size, size)) - rng.uniform(0.3, 2))).clip(0, 1)
    stroma = (1 + 0.4 * _noise(rng, side, (rng.uniform(0.7, 6), rng.uniform(0.7, 6)))).clip(0)
    solid = (4 * (_noise(rng, side, (rng.uniform(3, 20), rng.uniform(3, 20))) + rng.uniform(0, 2.5))).clip(
        0, 1
    )
    grain = (1 + 0.25 * _noise(rng, side, (0.8, 0.8))).clip(0)
    density = (rng.uniform(0.6, 2.2) * nuclei + rng.uniform(0, 0.4))[..., None] * HAEMATOXYLIN
    density += rng.uniform(0.2, 1.1) * stroma[..., None] * EOSIN
    return np.asarray(rng.uniform(235, WHITE) * np.exp(-density * (solid * grain)[..., None]), np.uint8)
