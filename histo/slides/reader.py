"""Open any slide and read tiles and regions from it."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
import openslide
from numpy.typing import ArrayLike

from histo.slides.fields import FieldPyramid
from histo.slides.pyramid import Level, Pixels, Pyramid, UnreadableError
from histo.slides.scanners import ScannerPyramid
from histo.slides.tiff import TiffPyramid
from labels.core.errors import InputError, UsageError

PLAUSIBLE_MPP = (0.04, 40.0)
"""Print defaults (72 to 600 dots an inch) and other unset tags fall outside this range."""
MAX_ENLARGEMENT = 1.06
"""A 40x scan at 0.263 microns a pixel may still be decoded at half size for 0.5."""
NEAR_SIZE = 1.25
"""Up to this reduction, bilinear sampling needs no averaging first."""
PIECE = 2048
"""No more than this many source pixels a side are held at once."""
SOFTENING = np.array([0.1, 0.8, 0.1], np.float32)
"""A reduced level is sharper than the bilinear resize of other tools, and encoders notice. This evens it."""
RECOPY = "Copy or export the file again; if it opens elsewhere, convert it to a tiled OME-TIFF."

# Parallelism is across tiles: OpenCV's own threads would only compete with the encoder.
cv2.setNumThreads(0)
# tifffile logs what it then raises or works around.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class Slide:
    """An open slide. Positions are level-0 pixels, images are RGB, and reads are thread-safe.

    Label and macro images are never read. Close a slide to free its cache of up to 256 MB.
    """

    def __init__(self, path: str | Path, slide_mpp: float | None = None) -> None:
        """Open `path`. `slide_mpp` stands in when the file states no plausible resolution."""
        check_slide_mpp(slide_mpp)
        self.path = Path(path)
        with self._reporting("it cannot be opened as a slide"):
            self._pyramid = _open_pyramid(self.path)
        self.width, self.height = self._pyramid.width, self._pyramid.height
        self.bounds_x, self.bounds_y = self._pyramid.bounds
        self.is_tiled = self._pyramid.is_tiled
        self.stated_mpp = self._pyramid.mpp
        low, high = PLAUSIBLE_MPP
        stated = self.stated_mpp
        self.file_mpp = stated[0] if stated and low <= stated[0] <= high else None
        self.mpp = self.file_mpp or slide_mpp

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the file."""
        self._pyramid.close()

    def forget(self) -> None:
        """Empty the cache, and stay open."""
        self._pyramid.forget()

    def read_tiles(self, coords: ArrayLike, size_level0: int, tile_px: int = 224) -> Pixels:
        """Read the squares with these top left corners, as (n, tile_px, tile_px, 3)."""
        corners = np.asarray(coords).reshape(-1, 2).tolist()
        tiles = np.empty((len(corners), tile_px, tile_px, 3), np.uint8)
        level = self._level_for(size_level0 / tile_px)
        unresampled = level.downsample > 1 and not level.wavelet and size_level0 == tile_px * level.downsample
        for tile, (x, y) in zip(tiles, corners, strict=True):
            self._fill(tile, x, y, size_level0, size_level0)
            if unresampled:
                tile[:] = cv2.sepFilter2D(tile, -1, SOFTENING, SOFTENING, borderType=cv2.BORDER_REPLICATE)
        return tiles

    def read_region(self, x: float, y: float, width: float, height: float, size: tuple[int, int]) -> Pixels:
        """Read a rectangle scaled to `size` (width, height). Off the slide, it is white."""
        region = np.empty((size[1], size[0], 3), np.uint8)
        self._fill(region, x, y, width, height)
        return region

    def _fill(self, out: Pixels, x: float, y: float, width: float, height: float) -> None:
        rows, columns = out.shape[:2]
        scale_x, scale_y = width / columns, height / rows
        level = self._level_for(min(scale_x, scale_y))
        step = max(1, int(PIECE * level.downsample / max(scale_x, scale_y)))
        for top in range(0, rows, step):
            for left in range(0, columns, step):
                piece = out[top : top + step, left : left + step]
                piece[:] = self._resample(
                    level,
                    (x + left * scale_x, y + top * scale_y),
                    (piece.shape[1] * scale_x, piece.shape[0] * scale_y),
                    (piece.shape[1], piece.shape[0]),
                )

    def _level_for(self, scale: float) -> Level:
        """The coarsest level with enough detail."""
        levels = self._pyramid.levels
        enough = [lv for lv in levels if lv.downsample <= scale * MAX_ENLARGEMENT] or levels[:1]
        coarsest = max(lv.downsample for lv in enough)
        equals = [lv for lv in enough if lv.downsample > 0.95 * coarsest]
        # A stored level is less work, but was compressed twice: at half size, use the scan itself.
        return equals[0] if coarsest < 3 else equals[-1]

    def _resample(
        self, level: Level, corner: tuple[float, float], extent: tuple[float, float], size: tuple[int, int]
    ) -> Any:
        step = level.downsample
        # A wavelet pixel sits on the first of the pixels that it stands for, not at their centre.
        shift = 0.5 - 0.5 / level.shrink if level.wavelet else 0.0
        x, y = (position / step + shift for position in corner)
        width, height = extent[0] / step, extent[1] / step
        aligned = (width, height) == size and x.is_integer() and y.is_integer()
        with self._reporting(f"the image is damaged near x={corner[0]:.0f}, y={corner[1]:.0f}"):
            if step > 1 and not aligned and width <= NEAR_SIZE * size[0]:
                return self._interpolate(level, (x, y), (width / size[0], height / size[1]), size)
            pixels = self._pyramid.read(
                level, round(x), round(y), max(1, round(width)), max(1, round(height))
            )
        if pixels.shape[1::-1] == size:
            return pixels
        shrinking = width > NEAR_SIZE * size[0]
        return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)

    def _interpolate(
        self, level: Level, corner: tuple[float, float], scale: tuple[float, float], size: tuple[int, int]
    ) -> Any:
        """Sample a reduced level at exact positions, as a tile's edges fall between its pixels."""
        left, top = int(corner[0] // 1), int(corner[1] // 1)
        width, height = (math.ceil(side * step) + 1 for side, step in zip(size, scale, strict=True))
        to_source = [
            [scale[0], 0, corner[0] - left + (scale[0] - 1) / 2],
            [0, scale[1], corner[1] - top + (scale[1] - 1) / 2],
        ]
        return cv2.warpAffine(
            self._pyramid.read(level, left, top, width, height),
            np.array(to_source),
            size,
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )

    @contextmanager
    def _reporting(self, what: str) -> Iterator[None]:
        try:
            yield
        except UnreadableError as error:
            raise InputError(self.path, problem=error.problem, fix=error.fix) from None
        except Exception as error:  # each codec and parser has exceptions of its own
            raise InputError(self.path, problem=f"{what} ({error})", fix=RECOPY) from error


def check_slide_mpp(slide_mpp: float | None) -> None:
    """Refuse a stand-in resolution that no scanner has."""
    if slide_mpp is not None and not PLAUSIBLE_MPP[0] <= slide_mpp <= PLAUSIBLE_MPP[1]:
        raise UsageError(f"--slide-mpp is {slide_mpp:g}. Give microns per pixel: about 0.25 for a 40x scan.")


def _open_pyramid(path: Path) -> Pyramid:
    vendor = openslide.OpenSlide.detect_format(path)
    if vendor is None and path.suffix.lower() in (".png", ".jpg", ".jpeg"):
        return FieldPyramid(path)
    if vendor not in (None, "generic-tiff", "aperio"):
        return ScannerPyramid(path)
    tiff = TiffPyramid(path)
    if vendor == "aperio" and tiff.has_holes:
        # OpenSlide repairs the levels that an Aperio encoder bug leaves holes in.
        tiff.close()
        return ScannerPyramid(path)
    return tiff
