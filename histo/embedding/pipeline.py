"""From one slide's tile grid to its feature file, with reading overlapped with inference."""

import json
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from histo.embedding.settings import EmbedSettings
from histo.encoders.encoder import Encoder, Features
from histo.features.store import write_features
from histo.slides.grid import Cell, TileGrid, require_tissue
from histo.slides.reader import Slide
from histo.slides.stains import normalise_stain
from histo.slides.tissue import passes_at_full_size
from labels.core.errors import InputError
from labels.core.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")


def ahead(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Generator[Result]:
    """Yield `work(item)` in order from threads that run only a little ahead of the consumer."""
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) >= 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class _Batch:
    coords: NDArray[np.int64]
    kept: NDArray[np.bool_]
    output: tuple[Features, Features] | None


def write_slide_features(
    path: Path,
    slide: Slide,
    grid: TileGrid,
    encoder: Encoder,
    settings: EmbedSettings,
    *,
    names: dict[str, str],
    threads: int,
    in_regions: bool = False,
) -> None:
    """Embed the grid's tiles into `path`, and mark in the grid those that fail the full-size check.

    `names` holds the attrs `slide_id` and `fingerprint`.
    """

    def embed(coords: NDArray[np.int64]) -> _Batch:
        tiles = slide.read_tiles(coords, grid.size_level0, settings.tile_px)
        kept = passes_at_full_size(tiles, settings.tissue)
        if not kept.any():
            return _Batch(coords, kept, None)
        tiles = normalise_stain(tiles if kept.all() else tiles[kept], settings.normalise)
        return _Batch(coords, kept, encoder.embed_and_score(tiles))

    coords, step = grid.coords, encoder.backend.batch_size
    source = settings.source
    seen = source.extractor.patients_seen if source.extractor else []
    attrs = {**names, **_attrs(slide, grid, settings, in_regions), "precision": encoder.backend.precision}
    with (
        write_features(path, attrs, source.classes, seen) as writer,
        closing(ahead(embed, np.split(coords, range(step, len(coords), step)), threads + 1)) as batches,
        progress(what=names["slide_id"], total=len(coords), unit="tile") as bar,
    ):
        for batch in batches:
            grid.mark(batch.coords[~batch.kept], Cell.BLUR if settings.tissue == "stain" else Cell.GLASS)
            if batch.output is not None:
                features, scores = batch.output
                _require_finite(slide, features, encoder.backend.precision)
                writer.append(features, batch.coords[batch.kept], scores)
            bar.update(len(batch.coords))
        writer.attrs.update(
            tiles=writer.rows, pen_tiles=grid.count(Cell.PEN), blurred_tiles=grid.count(Cell.BLUR)
        )
    require_tissue(slide, grid, settings.tissue)


def _require_finite(slide: Slide, features: Features, precision: str) -> None:
    if not np.isfinite(features).all():
        raise InputError(
            slide.path,
            problem=f"the encoder gave values that are not numbers at {precision}",
            fix="Use --precision bf16 or fp32, and check the encoder's weights.",
        )


def _attrs(slide: Slide, grid: TileGrid, settings: EmbedSettings, in_regions: bool) -> dict[str, Any]:
    return {
        "encoder": settings.source.identity,
        "mpp": float(settings.mpp),
        "tile_px": settings.tile_px,
        "tile_size_level0": grid.size_level0,
        "slide_mpp": slide.mpp,
        "slide_width": slide.width,
        "slide_height": slide.height,
        "bounds_x": slide.bounds_x,
        "bounds_y": slide.bounds_y,
        "normalise": settings.normalise,
        "settings": json.dumps(settings.options() | {"in_regions": in_regions}),
    }
