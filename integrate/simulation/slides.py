"""Write a simulated section as a real whole-slide file."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import tifffile

from integrate.simulation.tissue import Pattern, paint_section

TILE = 256
MICRONS_PER_CENTIMETRE = 10_000


@dataclass(frozen=True)
class SimulatedSlide:
    """A slide file, and the truth about it: `tumour[y, x]` for each level-0 pixel."""

    path: Path
    mpp: float
    tumour: np.ndarray


def write_slide(
    path: Path,
    *,
    pattern: Pattern,
    size: tuple[int, int] = (1120, 1120),
    seed: int = 0,
    mpp: float = 0.5,
    tumour_fraction: float = 0.7,
    stain: tuple[float, float] = (1.0, 1.0),
) -> SimulatedSlide:
    """Write a pyramidal, JPEG-tiled TIFF that OpenSlide opens with its resolution.

    `size` is the width and height in pixels; the whole picture is held in memory, at about
    50 bytes a pixel. `tumour_fraction` of the tissue grows in `pattern`, and `stain` scales the
    haematoxylin and the eosin.
    """
    section = paint_section(pattern, size, mpp=mpp, tumour_fraction=tumour_fraction, stain=stain, seed=seed)
    with tifffile.TiffWriter(path) as tiff:
        for level, pixels in enumerate(_pyramid(section.pixels)):
            per_centimetre = MICRONS_PER_CENTIMETRE / (mpp * 2**level)
            tiff.write(
                pixels,
                tile=(TILE, TILE),
                photometric="rgb",
                compression="jpeg",
                compressionargs={"level": 85},
                resolution=(per_centimetre, per_centimetre),
                resolutionunit="CENTIMETER",
                subfiletype=1 if level else 0,
                description="Simulated tissue",
                metadata=None,
            )
    return SimulatedSlide(path, mpp, section.tumour)


def _pyramid(pixels: np.ndarray) -> list[np.ndarray]:
    levels = [pixels]
    while max(levels[-1].shape) > 2 * TILE:
        levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return levels
