"""Bags whose rows are the pixels of tiles, read from the slide files whenever they are needed."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from histo.embedding.pipeline import ahead
from histo.hardware import cpu_count
from histo.slides.grid import Cell, plan_tiles, require_tissue
from histo.slides.reader import Slide
from histo.slides.tissue import TissueRule, passes_at_full_size
from labels.core.errors import InputError
from labels.core.files import atomic_path, digest, fingerprint
from labels.core.progress import progress

TILE_PX = 224
TILES_PER_THREAD = 64


@dataclass(frozen=True)
class SlideTiles:
    """Where one slide's tissue tiles lie."""

    slide_id: str
    path: Path
    coords: np.ndarray
    size_level0: int
    #: Changes with the file, and with the settings that chose the tiles.
    fingerprint: str

    def read(self, rows: np.ndarray, tile_px: int = TILE_PX) -> np.ndarray:
        # A cohort has more slides than a process may hold open, so each read opens its own.
        with Slide(self.path) as slide, ThreadPoolExecutor(cpu_count()) as pool:
            runs = _runs(self.coords[rows])
            return np.concatenate(
                list(pool.map(lambda run: slide.read_tiles(run, self.size_level0, tile_px), runs))
            )


@dataclass(frozen=True)
class PixelBag:
    """The tiles of one or more slides, slide after slide. `bag[rows]` is uint8, n x 224 x 224 x 3."""

    slides: Sequence[SlideTiles]

    def __len__(self) -> int:
        return sum(len(slide.coords) for slide in self.slides)

    def __getitem__(self, rows: np.ndarray, /) -> np.ndarray:
        starts = np.cumsum([0, *(len(slide.coords) for slide in self.slides[:-1])])
        by_slide = zip(self.slides, starts, np.split(rows, np.searchsorted(rows, starts[1:])), strict=True)
        return np.concatenate([slide.read(own - start) for slide, start, own in by_slide if len(own)])


def find_tiles(
    slides: Mapping[str, Path],
    *,
    mpp: float = 0.5,
    slide_mpp: float | None = None,
    tissue: TissueRule = "stain",
    cache: Path | None = None,
) -> tuple[dict[str, SlideTiles], dict[str, InputError]]:
    """Choose each slide's tiles as `histo embed` would, and give the faults of slides that fail.

    Every tile is read once, so damage shows now and not hours into training. What is found is kept
    in the `cache` folder, for a run that resumes.
    """

    def attempt(slide_id: str) -> SlideTiles | InputError:
        try:
            return _find(slide_id, slides[slide_id].absolute(), mpp, slide_mpp, tissue, cache)
        except InputError as error:
            return error

    with closing(ahead(attempt, slides, cpu_count())) as results:
        shown = progress(results, what="Finding tissue", total=len(slides), unit="slide")
        found = dict(zip(slides, shown, strict=True))
    return (
        {name: tiles for name, tiles in found.items() if isinstance(tiles, SlideTiles)},
        {name: error for name, error in found.items() if isinstance(error, InputError)},
    )


def _find(
    slide_id: str, path: Path, mpp: float, slide_mpp: float | None, tissue: TissueRule, cache: Path | None
) -> SlideTiles:
    with Slide(path, slide_mpp) as slide:
        key = digest([fingerprint(path), slide.mpp, mpp, tissue])
        stored = cache / f"{key}.npz" if cache else None
        if stored and stored.exists():
            with np.load(stored) as earlier:
                return SlideTiles(slide_id, path, earlier["coords"], int(earlier["size"]), key)
        grid = plan_tiles(slide, mpp, TILE_PX, tissue)
        require_tissue(slide, grid, tissue)
        for run in _runs(grid.coords):
            kept = passes_at_full_size(slide.read_tiles(run, grid.size_level0), tissue)
            grid.mark(run[~kept], Cell.BLUR if tissue == "stain" else Cell.GLASS)
        require_tissue(slide, grid, tissue)
    coords = grid.coords.astype(np.int32)
    if stored:
        with atomic_path(stored) as partial, partial.open("wb") as file:
            np.savez(file, coords=coords, size=grid.size_level0)
    return SlideTiles(slide_id, path, coords, grid.size_level0, key)


def _runs(coords: np.ndarray) -> list[np.ndarray]:
    return np.split(coords, range(TILES_PER_THREAD, len(coords), TILES_PER_THREAD))
