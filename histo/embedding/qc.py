"""A slide's QC picture: its overview, with what was kept outlined and what was dropped tinted."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import simplejpeg

from histo.slides.grid import Cell, TileGrid
from labels.core.files import atomic_path

PICTURE_PX, PREVIEW_PX, LARGEST_CELL_PX = 1400, 320, 32
OUTLINE = (0, 130, 60)
TINTS = {Cell.PEN: (255, 170, 0), Cell.BLUR: (0, 150, 255), Cell.OUTSIDE_REGION: (110, 110, 110)}
LEGEND = (
    "Embedded tiles are outlined in green. Dropped tiles are orange for pen, blue for blur "
    "and grey outside the given regions."
)


def draw_qc(grid: TileGrid, longest: int) -> Any:
    """The picture, at most `longest` pixels a side."""
    rows, columns = grid.cells.shape
    scale = min(longest / max(rows, columns), LARGEST_CELL_PX)
    size = (max(1, round(columns * scale)), max(1, round(rows * scale)))
    picture = cv2.resize(grid.overview, size, interpolation=cv2.INTER_AREA)
    cells = cv2.resize(grid.cells, size, interpolation=cv2.INTER_NEAREST_EXACT)
    for kind, colour in TINTS.items():
        picture[cells == kind] = picture[cells == kind] // 2 + np.array(colour, np.uint8) // 2
    kept = (cells == Cell.TISSUE).view(np.uint8)
    outlines, _ = cv2.findContours(kept, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(picture, outlines, -1, OUTLINE, 1 if longest <= PREVIEW_PX else 2)


def save_qc(grid: TileGrid, picture: Path, preview: Path) -> None:
    """Write the picture and a small copy as JPEG."""
    for path, longest in ((picture, PICTURE_PX), (preview, PREVIEW_PX)):
        with atomic_path(path) as partial:
            partial.write_bytes(simplejpeg.encode_jpeg(draw_qc(grid, longest), quality=80))
