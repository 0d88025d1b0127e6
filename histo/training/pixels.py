"""Open each case's slides as a bag of pixels, for an architecture that trains its own encoder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from histo.slides.finding import find_slides
from histo.tiles.pixels import PixelBag, SlideTiles, find_tiles
from histo.training.cohort import Intake, describe_fault
from histo.training.model import Pixels
from labels.core.files import Sources, as_list, digest


@dataclass
class PixelIntake(Intake):
    """Nothing is held in memory: a bag reads its tiles from the slides each time."""

    found: Mapping[str, SlideTiles] = field(default_factory=dict)

    def open(self, slide_ids: Sequence[str]) -> Any:
        slides = [self.found[slide_id] for slide_id in slide_ids if slide_id in self.found]
        self.tiles.update({slide.slide_id: len(slide.coords) for slide in slides})
        return PixelBag(slides) if slides else None

    def open_all(self, slides_of_cases: Sequence[Sequence[str]], budget: int, hold: bool = True) -> list[Any]:
        return [self.open(slide_ids) for slide_ids in slides_of_cases]

    def fingerprint(self, bag: Any) -> str:
        return digest([slide.fingerprint for slide in bag.slides])


def open_pixels(
    slides: Sources, wanted: set[str], pixels: Pixels, slide_mpp: float | None, cache: Path
) -> PixelIntake:
    """Find the tissue tiles of the `wanted` slides."""
    paths = {name: path for name, path in find_slides(as_list(slides)).items() if name in wanted}
    found, faults = find_tiles(paths, mpp=pixels.mpp, slide_mpp=slide_mpp, tissue=pixels.tissue, cache=cache)
    failures = {name: describe_fault(fault) for name, fault in faults.items()}
    return PixelIntake({}, failures=failures, pixels=pixels, found=found)
