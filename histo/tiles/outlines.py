"""The share of each tile that is tumour, from a mask picture or from QuPath annotations."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from histo.features.dialects import SlideFeatures
from histo.slides.fields import MAX_PIXELS
from histo.slides.reader import Slide
from histo.slides.regions import Region, read_regions, region_share
from labels.core.errors import InputError, UsageError, listing

TUMOUR_CLASSES = ("tumor", "tumour", "invasive")
POINTS_A_SIDE = 32
CELLS_A_SIDE = 8
SHAPE_TOLERANCE = 0.02
MOST_LABELS = 32
UNKNOWN, OTHER, TUMOUR = range(3)


@dataclass(frozen=True)
class Placement:
    """Where a slide's tiles lie, in level-0 pixels."""

    coords: np.ndarray
    tile_size: float
    width: int
    height: int
    bounds: tuple[int, int]

    def share_of(self, picture: np.ndarray, extent: tuple[float, float]) -> np.ndarray:
        """Each tile's mean of a picture that spans `extent` level-0 pixels from the origin."""
        steps = (np.arange(POINTS_A_SIDE) + 0.5) * self.tile_size / POINTS_A_SIDE
        x, y = (
            ((corners[:, None] + steps) * side / span).astype(int).clip(0, side - 1)
            for corners, side, span in zip(self.coords.T, picture.shape[::-1], extent, strict=True)
        )
        return picture[y[:, :, None], x[:, None, :]].mean(axis=(1, 2))


def place_tiles(
    slide_id: str, features: SlideFeatures, slide_file: Path | None, tile_size: int | None
) -> Placement:
    """Take the geometry from our own feature files; for other tools', from the slide and options."""
    attrs, coords, size = features.attrs, features.coords, features.tile_size or tile_size
    if coords is None:
        raise UsageError(f"The features of {slide_id} have no coordinates.\nGive its .h5 file instead.")
    if size is None:
        raise UsageError(
            f"The features of {slide_id} do not say how large a tile is.\n"
            "Give its side in level-0 pixels with --tile-size."
        )
    if "slide_width" in attrs:
        bounds = int(attrs["bounds_x"]), int(attrs["bounds_y"])
        return Placement(coords, size, int(attrs["slide_width"]), int(attrs["slide_height"]), bounds)
    if slide_file is None:
        raise UsageError(
            f"The features of {slide_id} do not say how large the slide is.\nGive it with --slides."
        )
    with Slide(slide_file) as slide:
        pixel = slide.mpp if features.unit == "um" else 1.0
        if pixel is None:
            problem = "its features are placed in microns, but the file gives no resolution"
            raise InputError(slide_file, problem=problem, fix="Embed it with `histo embed --slide-mpp`.")
        bounds = slide.bounds_x, slide.bounds_y
        return Placement(coords / pixel, size / pixel, slide.width, slide.height, bounds)


def shares_from_mask(path: Path, tiles: Placement, value: int | None = None) -> np.ndarray:
    """The mask spans the slide, at any scale. Tumour is white, or has the given `value`."""
    pixels = _read_mask(path, indexed=value is not None)
    height, width = pixels.shape
    if abs(height - width * tiles.height / tiles.width) > 1 + SHAPE_TOLERANCE * height:
        raise InputError(
            path,
            problem=f"at {width} x {height} pixels it has not the shape of its slide, "
            f"{tiles.width} x {tiles.height}",
            fix="Give a mask of the whole slide, at any scale.",
        )
    tumour = _white(path, pixels) if value is None else pixels == value
    return tiles.share_of(tumour, (tiles.width, tiles.height))


def _read_mask(path: Path, indexed: bool) -> np.ndarray:
    too_large = InputError(path, problem=f"a mask may have {MAX_PIXELS:,} pixels", fix="Scale it down.")
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path, formats=["PNG", "TIFF"]) as image,
        ):
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            if image.mode in ("L", "I", "I;16", "I;16B", "F") or (image.mode == "P" and indexed):
                return np.asarray(image)
            grey = np.asarray(image.convert("LA"))
            return np.where(grey[..., 1] > 0, grey[..., 0], 0)
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(path, problem=f"it cannot be read ({error})", fix="Save it as PNG.") from error


def _white(path: Path, pixels: np.ndarray) -> np.ndarray:
    values, counts = np.unique(pixels, return_counts=True)
    if np.count_nonzero(values) <= 1:
        return pixels > 0
    # Resizing leaves a black and white mask with many shades along its edges.
    if len(values) > MOST_LABELS and counts[(values < 32) | (values > 223)].sum() > 0.8 * pixels.size:
        return pixels >= 128
    raise InputError(
        path,
        problem=f"it is not black with white tumour: it has the values {listing(values, 8)}",
        fix="Say which value is invasive tumour with --mask-value.",
    )


def shares_from_annotations(
    path: Path, tiles: Placement, classes: Sequence[str] = (), outside: str = "auto"
) -> np.ndarray:
    """NaN stands for a tile of which the annotations leave more than half unknown.

    What lies `outside` every annotation is `other` tissue or `unknown`; `auto` takes it as unknown
    when the slide has annotations of other classes, since it was then annotated by example.
    """
    regions = read_regions(path, tiles.bounds)
    wanted = {name.casefold() for name in classes or TUMOUR_CLASSES}
    # Outlines of which none has a class can only mean the tumour.
    named = [region for region in regions if region.name] or regions

    def kind(region: Region) -> int:
        return TUMOUR if not region.name or str(region.name).casefold() in wanted else OTHER

    by_example = outside == "unknown" or (outside == "auto" and OTHER in map(kind, named))
    cell = max(1, int(tiles.tile_size // CELLS_A_SIDE))
    rows, columns = math.ceil(tiles.height / cell), math.ceil(tiles.width / cell)
    picture = np.full((rows, columns), UNKNOWN if by_example else OTHER, np.uint8)
    # The smaller outline is the more exact: necrosis inside a tumour, or a tumour inside the tissue.
    for value, run in groupby(sorted(named, key=_area, reverse=True), kind):
        picture[region_share(run, (rows, columns), cell, samples=1) > 0] = value
    extent = columns * cell, rows * cell
    tumour, known = (tiles.share_of(part, extent) for part in (picture == TUMOUR, picture != UNKNOWN))
    return tumour / np.where(known >= 0.5, known, np.nan)


def _area(region: Region) -> float:
    return cv2.contourArea(region.rings[0].astype(np.float32))
