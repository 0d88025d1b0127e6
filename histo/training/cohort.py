"""Open each case's slides as a bag. A slide that cannot be used is listed, and the rest go on."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch

from histo.features.bags import Bag, Memory, Part
from histo.features.dialects import REMAKE, FeatureFile, SlideFeatures, read_slide
from histo.features.digest import MOST_SAMPLED, sample_size_within
from histo.features.space import FeatureSpace
from histo.tiles.selection import NO_INVASIVE_TILE, Selection, open_selection
from histo.training.model import Pixels
from labels.core.errors import InputError, listing
from labels.core.progress import progress
from labels.core.samples import SampleSheet

UNREADABLE = "no_usable_slide"
#: Squares of larger values, summed over a slide, overflow float32.
LARGEST_VALUE = 1e15


@dataclass
class Intake:
    """Reads slides' features, holds them to one feature space, and keeps account of each slide."""

    files: Mapping[str, FeatureFile]
    #: The model's space; in training, what the files read so far have stated.
    space: FeatureSpace | None = None
    #: Whose features the others must match, for the message when they do not.
    reference: str = "the model's"
    sample_size: int = MOST_SAMPLED
    #: The cause for each slide that could not be used.
    failures: dict[str, str] = field(default_factory=dict)
    #: The tiles kept of each slide that was read.
    tiles: dict[str, int] = field(default_factory=dict)
    #: A hash of some tiles of each slide that was read.
    contents: dict[str, bytes] = field(default_factory=dict)
    #: Whether a file left its encoder or resolution unstated, so that they could not be checked.
    unstated: bool = False
    #: The `settings` attribute of the first file that `histo embed` wrote.
    embedding: str | None = None
    selection: Selection = field(default_factory=open_selection)
    #: Set when the bags hold pixels.
    pixels: Pixels | None = None

    def open(self, slide_ids: Sequence[str]) -> Bag | None:
        """Give the slides' tiles as one bag, or None if there is no tile to use."""
        parts, slides = [], []
        for slide_id in slide_ids:
            if slide_id in self.failures:
                continue
            try:
                slide, rows = self._read(self.files[slide_id])
            except InputError as error:
                self.failures[slide_id] = describe_fault(error)
                continue
            self._admit(self.files[slide_id], slide)
            self.tiles[slide_id] = len(features := slide.take(rows).features)
            if len(features):
                self.contents[slide_id] = hashlib.sha256(
                    features[:: len(features) // 8 + 1].tobytes()
                ).digest()
                parts.append(Part(self.files[slide_id], rows))
                slides.append(features)
        return Bag(parts, slides, self.sample_size) if parts else None

    def why_no_call(self, slide_ids: Sequence[str]) -> str:
        """Say why slides that `open` has seen gave no bag; empty if they gave one."""
        if any(self.tiles.get(slide_id) for slide_id in slide_ids):
            return ""
        return UNREADABLE if any(slide_id in self.failures for slide_id in slide_ids) else NO_INVASIVE_TILE

    def open_all(
        self, slides_of_cases: Sequence[Sequence[str]], budget: int, hold: bool = True
    ) -> list[Bag | None]:
        """Open every case for training, within `budget` bytes. Whole bags stay in memory only if `hold`."""
        bags: list[Bag | None] = []
        memory = None
        for slide_ids in progress(slides_of_cases, what="Reading features", unit="bag"):
            if (bag := self.open(slide_ids)) is not None:
                memory = memory or self._plan(len(slides_of_cases), budget)
                bag.sample_size = self.sample_size
                bag.settle(memory if hold else Memory(0))
            bags.append(bag)
        return bags

    def _plan(self, bags: int, budget: int) -> Memory:
        """The samples, and a fold's copy of them, come first; whole bags get what is left."""
        width = self.space.width if self.space else 1
        self.sample_size = sample_size_within(budget, bags, width)
        return Memory(budget - 2 * bags * self.sample_size * width * torch.float32.itemsize)

    def table(self, cases: pd.DataFrame) -> pd.DataFrame:
        """A row for each slide of `cases`; it also serves as a sample sheet."""
        rows = cases[["slides", "patient_id", "sample_id", "site"]].explode("slides", ignore_index=True)
        rows = rows.rename(columns={"slides": "slide_id"})
        return rows.assign(
            tiles=rows["slide_id"].map(self.tiles).astype("Int64"),
            problem=[self.failures.get(slide_id, "") for slide_id in rows["slide_id"]],
        )

    def patients_seen(self, cases: pd.DataFrame, sheet: SampleSheet) -> set[str]:
        """The patients of `cases` whom the tile filter, or the encoder, learnt from."""
        seen = self.selection.patients_seen(sheet)
        return {case.patient_id for case in cases.itertuples() if seen & {case.patient_id, *case.slides}}

    def fingerprint(self, bag: Bag) -> str:
        """A hash of what was read, which spares a second pass over terabytes of files."""
        content = hashlib.sha256(bag.digest.moments.numpy().tobytes())
        content.update(bag.digest.sample[:, 0].numpy().tobytes())
        return content.hexdigest()[:32]

    def warnings(self) -> list[str]:
        causes = [f"{slide_id}: {cause}" for slide_id, cause in self.failures.items()]
        emptied = [slide_id for slide_id, tiles in self.tiles.items() if not tiles]
        return [
            *([f"Slides that could not be used: {len(causes):,}. {listing(causes, 3)}"] if causes else []),
            *([f"Slides with no invasive tile: {len(emptied):,} ({listing(emptied)})."] if emptied else []),
        ]

    def _read(self, file: FeatureFile) -> tuple[SlideFeatures, np.ndarray | None]:
        slide = read_slide(file)
        _check_finite(file, slide.features)
        return slide, self.selection.rows(file, slide)

    def _admit(self, file: FeatureFile, slide: SlideFeatures) -> None:
        """Stop at features that were made differently: every result from them would be wrong."""
        if self.space is None:
            self.space, self.reference = slide.space, f"those of {file.slide_id}"
        if conflict := self.space.conflict(slide.space):
            raise InputError(
                file.path,
                problem=f"the features of {file.slide_id} are unlike {self.reference}: {conflict}",
                fix="Embed every slide with the same encoder and settings.",
            )
        self.unstated |= slide.space.encoder is None or slide.space.mpp is None
        self.space = self.space.completed_by(slide.space)
        self.embedding = self.embedding or slide.attrs.get("settings")


def describe_fault(fault: Any) -> str:
    """Give the `problem` and `fix` of an error, or of a row of the embedding's table, as one line."""
    return f"{fault.problem.rstrip('.')}. {fault.fix}"


def _check_finite(file: FeatureFile, features: np.ndarray) -> None:
    low, high = map(float, torch.from_numpy(features).aminmax())
    if not -LARGEST_VALUE < low <= high < LARGEST_VALUE:
        problem = f"the features of {file.slide_id} hold NaN, infinite or absurdly large values"
        raise InputError(file.path, problem=problem, fix=REMAKE)
