"""The slides that the viewer offers: their list, their heatmaps and their deep-zoom tiles."""

import functools
import gc
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np

from histo.explain.geometry import check_same_image
from histo.explain.results import SlideRow, read_explanations, slide_file_name
from histo.explain.scores import layers, read_scores
from histo.slides.finding import find_slides
from histo.slides.reader import Slide
from labels.core.errors import InputError, UsageError, listing
from labels.core.files import PathLike, as_list
from labels.core.progress import warn

TILE = 512
OPEN_SLIDES = 3


class NotFoundError(Exception):
    """No such slide or tile."""


class Catalogue:
    """Only the scanned image is ever read, never a slide's label or macro picture."""

    def __init__(
        self,
        slides: PathLike | Sequence[PathLike] | None,
        explanations: PathLike | None,
        slide_mpp: float | None,
    ) -> None:
        self._cases: dict[str, SlideRow] = {}
        if explanations is not None:
            self._folder = Path(explanations)
            self._cases = {row.slide_id: row for row in read_explanations(self._folder)}
        paths = find_slides(as_list(slides)) if as_list(slides) else self._recorded_slides()
        if self._cases and (plain := [name for name in paths if name not in self._cases]):
            warn(f"{explanations} has no heatmap for {listing(plain)}.")
        self._slides = list(paths.items())
        self._open = functools.lru_cache(OPEN_SLIDES)(functools.partial(_open, slide_mpp=slide_mpp))

    def _recorded_slides(self) -> dict[str, Path]:
        paths = {name: Path(row.slide_file) for name, row in self._cases.items() if row.slide_file}
        present = {name: path for name, path in paths.items() if path.exists()}
        if not present:
            where = (
                f"The slides are no longer at {listing(paths.values(), 1)}" if paths else "No slides given"
            )
            raise UsageError(f"{where}.\nName the slide files or their folder: histo view SLIDE...")
        if moved := [name for name in paths if name not in present]:
            warn(f"Left out, since their files have moved: {listing(moved)}.")
        return present

    def listing(self) -> list[dict[str, str]]:
        rows = [(name, self._cases.get(name)) for name, _ in self._slides]
        return [
            {"slide_id": name, "summary": row.summary if row else "", "facts": row.facts if row else ""}
            for name, row in rows
        ]

    def details(self, number: int) -> dict[str, Any]:
        """A slide's size from its bounds' corner on, and its tiles' level-0 positions and colours."""
        name, slide = self._slide(number)
        width, height = _extent(slide)
        details = {"width": width, "height": height, "tile_size": TILE, "mpp": slide.mpp}
        bounds = {"bounds_x": slide.bounds_x, "bounds_y": slide.bounds_y}
        return details | bounds | {"coords": [], "layers": []} | self._heatmaps(name, slide)

    def tile(self, number: int, level: int, column: int, row: int) -> bytes:
        """A Deep Zoom tile as JPEG. Level 0 is one pixel, and each level doubles the last."""
        slide = self._slide(number)[1]
        width, height = _extent(slide)
        shrink = 2 ** (math.ceil(math.log2(max(width, height))) - level)
        across = min(TILE, math.ceil(width / shrink) - column * TILE)
        down = min(TILE, math.ceil(height / shrink) - row * TILE)
        if shrink < 1 or across < 1 or down < 1:
            raise NotFoundError
        x, y = slide.bounds_x + column * TILE * shrink, slide.bounds_y + row * TILE * shrink
        try:
            pixels = slide.read_region(x, y, across * shrink, down * shrink, (across, down))
        except InputError:
            # An OpenSlide handle is dead after one error, and the rest of the slide may be sound.
            self._open.cache_clear()
            raise
        return bytes(imagecodecs.jpeg8_encode(pixels, level=90))

    def _slide(self, number: int) -> tuple[str, Slide]:
        if number >= len(self._slides):
            raise NotFoundError
        name, path = self._slides[number]
        return name, self._open(path)

    def _heatmaps(self, name: str, slide: Slide) -> dict[str, Any]:
        row = self._cases.get(name)
        if row is None or not row.heatmap:
            return {}
        scores = read_scores(self._folder / slide_file_name(name, "tile_scores"))
        if not scores.squares:
            return {}
        size = None if math.isnan(row.slide_width) else (row.slide_width, row.slide_height)
        check_same_image(slide, size, *scores.squares)
        described = [
            {
                "name": layer.name.capitalize(),
                "title": layer.title,
                "values": layer.values.tolist(),
                "colours": _hex(layer.colours()),
                "ramp": _hex(layer.ramp(17)),
                "ticks": layer.ticks(),
            }
            for layer in layers(scores, row.scale)
        ]
        heatmaps = {"coords": scores.squares[0].tolist(), "tile_side": scores.side, "layers": described}
        return heatmaps if slide.mpp or math.isnan(row.slide_mpp) else heatmaps | {"mpp": row.slide_mpp}


def _open(path: Path, slide_mpp: float | None) -> Slide:
    # Closing an earlier slide could break a read in progress; collecting frees those that are idle.
    gc.collect()
    return Slide(path, slide_mpp)


def _extent(slide: Slide) -> tuple[int, int]:
    return slide.width - slide.bounds_x, slide.height - slide.bounds_y


def _hex(colours: np.ndarray) -> list[str]:
    return ["#" + colour.tobytes().hex() for colour in colours]
