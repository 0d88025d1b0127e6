"""Heatmaps and galleries. They are drawn with Pillow, since a cohort needs thousands."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from matplotlib import get_data_path
from PIL import Image, ImageDraw, ImageFont

from histo.explain.scores import Layer
from histo.slides.pyramid import white
from histo.slides.reader import Slide

LONGEST_SIDE = 720
MIN_WIDTH = 520
FOOTER, RAMP_WIDTH = 72, 320
# Reports show these pictures at about half their size.
LARGE_TEXT, SMALL_TEXT = 19, 14
GALLERY_TILE, GALLERY_COLUMNS, CAPTION, GAP = 176, 4, 22, 4
INK = (29, 36, 48)


@dataclass(frozen=True)
class Overview:
    """The part of a slide that holds its tiles, shrunk to a small picture."""

    pixels: np.ndarray
    boxes: np.ndarray
    """Left, top, right and bottom of each tile in the picture."""
    mpp: float | None
    """Microns per pixel of the picture."""


def overview_of(coords: np.ndarray, side: int, slide: Slide | None, mpp: float | None) -> Overview:
    """Frame the tiles, leaving out the empty glass. Without a slide the picture is blank."""
    first, last = coords.min(axis=0), coords.max(axis=0) + side
    margin = 0.03 * (last - first).max()
    corner, extent = first - margin, last - first + 2 * margin
    scale = LONGEST_SIDE / extent.max()
    width, height = np.maximum(1, np.rint(extent * scale)).astype(int).tolist()
    left, top = corner.tolist()
    pixels = (
        slide.read_region(left, top, width / scale, height / scale, (width, height))
        if slide
        else white(height, width)
    )
    starts, ends = np.rint((coords - corner) * scale), np.rint((coords + side - corner) * scale)
    boxes = np.hstack([starts, np.maximum(ends, starts + 1)]).astype(int)
    return Overview(pixels, boxes, mpp / scale if mpp else None)


def draw_overview(overview: Overview, numbered: int) -> Image.Image:
    """The H&E, with the first tiles outlined and numbered as in their gallery."""
    picture = Image.fromarray(overview.pixels)
    pen = ImageDraw.Draw(picture)
    for rank, (left, top, right, bottom) in enumerate(overview.boxes[:numbered].tolist(), start=1):
        pen.rectangle((left - 1, top - 1, right, bottom), outline=INK, width=2)
        corner = (left + 5, top + 3) if right - left > 30 else (right + 3, top - 6)
        pen.text(corner, str(rank), INK, _font(LARGE_TEXT), stroke_width=2, stroke_fill="white")
    return _with_footer(picture, overview.mpp)


def draw_heatmap(overview: Overview, layer: Layer) -> Image.Image:
    """Colour the tiles over the tissue in grey, so that the stain is not read as a score."""
    tint = white(*overview.pixels.shape[:2])
    boxes = overview.boxes.tolist()
    # The top tiles go on last, so that they show where tiles overlap or share a pixel.
    for (left, top, right, bottom), colour in zip(boxes[::-1], layer.colours()[::-1], strict=True):
        tint[top:bottom, left:right] = colour
    shade = 0.4 + 0.6 / 255 * np.asarray(Image.fromarray(overview.pixels).convert("L"), np.float32)
    picture = _with_footer(Image.fromarray((tint * shade[..., None]).astype(np.uint8)), overview.mpp)
    _draw_colour_bar(picture, layer)
    return picture


def draw_gallery(tiles: Sequence[np.ndarray], captions: Sequence[str]) -> Image.Image:
    """Tiles of `GALLERY_TILE` pixels in rows, each above its caption."""
    across, down = GALLERY_TILE + GAP, GALLERY_TILE + CAPTION
    columns, rows = min(len(tiles), GALLERY_COLUMNS), math.ceil(len(tiles) / GALLERY_COLUMNS)
    gallery = Image.new("RGB", (columns * across - GAP, rows * down), "white")
    for number, (tile, caption) in enumerate(zip(tiles, captions, strict=True)):
        cell = Image.new("RGB", (GALLERY_TILE, down), "white")
        cell.paste(Image.fromarray(tile))
        ImageDraw.Draw(cell).text((1, GALLERY_TILE + 1), " ".join(caption.split()), INK, _font(SMALL_TEXT))
        gallery.paste(cell, (number % columns * across, number // columns * down))
    return gallery


def save_jpeg(picture: Image.Image, path: Path) -> None:
    picture.save(path, "JPEG", quality=72, optimize=True)


def _with_footer(picture: Image.Image, mpp: float | None) -> Image.Image:
    """Add a strip below for the colour bar, with a scale bar if the resolution is known."""
    framed = Image.new("RGB", (max(picture.width, MIN_WIDTH), picture.height + FOOTER), "white")
    framed.paste(picture, ((framed.width - picture.width) // 2, 0))
    if mpp:
        longest = 140 * mpp
        decade = 10 ** math.floor(math.log10(longest))
        microns = max(step * decade for step in (1, 2, 5) if step * decade <= longest)
        pen, top = ImageDraw.Draw(framed), picture.height + 36
        pen.rectangle((10, top, 9 + round(microns / mpp), top + 4), fill=INK)
        text = f"{microns / 1000:g} mm" if microns >= 1000 else f"{microns:g} µm"
        pen.text((10, top + 10), text, INK, _font(LARGE_TEXT))
    return framed


def _draw_colour_bar(picture: Image.Image, layer: Layer) -> None:
    left, top = picture.width - RAMP_WIDTH - 16, picture.height - FOOTER + 32
    picture.paste(Image.fromarray(np.repeat(layer.ramp(RAMP_WIDTH)[None], 10, axis=0)), (left, top))
    pen = ImageDraw.Draw(picture)
    pen.text((left, top - 26), layer.title, INK, _font(LARGE_TEXT))
    for position, text in layer.ticks():
        pen.text((left + position * RAMP_WIDTH, top + 14), text, INK, _font(LARGE_TEXT), anchor="ma")


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), size)
