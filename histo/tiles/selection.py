"""Which of a slide's tiles are invasive tumour, and which patients were seen in learning that."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from histo.features.dialects import REMAKE, UNREADABLE, FeatureFile, SlideFeatures
from histo.tiles.external import ExternalScores
from histo.tiles.filter_file import TileFilter, load_filter
from labels.core.errors import InputError, UsageError
from labels.core.files import PathLike, Sources, as_list
from labels.core.samples import SampleSheet

THRESHOLD = 0.1
INVASIVE = "invasive"
NO_INVASIVE_TILE = "no_invasive_tile"
_SOURCES = {
    "extractor": "the trained extractor",
    "filter": "the fitted tile filter",
    "scores": "another tool",
}


class SelectionRule(BaseModel):
    """What a model stores, so that it chooses new slides' tiles as it chose those it trained on."""

    source: Literal["none", "extractor", "filter", "scores"] = "none"
    threshold: float = Field(default=THRESHOLD, ge=0, le=1)
    filter: TileFilter | None = None

    def describe(self) -> str:
        """A sentence for reports."""
        if self.source == "none":
            return "No tumour filter was applied: every tissue tile was used."
        whose = _SOURCES[self.source]
        used = f"Only tiles with an invasive score of at least {self.threshold:g} from {whose} were used."
        unknown = " Which patients that tool learnt from is not known, so it is not checked."
        return used + unknown * (self.source == "scores")


@dataclass
class Selection:
    """Applies a rule to slides, and notes whom their extractor and the filter learnt from."""

    rule: SelectionRule
    external: ExternalScores | None = None
    seen_by_encoder: dict[str | None, list[str]] = field(default_factory=dict)

    def rows(self, file: FeatureFile, slide: SlideFeatures) -> np.ndarray | None:
        """Give the rows of a slide to keep, which may be none; None stands for all of them."""
        stored = self._read_extractor_output(file, slide) if "format_version" in slide.attrs else None
        return self.choose(file.slide_id, slide, stored)

    def choose(self, slide_id: str, slide: SlideFeatures, stored: np.ndarray | None) -> np.ndarray | None:
        """As `rows`, given the invasive scores that an extractor made with the features, if any."""
        scores = self._scores(slide_id, slide, stored) if self.rule.threshold else None
        # Scores are held in single precision, where 0.7 is a little less than 0.7.
        return None if scores is None else np.flatnonzero(scores >= np.float32(self.rule.threshold))

    def patients_seen(self, sheet: SampleSheet) -> set[str]:
        """The patients who taught the filter, or the extractor of any slide given to `rows` so far."""
        by_filter = self.rule.filter.patients_seen if self.rule.filter else []
        return patients_of([*by_filter, *(n for seen in self.seen_by_encoder.values() for n in seen)], sheet)

    def _read_extractor_output(self, file: FeatureFile, slide: SlideFeatures) -> np.ndarray | None:
        import h5py

        try:
            with h5py.File(file.path, "r", locking=False) as stored:
                if "patients_seen" in stored and slide.space.encoder not in self.seen_by_encoder:
                    self.seen_by_encoder[slide.space.encoder] = list(stored["patients_seen"].asstr()[:])
                classes = list(stored["tile_scores"].attrs["classes"]) if "tile_scores" in stored else []
                return stored["tile_scores"][:][:, classes.index(INVASIVE)] if INVASIVE in classes else None
        except UNREADABLE as error:
            raise InputError(
                file.path, problem=f"its tile scores are damaged ({error})", fix=REMAKE
            ) from error

    def _scores(self, slide_id: str, slide: SlideFeatures, stored: np.ndarray | None) -> np.ndarray | None:
        if self.external is not None:
            coords = slide.coords if slide.unit == "px" else None
            return self.external.of(slide_id, len(slide.features), coords, slide.tile_size)
        if self.rule.filter is not None:
            if conflict := self.rule.filter.space.conflict(slide.space):
                raise UsageError(
                    f"The tile filter does not suit {slide_id}, which has {conflict}.\n"
                    "Fit it again with `histo train-filter`, on features made like these."
                )
            return self.rule.filter.scores(slide.features)
        if stored is not None:
            self.rule.source = "extractor"
        elif self.rule.source == "extractor":
            raise UsageError(
                f"The model keeps tiles by its extractor's invasive score, which {slide_id} lacks.\n"
                "Embed the slides with the same extractor."
            )
        return stored


def open_selection(
    tile_filter: PathLike | None = None, tile_scores: Sources = None, threshold: float = THRESHOLD
) -> Selection:
    """Make the selection for training. Given neither option, it uses scores stored with the features."""
    if not 0 <= threshold <= 1:
        raise UsageError(f"--tile-threshold is {threshold}, but must be from 0 (keep every tile) to 1.")
    if tile_filter is not None and as_list(tile_scores):
        raise UsageError("Give --tile-filter or --tile-scores, not both.")
    if threshold and tile_filter is not None:
        return Selection(SelectionRule(source="filter", threshold=threshold, filter=load_filter(tile_filter)))
    if threshold and as_list(tile_scores):
        return Selection(SelectionRule(source="scores", threshold=threshold), ExternalScores(tile_scores))
    return Selection(SelectionRule(threshold=threshold))


def restore_selection(rule: SelectionRule, tile_scores: Sources = None) -> Selection:
    """Make the selection for new slides from a model's rule."""
    if rule.source == "scores" and not as_list(tile_scores):
        raise UsageError(
            "The model was trained on tiles chosen by another tool's scores.\n"
            "Give that tool's scores of these slides with --tile-scores."
        )
    if rule.source != "scores" and as_list(tile_scores):
        raise UsageError(f"The model was not trained with --tile-scores, so leave it out.\n{rule.describe()}")
    return Selection(rule.model_copy(), ExternalScores(tile_scores) if rule.source == "scores" else None)


def patients_of(names: Iterable[str], sheet: SampleSheet) -> set[str]:
    """The patients behind ids of slides or patients. A slide that no sheet lists stands for itself."""
    return {sheet.identity(name).patient_id for name in names}


def ids_to_record(slide_ids: Iterable[str], sheet: SampleSheet) -> list[str]:
    """Slides and their patients: a later run may know the one and not the other."""
    slides = set(slide_ids)
    return sorted(slides | patients_of(slides, sheet))
