"""Explain a cohort tumour by tumour, keeping each finished one so that an interrupted run resumes."""

import functools
import json
import shutil
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from histo.embedding.pipeline import ahead
from histo.explain.cases import target_range
from histo.explain.drawing import Artist
from histo.explain.latent import TopTiles
from histo.explain.results import FILES, SlideRow
from histo.explain.scores import TileScores
from histo.explain.scoring import ScoredTiles, latent_fold, score_case
from histo.hardware import cpu_count
from histo.training.cohort import Intake
from histo.training.model import Model
from labels.core.files import atomic_path, digest, fingerprint, read_json, safe_name
from labels.core.outputs import OutputFolder, run_record
from labels.core.progress import progress

FINISHED = "rows.json"
Scored = list[tuple[SlideRow, ScoredTiles | None]]


@dataclass(frozen=True)
class Explained:
    """A slide's row, and the folder where its tumour's work is kept until the run ends."""

    row: SlideRow
    saved: Path

    def top_tiles(self) -> TopTiles:
        with np.load(_top_tiles_path(self.saved, self.row)) as stored:
            arrays = dict(stored)
        vectors, anchors = arrays.pop("vectors"), arrays.pop("anchors")
        table = pd.DataFrame(arrays).assign(slide_id=self.row.slide_id)
        return TopTiles(table, self.row.call, latent_fold(self.row), vectors, anchors)


def explain_cases(
    folder: OutputFolder, model: Model, intake: Intake, cases: pd.DataFrame, artist: Artist
) -> list[Explained]:
    """Stage every slide's files in `folder`. Threads draw while the next tumours are scored."""
    known = functools.cache(fingerprint)
    common = [
        run_record(folder.command, folder.settings, folder.inputs)["inputs"],
        artist.tile_size,
        artist.slide_mpp,
    ]
    value_range = target_range(model) if model.info.threshold is None else None

    def score(case: Any) -> tuple[Path, Scored | None]:
        paths = [intake.files[name].path for name in case.slides if name in intake.files]
        paths += [artist.slides[name].absolute() for name in case.slides if name in artist.slides]
        saved = folder.checkpoints(digest([common, case, paths, [known(path) for path in paths]]))
        return saved, None if (saved / FINISHED).exists() else score_case(model, intake, case, value_range)

    def finish(scored: tuple[Path, Scored | None]) -> list[Explained]:
        saved, slides = scored
        rows = (
            _draw(saved, slides, artist) if slides else [SlideRow(**r) for r in read_json(saved / FINISHED)]
        )
        for name in _file_names(rows):
            shutil.copyfile(saved / name, folder.path(name))
        return [Explained(row, saved) for row in rows]

    with closing(ahead(finish, map(score, cases.itertuples(index=False)), cpu_count())) as finished:
        shown = progress(finished, what="Explaining", total=len(cases), unit="case")
        return [slide for slides in shown for slide in slides]


def _draw(saved: Path, slides: Scored, artist: Artist) -> list[SlideRow]:
    for row, tiles in slides:
        if tiles:
            _save_top_tiles(_top_tiles_path(saved, row), artist.write(saved, row, tiles), tiles)
    rows = [row for row, _ in slides]
    # A fault may have been the disk's or the network's, so its tumour is tried again.
    if not any(row.problem for row in rows):
        with atomic_path(saved / FINISHED) as partial:
            partial.write_text(json.dumps([asdict(row) for row in rows]))
    return rows


def _save_top_tiles(path: Path, scores: TileScores, tiles: ScoredTiles) -> None:
    count = len(tiles.vectors)
    coords, side = scores.squares or (np.full((count, 2), np.nan), np.nan)
    place = {"x": coords[:count, 0], "y": coords[:count, 1], "size": np.full(count, side)}
    arrays: dict[str, Any] = {"tile": scores.rows[:count], **place, "prediction": scores.prediction[:count]}
    np.savez(path, vectors=tiles.vectors, anchors=tiles.anchors, **arrays)


def _top_tiles_path(saved: Path, row: SlideRow) -> Path:
    return saved / f"{safe_name(row.slide_id)}.npz"


def _file_names(rows: list[SlideRow]) -> Iterator[str]:
    return (name for row in rows for column in FILES if (name := getattr(row, column)))
