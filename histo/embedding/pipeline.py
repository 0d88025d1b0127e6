"""From one slide's tile grid to its feature file, with reading overlapped with inference."""

import json
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from histo.embedding.readers import Helpers, Request, read_batch
from histo.embedding.settings import EmbedSettings
from histo.encoders.encoder import Encoder, Features
from histo.features.store import write_features
from histo.slides.grid import Cell, TileGrid, require_tissue
from histo.slides.reader import Slide
from labels.core.errors import InputError
from labels.core.progress import progress

Coords = NDArray[np.int64]

BATCHES_PER_BAND = 8
"""Helpers share no cache, so a band of rows is dealt to them as blocks, which cut fewer stored tiles."""


def ahead[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result]:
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


def write_slide_features(
    path: Path,
    slide: Slide,
    grid: TileGrid,
    encoder: Encoder,
    settings: EmbedSettings,
    *,
    names: dict[str, str],
    threads: int,
    helpers: Helpers | None = None,
    in_regions: bool = False,
) -> None:
    """Embed the grid's tiles into `path`, and mark in the grid those that fail the full-size check.

    `names` holds the attrs `slide_id` and `fingerprint`.
    """
    helpers = helpers if slide.is_tiled else None
    read = helpers.read_batch if helpers else read_batch
    blurred = Cell.BLUR if settings.tissue == "stain" else Cell.GLASS

    def embed(coords: Coords) -> tuple[Coords, Features, Features] | None:
        request = Request(coords, grid.size_level0, settings.tile_px, settings.tissue, settings.normalise)
        kept, tiles = read(slide, request)
        grid.mark(coords[~kept], blurred)
        return (coords[kept], *encoder.embed_and_score(tiles)) if kept.any() else None

    bands = _bands(grid.coords, encoder.backend.batch_size, BATCHES_PER_BAND if helpers else 1)
    source = settings.source
    seen = source.extractor.patients_seen if source.extractor else []
    attrs = {**names, **_attrs(slide, grid, settings, in_regions), "precision": encoder.backend.precision}
    with (
        write_features(path, attrs, source.classes, seen) as writer,
        progress(what=names["slide_id"], total=grid.count(Cell.TISSUE), unit="tile") as bar,
        closing(ahead(embed, chain.from_iterable(bands), threads + 1)) as batches,
    ):
        for band in bands:
            if embedded := list(filter(None, islice(batches, len(band)))):
                coords, features, scores = map(np.concatenate, zip(*embedded, strict=True))
                _require_finite(slide, features, encoder.backend.precision)
                by_row = np.lexsort(coords.T)
                writer.append(features[by_row], coords[by_row], scores[by_row])
            bar.update(sum(map(len, band)))
        writer.attrs.update(
            tiles=writer.rows, pen_tiles=grid.count(Cell.PEN), blurred_tiles=grid.count(Cell.BLUR)
        )
    require_tissue(slide, grid, settings.tissue)


def _bands(coords: Coords, batch_size: int, batches: int) -> list[list[Coords]]:
    """Cut tiles that are listed row by row into bands, and each band from left to right into batches."""

    def cut(tiles: Coords, size: int) -> list[Coords]:
        return [tiles[start : start + size] for start in range(0, len(tiles), size)]

    bands = cut(coords, batch_size * batches)
    return [cut(band[np.argsort(band[:, 0], kind="stable")], batch_size) for band in bands]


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
