"""Everything that a user can give to ``labels build``, as one record that reaches the rule."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from labels.core.errors import UsageError
from labels.core.files import PathLike, Sources, as_list
from labels.genome import Assay, Build, parse_build
from labels.readers.columns import ColumnNames

_FILES = (
    *("mutations", "germline", "segments", "purity", "spectra", "evidence", "sv"),
    *("samples", "reference", "panel", "gtf", "pathogenic"),
)


@dataclass(frozen=True)
class Inputs:
    """Files are paths, folders, DataFrames or lists of them. Each field is the option of its name."""

    mutations: Sources = None
    germline: Sources = None
    segments: Sources = None
    purity: Sources = None
    spectra: Sources = None
    evidence: Sources = None
    sv: Sources = None
    samples: Sources = None
    reference: PathLike | None = None
    panel: Sources = None
    gtf: PathLike | None = None
    pathogenic: Sources = None
    genome: Build | None = None
    assay: Assay | None = None
    tissue: str | None = None
    tumour_sample: Sequence[str] | None = None
    mutation_column: ColumnNames = None
    segment_column: ColumnNames = None
    purity_column: ColumnNames = None

    def __post_init__(self) -> None:
        if self.genome and parse_build(self.genome) != self.genome:
            raise UsageError(f"The genome build must be GRCh37 or GRCh38, not {self.genome}.")
        if self.assay not in (None, "exome", "genome", "panel"):
            raise UsageError(f"The assay must be exome, genome or panel, not {self.assay}.")

    def files(self) -> dict[str, Any]:
        """The files by option, for ``OutputFolder``."""
        return {name: getattr(self, name) for name in _FILES}

    def unused(self, *names: str) -> list[str]:
        """A note for each of these inputs that was given to a rule that does not read it."""
        return [f"This biomarker does not use --{name}." for name in names if as_list(getattr(self, name))]

    def options(self) -> dict[str, Any]:
        """The other options that were given."""
        names = (field.name for field in fields(self) if field.name not in _FILES)
        return {name: getattr(self, name) for name in names if getattr(self, name)}
