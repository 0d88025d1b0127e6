"""What a rule kind is made of.

A kind is a module of this package, found by its name, that defines:

    class Settings(RuleSettings): ...                       # or GeneSettings: the biomarker file's keys
    def call(settings: Settings, inputs: Inputs) -> Result: ...
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import pandas as pd
from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from labels.consequences import LOSS_OF_FUNCTION, PROTEIN_CHANGING
from labels.core import config
from labels.core.samples import Join
from labels.genes import Gene, Strand
from labels.genome import Build, canonical_chrom
from labels.mechanisms.settings import Fraction, ScreenSettings
from labels.readers.gtf import model_fault

if TYPE_CHECKING:
    from labels.core.report import Report

POSITIVE, NEGATIVE, INDETERMINATE = LABELS = ("positive", "negative", "indeterminate")


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    path = (info.context or {}).get("folder", Path()) / path.expanduser()
    if not path.exists():
        raise ValueError(f"there is no file {path}")
    return path


def _protein_changing(name: str) -> str:
    if name not in PROTEIN_CHANGING:
        raise ValueError(f"{name} is not one of {', '.join(PROTEIN_CHANGING)}")
    return name


NearbyFile = Annotated[Path, AfterValidator(_beside_the_file)]
"""A path in a biomarker file, which is relative to that file."""
Position = Annotated[int, Field(gt=0, lt=2**31)]


class RuleSettings(config.Settings):
    """The keys of every biomarker file."""

    name: str = Field(min_length=1, pattern=r"^[^\t\r\n]+$")
    kind: str
    description: str = ""

    def files(self) -> dict[str, Path]:
        """The files that the settings name, by key."""
        return {key: value for key, value in self if isinstance(value, Path)}


class GeneModel(config.Settings):
    """A transcript written out in a biomarker file."""

    gene: str
    genome: Build
    chrom: str = Field(coerce_numbers_to_str=True)
    strand: Strand
    exons: list[tuple[Position, Position]] = Field(min_length=1)
    cds: tuple[Position, Position]
    transcript: str = ""

    def as_gene(self) -> Gene:
        chrom, exons = canonical_chrom(self.chrom), tuple(sorted(self.exons))
        return Gene(self.gene, self.genome, chrom, self.strand, exons, *self.cds, self.transcript)

    @model_validator(mode="after")
    def _possible(self) -> "GeneModel":
        if fault := model_fault(self.as_gene()):
            raise ValueError(fault)
        return self


class GeneSettings(RuleSettings):
    """The keys of a biomarker that is about genes."""

    genes: list[Annotated[str, Field(pattern=r"^\S+$")]] = Field(min_length=1)
    gtf: NearbyFile | None = None
    transcripts: dict[str, str] = Field(default_factory=dict)
    models: list[GeneModel] = Field(default_factory=list)
    pathogenic: NearbyFile | None = None
    loss_of_function: list[Annotated[str, AfterValidator(_protein_changing)]] = Field(
        default_factory=lambda: list(LOSS_OF_FUNCTION)
    )
    same_event_bp: int = Field(default=5, ge=0)
    max_segment_gap_bp: int = Field(default=10_000_000, ge=0)
    min_panel_coverage: Fraction = 0.9
    screen: ScreenSettings = Field(default_factory=ScreenSettings)

    @model_validator(mode="after")
    def _about_its_genes(self) -> "GeneSettings":
        if strays := {*self.transcripts, *(model.gene for model in self.models)} - {*self.genes}:
            raise ValueError(f"{min(strays)} has a model or transcript but is not among the genes")
        return self


@dataclass(frozen=True)
class Result:
    """A rule's answer.

    ``labels`` has a row a tumour: patient_id, sample_id, label, reason, score, and any further columns.
    ``hits`` lists what the labels rest on; the report shows its ``shown_hit_columns``, or all.
    ``joins`` is by kind of input, such as ``Segments``.
    ``facts`` (such as the genome build) and ``notes`` are printed and recorded; ``warnings`` stand out.
    ``reasons`` says in words what each reason means, and ``sections`` adds to the report.
    """

    labels: pd.DataFrame
    hits: pd.DataFrame | None = None
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    joins: Mapping[str, Join] = field(default_factory=dict)
    facts: Mapping[str, object] = field(default_factory=dict)
    reasons: Mapping[str, str] = field(default_factory=dict)
    shown_hit_columns: Sequence[str] = ()
    sections: Callable[["Report"], None] | None = None
