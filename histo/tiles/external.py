"""Tumour scores that another tool gave to tiles, carried over to the tiles of a feature file."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import scipy  # Its `spatial` loads on first use, which most runs never reach.

from labels.core import ids
from labels.core.errors import InputError
from labels.core.files import Source, Sources, expand
from labels.core.tables import Table, open_table

SCORE = ("invasive", "prob_invasive", "prob_tumor", "prob_tumour", "tumour", "tumor", "score", "probability")
X, Y = ("x", "minx"), ("y", "miny")
_COLUMNS = {"slide": ids.SLIDE_COLUMNS, "x": X, "y": Y, "tile": "tile", "width": "width", "score": SCORE}


class ExternalScores:
    """Tables with a score for each tile, placed by level-0 `x` and `y` or by row number `tile`."""

    def __init__(self, sources: Sources) -> None:
        parts = defaultdict(list)
        self._sources: dict[str, str] = {}
        for source in expand(sources):
            table = open_table(
                source,
                dialects={"placed": [X, Y, SCORE], "numbered": ["tile", SCORE]},
                what="table of tile scores",
            )
            for slide, rows in _read(table, source):
                parts[slide].append(rows)
                self._sources[slide] = table.source
        self._slides = {slide: pd.concat(rows).dropna(axis=1) for slide, rows in parts.items()}

    def of(self, slide_id: str, count: int, coords: np.ndarray | None, tile_size: float | None) -> np.ndarray:
        """A score for each of a slide's `count` tiles; NaN where the other tool scored nothing."""
        if slide_id not in self._slides:
            raise InputError(
                slide_id, problem="--tile-scores has no row for this slide", fix="Add them, or leave it out."
            )
        rows = self._slides[slide_id].drop_duplicates()
        place = ["tile"] if "tile" in rows else ["x", "y"]
        if not set(place) <= set(rows) or rows.duplicated(place).any():
            raise self._fault(slide_id, "has two scores for one tile", "Give each tile once.")
        if "tile" in rows:
            if rows["tile"].max() >= count:
                problem = f"has {count:,} tiles, so there is no tile {rows['tile'].max():.0f}"
                raise self._fault(slide_id, problem, "Number the rows of its features from 0.")
            return rows.set_index(rows["tile"].astype(int))["score"].reindex(range(count)).to_numpy()
        if coords is None:
            fix = "Replace x and y by a column `tile`: the row of the features, from 0."
            raise self._fault(slide_id, "has features without coordinates", fix)
        scores = _under_centres(rows, coords, tile_size) if "width" in rows else _at_corners(rows, coords)
        needed = 1 if "width" in rows else min(len(rows), count) / 2
        if np.isfinite(scores).sum() < needed:
            fix = "Give x and y as level-0 pixels of the top left corner, and for another grid add `width`."
            raise self._fault(slide_id, "is scored on other tiles than its features have", fix)
        return scores

    def _fault(self, slide_id: str, problem: str, fix: str) -> InputError:
        return InputError(self._sources[slide_id], problem=f"slide {slide_id} {problem}", fix=fix)


def _read(table: Table, source: Source) -> Iterator[tuple[str, pd.DataFrame]]:
    wanted = ["x", "y"] if table.dialect == "placed" else ["tile"]
    wanted += ["width"] if table.dialect == "placed" and table.find("width") else []
    for text in table.chunks(_COLUMNS):
        rows = {n: table.numbers(text[n], required=True, low=0, integer=n == "tile") for n in wanted}
        rows["score"] = table.numbers(text["score"], required=True, low=0, high=1, fix="Give a probability.")
        if table.find(*ids.SLIDE_COLUMNS) or isinstance(source, pd.DataFrame):
            slides = table.filled(text["slide"])
        else:
            slides = pd.Series(Path(Path(source).name.removesuffix(".gz")).stem, text.index)
        for slide, own in pd.DataFrame(rows, dtype=np.float32).groupby(slides):
            yield ids.slide_id_of(str(slide)), own.reset_index(drop=True)


def _at_corners(rows: pd.DataFrame, coords: np.ndarray) -> np.ndarray:
    # A pixel of slack allows for the other tool's rounding.
    distances, nearest = scipy.spatial.KDTree(rows[["x", "y"]]).query(coords, p=np.inf)
    return np.where(distances <= 1, rows["score"].to_numpy()[nearest], np.nan)


def _under_centres(rows: pd.DataFrame, coords: np.ndarray, tile_size: float | None) -> np.ndarray:
    """Each tile takes the score of the other tool's tile that holds its centre."""
    if tile_size is None:
        # Without a recorded size, neighbouring tiles touch.
        gaps = scipy.spatial.KDTree(coords).query(coords, k=2, p=np.inf)[0][:, 1]
        tile_size = float(np.median(gaps)) if len(coords) > 1 else 0.0
    halves = rows["width"].to_numpy() / 2
    centres = rows[["x", "y"]].to_numpy() + halves[:, None]
    distances, nearest = scipy.spatial.KDTree(centres).query(coords + tile_size / 2, p=np.inf)
    return np.where(distances <= halves[nearest], rows["score"].to_numpy()[nearest], np.nan)
