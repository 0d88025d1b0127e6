"""Large Aperio-style slides, made by repeating a mosaic of real breast cancer tissue on glass."""

from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import tifffile
from PIL import Image

from labels.core.files import atomic_path

TILE = 240
PERIOD = 16 * TILE
GLASS = 243


def _mosaic(data: Path, mpp: float) -> np.ndarray:
    """A square of the three BCSS regions, which are at about 0.25 microns a pixel, mirrored to fill it."""
    regions = [np.asarray(Image.open(path)) for path in sorted(data.glob("histology/bcss_regions/*.jpg"))]
    stack = np.concatenate([region[:1280, :3072] for region in regions])
    stack = cv2.resize(
        stack, None, fx=1 / round(mpp / 0.25), fy=1 / round(mpp / 0.25), interpolation=cv2.INTER_AREA
    )
    return np.pad(stack, [(0, PERIOD - side) for side in stack.shape[:2]] + [(0, 0)], mode="symmetric")


def _encode(tile: np.ndarray, codec: str) -> bytes:
    tile = np.ascontiguousarray(tile)
    if codec == "jpeg":  # Aperio stores RGB, not YCbCr
        return bytes(imagecodecs.jpeg8_encode(tile, 70, colorspace="RGB", outcolorspace="RGB"))
    return bytes(imagecodecs.jpeg2k_encode(tile, 40, codecformat="J2K", reversible=False, resolutions=6))


def write_benchmark_slide(path: Path, data: Path, codec: str, mpp: float, periods: tuple[int, int]) -> Path:
    """Tissue of (rows, columns) mosaics with a margin of glass, in levels that step by 4."""
    if path.exists():
        return path
    mosaic, (rows, columns) = _mosaic(data, mpp), periods
    blank = _encode(np.full((TILE, TILE, 3), GLASS, np.uint8), codec)
    with atomic_path(path) as partial, tifffile.TiffWriter(partial) as tiff:
        for step in (1, 4, 16):
            side = PERIOD // step // TILE
            level = cv2.resize(mosaic, (PERIOD // step,) * 2, interpolation=cv2.INTER_AREA)
            coded = [
                [_encode(tile, codec) for tile in np.hsplit(row, side)] for row in np.vsplit(level, side)
            ]
            tiles = (
                coded[y % side][x % side] if y < rows * side and x < columns * side else blank
                for y in range((rows + 1) * side)
                for x in range((columns + 1) * side)
            )
            tiff.write(
                tiles,
                shape=((rows + 1) * side * TILE, (columns + 1) * side * TILE, 3),
                dtype=np.uint8,
                tile=(TILE, TILE),
                photometric="rgb",
                compression="jpeg" if codec == "jpeg" else "APERIO_JP2000_RGB",
                compressionargs={"outcolorspace": "RGB"} if codec == "jpeg" else None,
                description=f"Aperio Image Library|AppMag = {round(10 / mpp, -1):.0f}|MPP = {mpp}",
                metadata=None,
            )
    return path
