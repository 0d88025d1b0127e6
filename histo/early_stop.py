"""`histo predict --early-stop`: embed only as many of a tumour's tiles as settle its call."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from histo.embedding.pipeline import ahead
from histo.embedding.settings import EmbedSettings
from histo.encoders.encoder import load_encoder
from histo.encoders.source import find_encoder
from histo.features.dialects import SlideFeatures
from histo.features.space import FeatureSpace
from histo.sampling import sample_until_settled
from histo.slides.finding import find_slides
from histo.slides.grid import plan_tiles, require_tissue
from histo.slides.reader import Slide
from histo.slides.stains import normalise_stain
from histo.slides.tissue import TissueRule, passes_at_full_size
from histo.tiles.bags import embed_rows
from histo.tiles.pixels import TILE_PX, TILES_PER_THREAD, PixelBag, SlideTiles
from histo.tiles.selection import INVASIVE, Selection
from histo.training.cohort import Intake, describe_fault
from histo.training.model import Model, Pixels
from labels.core.errors import InputError, UsageError
from labels.core.files import Sources, as_list, atomic_path, digest, fingerprint
from labels.core.outputs import OutputFolder

TILES_PER_READ = 2 * TILES_PER_THREAD


class _Frozen:
    """A model on frozen features: one encoder for all its folds, then any tumour filter."""

    def __init__(self, model: Model, options: Mapping[str, Any]) -> None:
        self.model, source = model, find_encoder(options["encoder"], options["weights"])
        names = ("mpp", "tile_px", "tissue", "normalise", "precision")
        settings = self.settings = EmbedSettings(source, **{name: options[name] for name in names})
        self.mpp, self.tile_px, self.tissue = settings.mpp, settings.tile_px, settings.tissue
        trained_on = self.space = model.info.space or FeatureSpace(0)
        if conflict := trained_on.conflict(replace(trained_on, encoder=source.identity)):
            raise UsageError(f"The slides would be embedded with {conflict}.\nGive the model's own encoder.")
        self.encoder = load_encoder(
            source, precision=settings.precision, device=options["device"], tile_px=settings.tile_px
        )
        self.selection = Selection(model.info.selection)
        self.patients_seen = source.extractor.patients_seen if source.extractor else []

    def encode(self, tiles: np.ndarray, fold: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Give the positions of the tiles that the model would use, and their features."""
        features, scores = self.encoder.embed_and_score(normalise_stain(tiles, self.settings.normalise))
        if not np.isfinite(features).all():
            raise UsageError("The encoder gave values that are not numbers.\nCheck its weights.")
        stored = dict(zip(self.settings.source.classes, scores.T, strict=True)).get(INVASIVE)
        kept = self.selection.choose("the slide", SlideFeatures(features, self.space), stored)
        kept = np.arange(len(tiles)) if kept is None else kept
        return kept, features[kept]

    def probability(self, features: np.ndarray, fold: int | None) -> float:
        return self.model.probability(self.model.bag_of(features), fold)


class _FineTuned:
    """A model trained on pixels: each fold has a network of its own, and a tile has features from each."""

    tile_px = TILE_PX
    patients_seen: Sequence[str] = ()

    def __init__(self, model: Model, pixels: Pixels) -> None:
        self.model, self.mpp = model, pixels.mpp
        self.tissue: TissueRule = pixels.tissue
        self.on_features = [scorer.on_features() for scorer in model.scorers]

    def encode(self, tiles: np.ndarray, fold: int | None) -> tuple[np.ndarray, np.ndarray]:
        rows, folds = np.arange(len(tiles)), self.model.folds_for(fold)
        return rows, np.stack([embed_rows(self.model.scorers[n].tiles, [tiles], [rows])[0] for n in folds], 1)

    def probability(self, features: np.ndarray, fold: int | None) -> float:
        each = [
            self.model.info.folds[n].calibration.probabilities(self.on_features[n].score([features[:, at]]))
            for at, n in enumerate(self.model.folds_for(fold))
        ]
        return float(np.mean(each))


class _Sample:
    """The tiles of one tumour, numbered through its slides, which are embedded when first asked for."""

    def __init__(self, slides: Sequence[SlideTiles], network: _Frozen | _FineTuned, fold: int | None) -> None:
        self.slides, self.network, self.fold = slides, network, fold
        self.starts = np.cumsum([0, *(len(slide.coords) for slide in slides)])
        self.read = np.zeros(self.starts[-1], bool)
        #: Of the tiles that were read, in focus, and kept by any tumour filter.
        self.features: dict[int, np.ndarray] = {}

    def usable(self, numbers: np.ndarray) -> np.ndarray:
        """Give those of the tiles that count, embedding any that are new."""
        fresh = self.by_slide(numbers[~self.read[numbers]])
        runs = [
            (index, rows[start : start + TILES_PER_READ])
            for index, rows in enumerate(fresh)
            for start in range(0, len(rows), TILES_PER_READ)
        ]
        with closing(ahead(self._read, runs, threads=1)) as batches:
            for sharp, tiles in batches:
                if len(sharp):
                    kept, features = self.network.encode(tiles, self.fold)
                    self.features.update(zip(sharp[kept].tolist(), features, strict=True))
        self.read[numbers] = True
        return np.array([number for number in numbers.tolist() if number in self.features], int)

    def matrix(self, usable: np.ndarray) -> np.ndarray:
        return np.array([self.features[number] for number in usable.tolist()])

    def probability(self, numbers: np.ndarray) -> float:
        usable = self.usable(numbers)
        return self.network.probability(self.matrix(usable), self.fold) if len(usable) else np.nan

    def by_slide(self, numbers: np.ndarray) -> list[np.ndarray]:
        """Turn ascending tile numbers into each slide's own rows."""
        parts = np.split(numbers, np.searchsorted(numbers, self.starts[1:-1]))
        return [part - start for part, start in zip(parts, self.starts, strict=False)]

    def save(self, path: Path) -> None:
        numbers = np.array(list(self.features), int)
        with atomic_path(path) as partial, partial.open("wb") as file:
            np.savez(file, read=self.read, numbers=numbers, features=self.matrix(numbers))

    def load(self, path: Path) -> None:
        with np.load(path) as stored:
            self.read = stored["read"]
            self.features = dict(zip(stored["numbers"].tolist(), stored["features"], strict=True))

    def _read(self, run: tuple[int, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        index, rows = run
        tiles = self.slides[index].read(rows, self.network.tile_px)
        sharp = passes_at_full_size(tiles, self.network.tissue)
        return self.starts[index] + rows[sharp], tiles[sharp]


@dataclass(kw_only=True)
class SampledIntake(Intake):
    """Opens a tumour as the bag of the tiles that settled its call."""

    network: _Frozen | _FineTuned
    paths: Mapping[str, Path]
    slide_mpp: float | None
    #: The fold that scores each slide's tumour, and the threshold of its call.
    judged_by: Mapping[str, tuple[int | None, float]]
    cache: Path
    #: Each slide's tiles that were read, and all that its low-power view offered.
    counts: dict[str, tuple[int, int]] = field(default_factory=dict)

    def open(self, slide_ids: Sequence[str]) -> Any:
        self.selection.seen_by_encoder[None] = list(self.network.patients_seen)
        slides = [slide for slide in map(self._find_tiles, slide_ids) if slide]
        while slides:
            try:
                return self._settle(slides)
            except InputError as error:
                damaged = next(slide for slide in slides if str(slide.path) == error.source)
                self.failures[damaged.slide_id] = describe_fault(error)
                slides = [slide for slide in slides if slide is not damaged]
        return None

    def table(self, cases: pd.DataFrame) -> pd.DataFrame:
        counts = pd.DataFrame.from_dict(self.counts, "index", "Int64", ["tiles_sampled", "tiles_total"])
        return super().table(cases).join(counts, on="slide_id")

    def _find_tiles(self, slide_id: str) -> SlideTiles | None:
        path, network = self.paths[slide_id], self.network
        try:
            with Slide(path, self.slide_mpp) as slide:
                grid = plan_tiles(slide, network.mpp, network.tile_px, network.tissue)
                require_tissue(slide, grid, network.tissue)
        except InputError as error:
            self.failures[slide_id] = describe_fault(error)
            return None
        return SlideTiles(
            slide_id, path, grid.coords, grid.size_level0, digest([fingerprint(path), slide.mpp])
        )

    def _settle(self, slides: Sequence[SlideTiles]) -> Any:
        fold, threshold = self.judged_by[slides[0].slide_id]
        sample = _Sample(slides, self.network, fold)
        stored = self.cache / f"{digest([fold, *(slide.fingerprint for slide in slides)])}.npz"
        if stored.exists():
            sample.load(stored)
        by_top_tiles = self.network.model.info.architecture == "topk-rnn"
        numbers = sample_until_settled(
            len(sample.read), sample.probability, threshold, by_top_tiles=by_top_tiles
        )
        usable = sample.usable(numbers)
        sample.save(stored)
        used = []
        for slide, read, rows in zip(slides, sample.by_slide(numbers), sample.by_slide(usable), strict=True):
            self.counts[slide.slide_id] = len(read), len(slide.coords)
            # With the slide's other tiles unread, none kept does not show that it has none.
            if len(rows) or len(read) == len(slide.coords):
                self.tiles[slide.slide_id] = len(rows)
            if not len(usable) and self.selection.rule.source == "none":
                self.failures[slide.slide_id] = "none of its tiles is tissue in focus. Check the scan."
            used.append(replace(slide, coords=slide.coords[rows]))
        if not len(usable):
            return None
        is_frozen = isinstance(self.network, _Frozen)
        return self.network.model.bag_of(sample.matrix(usable)) if is_frozen else PixelBag(used)


def open_sampled(
    model: Model,
    slides: Sources,
    cases: pd.DataFrame,
    folder: OutputFolder,
    how: Pixels | dict[str, Any],
    slide_mpp: float | None,
    threshold: float | None,
) -> Intake:
    """Stand in for `open_source`. An interrupted run keeps what it embedded."""
    judged_by: dict[str, tuple[int | None, float]] = {}
    for case in cases.itertuples():
        fold = model.fold_of(case.patient_id, case.slides)
        cut = model.threshold_for(fold) if threshold is None else threshold
        if cut is None or model.info.threshold is None:
            raise UsageError(
                "--early-stop waits for a call to settle, and this model makes none.\nLeave it out."
            )
        judged_by |= dict.fromkeys(case.slides, (fold, cut))
    return SampledIntake(
        {},
        network=_FineTuned(model, how) if isinstance(how, Pixels) else _Frozen(model, how),
        paths=find_slides(as_list(slides)),
        slide_mpp=slide_mpp,
        judged_by=judged_by,
        cache=folder.checkpoints(digest([model.info.model_dump(), how])),
    )
