"""Write one slide's files: as many as its features and its slide allow."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL.Image import Image

from histo.explain.geometry import Geometry, locate
from histo.explain.pictures import (
    GALLERY_TILE,
    draw_gallery,
    draw_heatmap,
    draw_overview,
    overview_of,
    save_jpeg,
)
from histo.explain.qupath import write_geojson
from histo.explain.results import SlideRow, slide_file_name
from histo.explain.scores import Scale, TileScores, layers
from histo.explain.scoring import ScoredTiles
from histo.slides.reader import Slide
from labels.core.errors import InputError

GALLERY_TILES = 8
HEATMAPS = {"prediction": "heatmap", "attention": "attention_map"}


@dataclass(frozen=True)
class Artist:
    """Holds the slide files, and the options that stand in for what feature files leave out."""

    slides: Mapping[str, Path]
    tile_size: int | None
    slide_mpp: float | None

    def write(self, folder: Path, row: SlideRow, tiles: ScoredTiles) -> TileScores:
        """Write the files and name them in `row`. A bad slide file costs only what needs its pixels."""
        try:
            return self._write(folder, row, tiles, self.slides.get(row.slide_id))
        except InputError as error:
            scores = self._write(folder, row, tiles, None)
            row.missing, row.problem = "", " ".join(str(error).splitlines())
            return scores

    def _write(self, folder: Path, row: SlideRow, tiles: ScoredTiles, path: Path | None) -> TileScores:
        with Slide(path, self.slide_mpp) if path else nullcontext() as slide:
            geometry = locate(tiles.stated, slide, self.tile_size, self.slide_mpp)
            scores = TileScores(tiles.rows, tiles.prediction, tiles.attention, geometry.coords, geometry.side)
            pictures = dict(_pictures(scores, geometry, row.scale, slide))

        def path_for(column: str) -> Path:
            setattr(row, column, name := slide_file_name(row.slide_id, column))
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            return folder / name

        scores.save(path_for("tile_scores"))
        for column, picture in pictures.items():
            save_jpeg(picture, path_for(column))
        if geometry.bounds is not None:
            write_geojson(path_for("geojson"), scores, row.scale_middle, geometry.bounds)
        row.tiles, row.missing = len(scores.rows), geometry.missing
        row.slide_file = str(path.absolute()) if path else ""
        row.slide_mpp = float(geometry.mpp or np.nan)
        row.slide_width, row.slide_height = geometry.size or (np.nan, np.nan)
        return scores


def _pictures(
    scores: TileScores, geometry: Geometry, scale: Scale, slide: Slide | None
) -> Iterator[tuple[str, Image]]:
    if not scores.squares:
        return
    coords, side = scores.squares
    overview = overview_of(coords, side, slide, geometry.mpp)
    for layer in layers(scores, scale):
        yield HEATMAPS[layer.name], draw_heatmap(overview, layer)
    if slide is None:
        return
    yield "overview", draw_overview(overview, GALLERY_TILES)
    top = scores.prediction[:GALLERY_TILES]
    captions = [f"{rank}: prediction {value:.2f}" for rank, value in enumerate(top, start=1)]
    yield "top_tiles", draw_gallery(list(slide.read_tiles(coords[: len(top)], side, GALLERY_TILE)), captions)
    if scores.attention is not None:
        most = np.argsort(-scores.attention, kind="stable")[:GALLERY_TILES]
        captions = [f"x{scores.attention[n]:.1f}, prediction {scores.prediction[n]:.2f}" for n in most]
        yield (
            "attended_tiles",
            draw_gallery(list(slide.read_tiles(coords[most], side, GALLERY_TILE)), captions),
        )
