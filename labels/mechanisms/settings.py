"""Thresholds of ``labels screen``: a biomarker file's optional ``[screen]`` table."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Fraction = Annotated[float, Field(ge=0, le=1)]
Percent = Annotated[float, Field(ge=0, le=100)]
Count = Annotated[int, Field(ge=0)]


class ScreenSettings(BaseModel):
    """Where Pareja et al. (2024) state a threshold, it is the default."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    # Deletions and rearrangements
    max_deletion_bp: Count = 10_000_000
    min_deletion_cell_fraction: Fraction = 0.6
    breakpoint_window_bp: Count = 500
    min_callers: int = Field(default=1, ge=1)
    sv_complete: bool = False

    # Splice and non-coding variants
    junction_distance_bp: Count = 50
    min_depth_panel: Count = 200
    min_depth_exome: Count = 20
    min_depth_genome: Count = 15
    min_allele_fraction: Fraction = 0.1
    max_population_frequency: Fraction = 0.001
    min_splice_score: Fraction = 0.2

    # Aligned reads
    min_base_quality: Count = 20
    min_mapping_quality: Count = 20
    min_variant_reads: int = Field(default=4, ge=1)
    max_normal_allele_fraction: Fraction = 0.03
    min_covered_fraction: Fraction = 0.9

    # Promoter methylation
    min_methylation_percent: Percent = 1.0
    min_control_percent: Percent = 50.0
    min_accepted_droplets: Count = 10_000
    min_informative_droplets: Count = 100
    min_methylated_droplets: Count = 3
    methylated_channel: Literal[1, 2] = 1
    min_beta: Fraction = 0.3
    probe_distance_bp: Count = 200
    probes: dict[str, list[str]] = {}

    # Expression or protein
    low_expression_quantile: Fraction = 0.2
    min_expression_samples: Count = 10

    def min_depth(self, assay: str) -> int:
        """The depth that a splice or non-coding variant needs in this kind of assay."""
        return int(getattr(self, f"min_depth_{assay}"))
