"""Fit a tumour filter on frozen features, from a few masks or QuPath annotations."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from histo.features.dialects import FeatureFile, read_slide
from histo.features.finding import find_features
from histo.features.space import FeatureSpace
from histo.slides.finding import find_slides
from histo.tiles import outlines
from histo.tiles.filter_file import FILTER_FILE, TileFilter
from histo.tiles.selection import THRESHOLD, ids_to_record
from labels.core import stats
from labels.core.errors import InputError, UsageError, listing
from labels.core.files import PathLike, Sources, as_list, expand
from labels.core.ids import slide_id_of
from labels.core.outputs import OutputFolder
from labels.core.progress import progress, warn
from labels.core.report import Report
from labels.core.samples import read_samples

FOLDS = 5
# For counting and testing, a tile is tumour when at least this much of it is.
HALF = 0.5
# On the mean loss, so that it does not fade as tiles are added: a slide's tiles are near copies.
PENALTY = 0.1
MOST_TILES = 100_000
MOST_TILES_OF_A_CLASS_IN_A_SLIDE = 2000
MASK_SUFFIXES, ANNOTATION_SUFFIXES = (".png", ".tif", ".tiff"), (".geojson", ".json")
_NAME_ENDING = re.compile(r"[ ._-](tumou?r[ ._-]?)?(mask|labels?|annotations?)$", re.I)


@dataclass(frozen=True)
class FilterResult:
    """The filter, and how filters fitted without a patient did on that patient's tiles."""

    filter: TileFilter
    #: For each slide: its tiles of each class, `auc`, `tumour_kept` and `tumour_free_dropped`.
    slides: pd.DataFrame
    metrics: dict[str, float]


def train_tile_filter(
    features: Sources,
    *,
    out: PathLike,
    masks: Sources = None,
    annotations: Sources = None,
    samples: Sources = None,
    mask_value: int | None = None,
    tumour_class: str | Sequence[str] = (),
    outside: Literal["auto", "other", "unknown"] = "auto",
    slides: Sources = None,
    tile_size: int | None = None,
    seed: int = 0,
) -> FilterResult:
    """Fit the filter that `train_model(tile_filter=out)` takes.

    `masks` and `annotations` are named after their slides. `slides` and `tile_size` are needed only
    for other tools' features, whose files lack the geometry.
    """
    if outside not in ("auto", "other", "unknown"):
        raise UsageError("--outside must be auto, other or unknown.")
    files, sheet = find_features(features), read_samples(samples)
    drawn = _match(expand(masks, MASK_SUFFIXES), expand(annotations, ANNOTATION_SUFFIXES), files)
    labeller = _Labeller(find_slides(as_list(slides)), tile_size, mask_value, as_list(tumour_class), outside)
    settings = {"mask_value": mask_value, "tumour_class": tumour_class, "outside": outside}
    settings |= {"tile_size": tile_size, "seed": seed}
    used = list(dict.fromkeys(files[slide_id].path for slide_id in drawn))
    inputs = {"features": used, "outlines": list(drawn.values()), "samples": samples}
    with OutputFolder(out, "histo train-filter", settings=settings, inputs=inputs) as folder:
        tiles, matrix, space = _labelled_tiles(drawn, files, labeller, seed)
        tiles["patient_id"] = tiles["slide_id"].map(sheet.identify(drawn)["patient_id"])
        seen = ids_to_record(tiles["slide_id"].unique(), sheet)
        fitted = _fit(matrix, tiles["share"].to_numpy(), space).model_copy(update={"patients_seen": seen})
        tiles["score"] = _held_out_scores(tiles, matrix, space)
        result = FilterResult(fitted, _by_slide(tiles), _metrics(tiles))
        folder.json(FILTER_FILE, fitted.model_dump())
        folder.table("slides.tsv", result.slides)
        folder.json("metrics.json", result.metrics)
        _report(result).save(folder.path("report.html"))
    return result


def _match(masks: list[Path], annotations: list[Path], files: Mapping[str, FeatureFile]) -> dict[str, Path]:
    """Give each slide's mask or annotations, found by the file's name."""
    if not masks and not annotations:
        raise UsageError("Give --masks or --annotations that outline the invasive tumour.")
    found: dict[str, Path] = {}
    unmatched = []
    for path in [*masks, *annotations]:
        names = (slide_id_of(name) for name in (path.stem, _NAME_ENDING.sub("", path.stem)))
        slide_id = next((name for name in names if name in files), None)
        if slide_id is None:
            unmatched.append(path.name)
        elif found.setdefault(slide_id, path) != path:
            raise InputError(path, problem=f"{found[slide_id]} also outlines {slide_id}", fix="Keep one.")
    if not found:
        raise UsageError(
            f"None of {listing(unmatched)} is named after a slide in --features ({listing(files, 3)}).\n"
            "Name them SLIDE.geojson, SLIDE.png or SLIDE_mask.png."
        )
    if unmatched:
        warn(f"Not used, since --features has no slide of their name: {listing(unmatched)}.")
    return dict(sorted(found.items()))


@dataclass(frozen=True)
class _Labeller:
    slides: Mapping[str, Path]
    tile_size: int | None
    mask_value: int | None
    classes: Sequence[str]
    outside: str

    def read(self, file: FeatureFile, drawn: Path) -> tuple[np.ndarray, np.ndarray, FeatureSpace]:
        slide = read_slide(file)
        if not np.isfinite(slide.features).all():
            raise InputError(file.path, problem="its features are not all numbers", fix="Embed it again.")
        tiles = outlines.place_tiles(file.slide_id, slide, self.slides.get(file.slide_id), self.tile_size)
        if drawn.suffix.lower() in ANNOTATION_SUFFIXES:
            shares = outlines.shares_from_annotations(drawn, tiles, self.classes, self.outside)
        else:
            shares = outlines.shares_from_mask(drawn, tiles, self.mask_value)
        if not (shares >= HALF).any():
            warn(f"{drawn.name} marks no tile of {file.slide_id} as tumour.")
        return shares, slide.features, slide.space


def _labelled_tiles(
    drawn: Mapping[str, Path], files: Mapping[str, FeatureFile], labeller: _Labeller, seed: int
) -> tuple[pd.DataFrame, np.ndarray, FeatureSpace]:
    """Sample each class in each slide, so that neither a large slide nor a large tumour dominates."""
    rng = np.random.default_rng(seed)
    most = min(MOST_TILES_OF_A_CLASS_IN_A_SLIDE, -(-MOST_TILES // (2 * len(drawn))))
    tiles, matrices, spaces = [], [], []
    for slide_id in progress(drawn, what="Labelling tiles", unit="slide"):
        shares, features, space = labeller.read(files[slide_id], drawn[slide_id])
        spaces.append(space)
        if conflict := spaces[0].conflict(space):
            problem = f"its features are unlike those of {next(iter(drawn))}: {conflict}"
            raise InputError(files[slide_id].path, problem=problem, fix="Embed every slide alike.")
        sides = (np.flatnonzero(side) for side in (shares < HALF, shares >= HALF))
        rows = np.concatenate([rng.permutation(side)[:most] for side in sides])
        tiles.append(
            pd.DataFrame({"slide_id": slide_id, "share": shares[rows], "tumour": shares[rows] >= HALF})
        )
        matrices.append(features[rows].astype(np.float32))
    table = pd.concat(tiles, ignore_index=True)
    if table["tumour"].nunique() < 2:
        raise UsageError(
            f"{table['tumour'].sum():,} tiles are outlined as tumour and {(~table['tumour']).sum():,} as "
            "other tissue, but a filter needs both.\nCheck --mask-value, or --tumour-class "
            f"(by default {', '.join(outlines.TUMOUR_CLASSES)}) and --outside."
        )
    return table, np.concatenate(matrices), spaces[0]


def _fit(matrix: np.ndarray, shares: np.ndarray, space: FeatureSpace) -> TileFilter:
    """A mixed tile counts for each class by its share, so scattered tumour is not taught as stroma."""
    mean, spread = matrix.mean(axis=0), matrix.std(axis=0)
    scale = np.maximum(spread, 0.1 * spread.mean() + 1e-12)
    of_classes = np.stack([side / side.sum() / 2 for side in (1 - shares, shares)])
    classes, rows = np.nonzero(of_classes)
    model = LogisticRegression(alpha=PENALTY, max_iter=1000)
    model.fit((matrix[rows] - mean) / scale, classes, of_classes[classes, rows])
    weights = model.coef_[0] / scale
    bias = float(model.intercept_[0] - weights @ mean)
    return TileFilter(space=space, patients_seen=[], bias=bias, weights=weights.tolist())


def _held_out_scores(tiles: pd.DataFrame, matrix: np.ndarray, space: FeatureSpace) -> np.ndarray:
    """Score each patient's tiles by a filter fitted without them; NaN where none can be."""
    fold = pd.factorize(tiles["patient_id"])[0] % FOLDS
    shares, scores = tiles["share"].to_numpy(), np.full(len(tiles), np.nan)
    for left_out in (fold == number for number in np.unique(fold)):
        if tiles["tumour"][~left_out].nunique() == 2:
            scores[left_out] = _fit(matrix[~left_out], shares[~left_out], space).scores(matrix[left_out])
    return scores


def _metrics(tiles: pd.DataFrame) -> dict[str, float]:
    """There are no intervals: neighbouring tiles are not independent, so they would be too narrow."""
    scored = tiles.dropna()
    kept = scored["score"] >= THRESHOLD
    return {
        "auc": stats.auc(scored["tumour"], scored["score"])["value"],
        "tumour_kept": kept[scored["tumour"]].mean(),
        "tumour_free_dropped": 1 - kept[scored["share"] == 0].mean(),
    }


def _by_slide(tiles: pd.DataFrame) -> pd.DataFrame:
    rows = [
        {"slide_id": slide_id, "patient_id": patient_id}
        | {"tumour_tiles": own["tumour"].sum(), "other_tiles": (~own["tumour"]).sum()}
        | _metrics(own)
        for (slide_id, patient_id), own in tiles.groupby(["slide_id", "patient_id"])
    ]
    return pd.DataFrame(rows)


def summarise(result: FilterResult) -> str:
    """The answer in a sentence or two."""
    auc, kept, dropped = result.metrics.values()
    if np.isnan(auc):
        return "The filter is untested: that needs tumour and other tissue outlined in two patients."
    of_others = "" if np.isnan(dropped) else f" and drops {dropped:.0%} of those with no tumour"
    return (
        f"On patients left out, the tile AUC is {auc:.2f}. At a score of {THRESHOLD}, the filter keeps "
        f"{kept:.0%} of tumour tiles{of_others}."
    )


def _report(result: FilterResult) -> Report:
    report = Report("Tile filter", summarise(result))
    report.heading("Slides")
    report.table(result.slides)
    report.text(
        "Each slide is scored by a filter that was fitted without its patient. "
        "A tile counts as tumour when at least half of it is outlined."
    )
    report.heading("Use")
    report.text(f"The filter takes {result.filter.space.describe()}.")
    report.text(
        f"Training with this filter keeps the {result.slides['patient_id'].nunique():,} patients "
        "above out of its test folds."
    )
    return report
