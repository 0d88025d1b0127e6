"""Score a tumour's tiles with the part of the model that never learnt from it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from histo.explain.geometry import Stated
from histo.explain.latent import ANCHORS_PER_SLIDE, TILES_PER_SLIDE
from histo.explain.results import SlideRow
from histo.features.bags import Bag
from histo.features.dialects import read_slide
from histo.models.base import TileView
from histo.models.names import TRAIN_ONLY
from histo.predict import ENSEMBLE
from histo.tiles.pixels import PixelBag
from histo.training.calibration import calls_at
from histo.training.cohort import Intake
from histo.training.labelled import CLASSES
from histo.training.model import Model
from labels.core.stats import outcomes

NO_TILE = "The tumour filter kept no tile of this slide."


@dataclass(frozen=True)
class ScoredTiles:
    """One slide's share of a scored bag. Its arrays run from the highest prediction down."""

    stated: Stated
    rows: np.ndarray
    prediction: np.ndarray
    attention: np.ndarray | None
    #: The penultimate layer for the top tiles, and the model's input for a few of them.
    vectors: np.ndarray
    anchors: np.ndarray


def score_case(
    model: Model, intake: Intake, case: Any, value_range: list[float] | None
) -> list[tuple[SlideRow, ScoredTiles | None]]:
    """Give a row for each slide of `case`, with its tiles unless it has none to use."""
    bag, fold = intake.open(case.slides), model.fold_of(case.patient_id, case.slides)
    shared = SlideRow(case.patient_id, case.sample_id, "", case.site, case.label)
    tiles = {}
    if bag is not None:
        shared = _with_result(shared, model, bag, fold, value_range)
        shared.out_of_fold = "no" if fold == TRAIN_ONLY or case.seen else "yes"
        tiles = dict(_by_slide(bag, _view(model, bag, fold)))
    rows = [replace(shared, slide_id=name, problem=intake.failures.get(name, "")) for name in case.slides]
    for row in rows:
        row.missing = "" if row.slide_id in tiles or row.problem else NO_TILE
    return [(row, tiles.get(row.slide_id)) for row in rows]


def latent_fold(row: SlideRow) -> int:
    """The fold whose vectors a slide has: its own, or the first for a slide that all folds score."""
    return 0 if row.fold == ENSEMBLE else int(row.fold)


def _with_result(
    row: SlideRow, model: Model, bag: Bag, fold: int | None, value_range: list[float] | None
) -> SlideRow:
    probability, value = (float(each.mean()) for each in model.by_fold(bag, fold))
    threshold = model.threshold_for(fold) or 0.0
    call = str(calls_at(probability, threshold))
    low, middle, high = value_range or (0.0, threshold, 1.0)
    judged = call and row.label in CLASSES
    return replace(
        row,
        probability=probability,
        prediction=value,
        call=call,
        outcome=str(outcomes(row.label == "positive", call == "positive")) if judged else "",
        fold=ENSEMBLE if fold in (None, TRAIN_ONLY) else str(fold),
        scale_low=low,
        scale_middle=middle,
        scale_high=high,
    )


def _view(model: Model, bag: Bag, fold: int | None) -> TileView:
    """The held-out fold's view; for a new case the mean of all, with the first fold's vectors."""
    first, *others = model.folds_for(fold)
    view = model.explain(bag, first)
    scores, attention = [view.scores], [view.attention]
    for other in (model.explain(bag, number) for number in others):
        scores.append(other.scores)
        attention.append(other.attention)
    even_shares = None if view.attention is None else np.array(attention).mean(axis=0) * len(bag)
    return TileView(even_shares, np.mean(scores, axis=0), view.vectors)


def _by_slide(bag: Bag | PixelBag, view: TileView) -> Iterator[tuple[str, ScoredTiles]]:
    start = 0
    for slide_id, stated, kept in _parts(bag):
        order = np.argsort(-view.scores[start : start + len(kept)], kind="stable")
        rows, in_bag = kept[order], start + order
        top = in_bag[:TILES_PER_SLIDE]
        tiles = ScoredTiles(
            replace(stated, coords=None if stated.coords is None else stated.coords[rows]),
            rows,
            view.scores[in_bag],
            None if view.attention is None else view.attention[in_bag],
            view.vectors[top],
            bag[np.sort(top[:: math.ceil(len(top) / ANCHORS_PER_SLIDE)])],
        )
        yield slide_id, tiles
        start += len(kept)


def _parts(bag: Bag | PixelBag) -> Iterator[tuple[str, Stated, np.ndarray]]:
    """Each slide of a bag, with the places of all its tiles and the rows of those in the bag."""
    if isinstance(bag, PixelBag):
        for cut in bag.slides:
            yield cut.slide_id, Stated(cut.coords, "px", cut.size_level0, {}), np.arange(len(cut.coords))
        return
    for part in bag.parts:
        slide = read_slide(part.file)
        kept = np.arange(len(slide.features)) if part.rows is None else part.rows
        yield part.file.slide_id, Stated(slide.coords, slide.unit, slide.tile_size, slide.attrs), kept
