"""A slide's QC picture: its overview, with what was kept outlined and what was dropped tinted."""

from pathlib import Path

import cv2
import numpy as np
import simplejpeg

from histo.slides.grid import Cell, TileGrid

PICTURE_PX, PREVIEW_PX, LARGEST_CELL_PX = 1400, 250, 100
OUTLINE = (0, 130, 60)
TINTS = {Cell.PEN: (255, 170, 0), Cell.BLUR: (0, 150, 255), Cell.OUTSIDE_REGION: (110, 110, 110)}
LEGEND = (
    "Embedded tiles are outlined in green. Dropped tiles are orange for pen, blue for blur "
    "and grey outside the given regions."
)


def draw_qc(grid: TileGrid) -> bytes:
    """The picture, as JPEG."""
    rows, columns = grid.cells.shape
    scale = min(PICTURE_PX / max(rows, columns), LARGEST_CELL_PX)
    size = (max(1, round(columns * scale)), max(1, round(rows * scale)))
    shrinking = size[0] < grid.overview.shape[1]
    picture = cv2.resize(grid.overview, size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC)
    cells = cv2.resize(grid.cells, size, interpolation=cv2.INTER_NEAREST_EXACT)
    for kind, colour in TINTS.items():
        picture[cells == kind] = picture[cells == kind] // 2 + np.array(colour, np.uint8) // 2
    kept = (cells == Cell.TISSUE).view(np.uint8)
    outlines, _ = cv2.findContours(kept, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return bytes(simplejpeg.encode_jpeg(cv2.drawContours(picture, outlines, -1, OUTLINE, 2), quality=80))


def preview(picture: Path) -> bytes | None:
    """A small copy for the cohort's page, unless the picture was removed or damaged."""
    try:
        pixels = simplejpeg.decode_jpeg(picture.read_bytes(), min_width=PREVIEW_PX)
    except (FileNotFoundError, ValueError):
        return None
    return bytes(simplejpeg.encode_jpeg(pixels, quality=70, colorsubsampling="420"))
