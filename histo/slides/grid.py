"""Lay a grid of equal tiles over a slide and choose those that hold tissue."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np
from numpy.typing import NDArray

from histo.slides.pyramid import Pixels
from histo.slides.reader import Slide
from histo.slides.regions import Region, region_share
from histo.slides.tissue import TissueRule, find_tissue_and_pen, glass_colour, is_dark_field, is_immunostain
from labels.core.errors import InputError

MAX_CELLS = 2_000_000
MAX_OVERVIEW_PIXELS = 48_000_000
BAND_PIXELS = 2_000_000
MAX_ENLARGEMENT = 1.5
SOLID_TISSUE, BORDER_TISSUE, MAX_PEN, MIN_IN_REGION = 0.2, 0.04, 0.15, 0.5


class Cell(IntEnum):
    """What became of a place in the grid."""

    GLASS = 0
    TISSUE = 1
    PEN = 2
    BLUR = 3
    OUTSIDE_REGION = 4


@dataclass(frozen=True)
class TileGrid:
    """A slide's tiles. Read them with `slide.read_tiles(grid.coords, grid.size_level0)`."""

    size_level0: int
    cells: NDArray[np.uint8]
    """A `Cell` for each (row, column)."""
    overview: Pixels
    """A low-power picture of exactly the grid's area."""

    @property
    def coords(self) -> NDArray[np.int64]:
        """Level-0 x and y of each tissue tile's top left corner, row by row."""
        return np.argwhere(self.cells == Cell.TISSUE)[:, ::-1] * self.size_level0

    def count(self, kind: Cell) -> int:
        """How many cells are of one kind."""
        return int((self.cells == kind).sum())

    def mark(self, coords: NDArray[np.int64], kind: Cell) -> None:
        """Record what a later check found out about some tiles."""
        columns, rows = (coords // self.size_level0).T
        self.cells[rows, columns] = kind


def plan_tiles(
    slide: Slide,
    mpp: float = 0.5,
    tile_px: int = 224,
    tissue: TissueRule = "stain",
    regions: Sequence[Region] | None = None,
) -> TileGrid:
    """Choose tiles from a low-power view; `tissue.passes_at_full_size` then checks each one.

    The grid may be empty: `require_tissue` says why.
    """
    size = tile_size_level0(slide, mpp, tile_px)
    rows, columns = grid_shape(slide, size)
    per_cell = next(n for n in (16, 8, 4) if rows * columns * n * n <= MAX_OVERVIEW_PIXELS)
    overview_size = (columns * per_cell, rows * per_cell)
    overview = slide.read_region(0, 0, columns * size, rows * size, overview_size)
    if is_dark_field(overview):
        raise InputError(
            slide.path,
            problem="this is not an H&E scan: it is signal on black, as fluorescence is",
            fix="Leave it out; only brightfield H&E can be embedded.",
        )
    if tissue == "stain" and is_immunostain(overview):
        raise InputError(
            slide.path,
            problem="this is not an H&E scan: it is brown with no eosin, as immunohistochemistry is",
            fix="Leave it out. To embed it all the same, use --tissue otsu.",
        )
    cells = np.full((rows, columns), Cell.TISSUE, np.uint8)
    if tissue == "stain":
        cells = classify_cells(overview, per_cell)
    if regions is not None:
        outside = region_share(regions, (rows, columns), size) < MIN_IN_REGION
        cells[outside & (cells == Cell.TISSUE)] = Cell.OUTSIDE_REGION
    return TileGrid(size, cells, overview)


def tile_size_level0(slide: Slide, mpp: float, tile_px: int) -> int:
    """The side, in the scan's own pixels, of a tile of `tile_px` pixels at `mpp`."""
    stated = slide.stated_mpp
    if slide.mpp is None:
        claim = f" (it claims an implausible {stated[0]:.4g} microns per pixel)" if stated else ""
        raise InputError(
            slide.path,
            problem=f"the file gives no resolution{claim}",
            fix="Give its microns per pixel with --slide-mpp: about 0.25 for 40x, 0.5 for 20x.",
        )
    if slide.file_mpp and stated and abs(stated[1] / stated[0] - 1) > 0.05:
        raise InputError(
            slide.path,
            problem=f"its pixels are not square ({stated[0]:.4g} by {stated[1]:.4g} microns)",
            fix="Export it again with one resolution for both axes.",
        )
    if slide.mpp > mpp * MAX_ENLARGEMENT:
        raise InputError(
            slide.path,
            problem=f"at {slide.mpp:.4g} microns per pixel it is too coarse for tiles at {mpp:g}",
            fix="Use the full-resolution scan, or embed the whole cohort at a larger --mpp.",
        )
    return round(tile_px * mpp / slide.mpp)


def grid_shape(slide: Slide, size: int) -> tuple[int, int]:
    """The rows and columns of whole tiles that fit."""
    rows, columns = slide.height // size, slide.width // size
    if rows * columns == 0:
        raise InputError(
            slide.path,
            problem=f"there is no tissue to embed: at {slide.width} x {slide.height} pixels, "
            f"the image is smaller than one tile ({size} x {size})",
            fix="Leave it out, or check its resolution.",
        )
    if rows * columns > MAX_CELLS:
        raise InputError(
            slide.path,
            problem=f"it spans {rows * columns:,} tiles, and the limit is {MAX_CELLS:,}",
            fix="Check its resolution and --mpp: a whole glass slide spans 150,000 at 0.5.",
        )
    return rows, columns


def classify_cells(overview: Pixels, per_cell: int) -> NDArray[np.uint8]:
    """Sort the squares of `per_cell` pixels into glass, tissue and pen."""
    glass = glass_colour(overview)
    band = per_cell * max(1, BAND_PIXELS // (per_cell * overview.shape[1]))
    shares = [
        [_cell_means(mask, per_cell) for mask in find_tissue_and_pen(part, glass)]
        for part in np.split(overview, range(band, len(overview), band))
    ]
    tissue, pen = (np.concatenate(bands) for bands in zip(*shares, strict=True))
    solid = (tissue >= SOLID_TISSUE) & (pen <= MAX_PEN)
    # Lobular cancer creeps along the septa of fat, where little of a tile is stained.
    beside_solid = cv2.dilate(solid.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    cells = np.where(beside_solid & (tissue >= BORDER_TISSUE), Cell.TISSUE, Cell.GLASS)
    return np.where(pen > MAX_PEN, Cell.PEN, cells).astype(np.uint8)


def _cell_means(mask: NDArray[np.bool_], per_cell: int) -> NDArray[np.float32]:
    rows = mask.reshape(-1, per_cell, mask.shape[1]).sum(axis=1, dtype=np.uint16)
    return rows.reshape(len(rows), -1, per_cell).sum(axis=2, dtype=np.float32) / np.float32(per_cell**2)


def require_tissue(slide: Slide, grid: TileGrid, tissue: TissueRule = "stain") -> None:
    """Raise, naming the step that emptied the grid, if no tile is left."""
    if grid.count(Cell.TISSUE):
        return
    keep_all = "If it does hold H&E tissue, try --tissue otsu or --tissue all."
    if blurred := grid.count(Cell.BLUR):
        cause, fix = f"the blur filter dropped all {blurred} tiles", "Scan it again in focus."
    elif outside := grid.count(Cell.OUTSIDE_REGION):
        cause = f"all {outside} tissue tiles lie outside its --regions"
        fix = "Check that the GeoJSON was drawn on this slide."
    elif inked := grid.count(Cell.PEN):
        cause, fix = f"{inked} tiles hold pen or a stain that is not H&E, the rest glass", keep_all
    elif tissue == "otsu":
        cause, fix = "the Otsu rule found only background", "If the tissue is faint, try --tissue stain."
    else:
        cause, fix = f"tissue detection found glass, and no tile that is {SOLID_TISSUE:.0%} stained", keep_all
    raise InputError(slide.path, problem=f"there is no tissue to embed: {cause}", fix=fix)
