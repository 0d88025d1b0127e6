"""Who is in the simulated cohort: how each tumour looks, and what happened to its CDH1."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from integrate.simulation.tissue import Pattern


@dataclass(frozen=True)
class Story:
    """One kind of tumour. `lesion` names what hit CDH1, and `loh` whether 16q lost an allele."""

    count: int
    pattern: Pattern
    label: Literal["positive", "negative", "indeterminate"]
    lesion: str | None = None
    loh: Literal["yes", "no", "unknown"] = "yes"
    sequenced: bool = True
    low_purity: bool = False


MECHANISMS = (
    "homozygous_deletion",
    "intragenic_deletion",
    "rearrangement",
    "splice",
    "noncoding",
    "promoter_methylation",
    "germline",
    "low_expression",
)
UNEXPLAINED = "unexplained"

# Planted tumours train as negatives, so lobular positives must far outnumber them.
STORIES = (
    Story(24, "single_file", "positive", "nonsense"),
    Story(2, "single_file", "positive", "two_nonsense", loh="no"),
    *(Story(1, "single_file", "negative", lesion) for lesion in (*MECHANISMS, UNEXPLAINED)),
    Story(1, "nested", "positive", "subclonal_nonsense"),
    Story(12, "nested", "negative"),
    Story(12, "nested", "negative", loh="no"),
    Story(1, "nested", "negative", "nonsense", loh="no"),
    Story(1, "single_file", "indeterminate", "nonsense", loh="unknown"),
    Story(1, "single_file", "indeterminate", "nonsense", loh="no", low_purity=True),
    Story(1, "nested", "indeterminate", sequenced=False),
)

# Each site's laboratory stains a little differently: haematoxylin, eosin.
SITE_STAINS = {"North": (1.0, 1.0), "East": (1.07, 0.9), "West": (0.93, 1.08)}


@dataclass(frozen=True)
class Case:
    """One simulated patient, with one tumour and one slide."""

    patient_id: str
    site: str
    purity: float
    story: Story
    followed_up: bool  # has structural variant calls and ddPCR beside the exome

    @property
    def sample_id(self) -> str:
        return f"{self.patient_id}-T"

    @property
    def slide_id(self) -> str:
        return f"{self.patient_id}-HE"

    @property
    def planted(self) -> bool:
        """Whether it looks lobular and yet has no bi-allelic mutation."""
        return self.story.pattern == "single_file" and self.story.label == "negative"


def draw_cases(rng: np.random.Generator) -> list[Case]:
    """Deal the stories out to the sites in turn, and number the patients at random."""
    stories = [story for story in STORIES for _ in range(story.count)]
    sites = list(SITE_STAINS)
    numbers = rng.permutation(len(stories)) + 1
    cases = [
        Case(
            patient_id=f"SIM-{number:03d}",
            site=sites[turn % len(sites)],
            purity=0.2 if story.low_purity else round(rng.uniform(0.5, 0.85), 2),
            story=story,
            followed_up=_is_followed_up(story, turn),
        )
        for turn, (story, number) in enumerate(zip(stories, numbers, strict=True))
    ]
    return sorted(cases, key=lambda case: case.patient_id)


def _is_followed_up(story: Story, turn: int) -> bool:
    """Most negatives get the further assays; the unexplained tumour is left awaiting them."""
    if story.lesion in MECHANISMS:
        return True
    return story.label == "negative" and story.lesion != UNEXPLAINED and turn % 5 != 0
