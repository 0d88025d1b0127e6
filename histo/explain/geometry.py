"""Where a slide's tiles lie in level-0 pixels, from its feature file, its slide and the options."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from histo.slides.reader import Slide
from labels.core.errors import InputError

NO_COORDS = (
    "The features have no coordinates, so tiles cannot be placed. "
    "Give .h5 files from histo embed, CLAM, TRIDENT or STAMP."
)
NO_MPP = "The coordinates are in microns. Give --slides, or --slide-mpp if the slides state no resolution."
NO_TILE_SIZE = (
    "The features do not state the size of a tile. Give --tile-size in level-0 pixels: "
    "for CLAM, patch_size times the downsample of patch_level."
)
NO_SLIDE = "No slide was given with the id of the features. Give --slides to see the tissue and its tiles."
NO_BOUNDS = "Only the slide tells where QuPath counts pixels from. Give --slides for pictures and GeoJSON."


@dataclass(frozen=True)
class Stated:
    """What a feature file says of its tiles' places, as in `SlideFeatures`."""

    coords: np.ndarray | None
    unit: str
    tile_size: float | None
    attrs: Mapping[str, Any]


@dataclass(frozen=True)
class Geometry:
    """Each part is None if nothing states it, and `missing` then says what to give."""

    coords: np.ndarray | None = None
    side: int | None = None
    mpp: float | None = None
    bounds: tuple[int, int] | None = None
    size: tuple[int, int] | None = None
    missing: str = ""


def locate(stated: Stated, slide: Slide | None, tile_size: int | None, slide_mpp: float | None) -> Geometry:
    """Nothing is guessed: a heatmap in the wrong place is worse than none."""
    if stated.coords is None or not np.isfinite(stated.coords).all():
        return Geometry(missing=NO_COORDS)
    mpp = stated.attrs.get("slide_mpp") or (slide.mpp if slide else None) or slide_mpp
    units_per_pixel = mpp if stated.unit == "um" else 1
    if not units_per_pixel:
        return Geometry(missing=NO_MPP)
    coords = np.rint(stated.coords / units_per_pixel).astype(np.int64)
    side = round(stated.tile_size / units_per_pixel) if stated.tile_size else tile_size
    if not side:
        return Geometry(coords, missing=NO_TILE_SIZE)
    size, bounds = _pair(stated, "slide_width", "slide_height"), _pair(stated, "bounds_x", "bounds_y")
    if slide is None:
        return Geometry(coords, side, mpp, bounds, size, NO_SLIDE if bounds else NO_BOUNDS)
    check_same_image(slide, size, coords, side)
    return Geometry(coords, side, mpp, (slide.bounds_x, slide.bounds_y), (slide.width, slide.height))


def _pair(stated: Stated, first: str, second: str) -> tuple[int, int] | None:
    known = first in stated.attrs and second in stated.attrs
    return (int(stated.attrs[first]), int(stated.attrs[second])) if known else None


def check_same_image(slide: Slide, size: tuple[float, float] | None, coords: np.ndarray, side: int) -> None:
    """Refuse a slide that is not the `size` that the tiles were cut from, or that they lie outside."""
    own = (slide.width, slide.height)
    if (size or own) != own or (coords.max(axis=0) > np.add(own, side)).any():
        raise InputError(
            slide.path,
            problem=f"it is {own[0]:,} x {own[1]:,} pixels, so the tiles with its id are from another image",
            fix="Give the slide that was embedded, or embed this one.",
        )
