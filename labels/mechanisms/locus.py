"""One gene across a cohort: what each tumour's assays can show there."""

from collections.abc import Iterable, Sequence
from math import nan

import numpy as np

from labels.cohort import Cohort
from labels.copy_number import MIN_PURITY, STATE_COLUMNS, CopyState, copy_number_doubt, state_on_chromosome
from labels.genes import Gene
from labels.rules.base import GeneSettings


class Locus:
    """``segments`` holds, by tumour, the ``STATE_COLUMNS`` of its segments on the gene's chromosome."""

    def __init__(self, gene: Gene, cohort: Cohort, biomarker: GeneSettings) -> None:
        self.gene, self.cohort, self.biomarker = gene, cohort, biomarker
        self.settings, self.assay = biomarker.screen, cohort.assay
        self._tumours = {row["sample_id"]: row for row in cohort.samples.to_dict("records")}
        rows = cohort.segments[cohort.segments["chrom"] == gene.chrom].sort_values("start", kind="stable")
        numbers = rows[STATE_COLUMNS].to_numpy(float)
        self.segments: dict[str, np.ndarray] = {
            str(sample): numbers[own] for sample, own in rows.groupby("sample_id").indices.items()
        }

    def on_panel(self, sample: str) -> bool:
        """False only when a BED file or a gene list shows that the gene was not captured."""
        return not self.cohort.coverage.gap(sample, self.gene.symbol).certain

    @property
    def introns_covered(self) -> bool:
        gene, panel = self.gene, self.cohort.panel
        if panel:
            return panel.covers(gene.chrom, gene.start, gene.end) >= self.settings.min_covered_fraction
        return self.assay == "genome"

    def purity(self, sample: str) -> float:
        purity = float(self._tumours[sample]["purity"])
        return purity if purity > 0 else nan

    def has_noncoding_calls(self, sample: str) -> bool:
        return bool(self._tumours[sample]["noncoding_calls"])

    def unsequenced(self, sample: str) -> str:
        """Why the tumour's small variants at the gene are not known; empty if they are."""
        if not self._tumours[sample]["sequenced"]:
            return "not in the mutation files"
        return self.cohort.coverage.gap(sample, self.gene.symbol).why

    def no_segments(self, sample: str) -> str:
        return (
            f"no segments on chromosome {self.gene.chrom}"
            if self._tumours[sample]["has_segments"]
            else "no segments"
        )

    def doubt(self, sample: str) -> str:
        """Why the tumour's copy number could hide a loss; empty if nothing suggests that."""
        tumour = self._tumours[sample]
        lowest = getattr(self.biomarker, "min_purity_monoallelic", MIN_PURITY)
        return copy_number_doubt(tumour["purity"], tumour["purity_failed"], tumour["flat"], lowest)

    def state(self, sample: str, pos: int) -> CopyState:
        if sample not in self.segments:
            return CopyState(detail=self.no_segments(sample))
        return state_on_chromosome(self.segments[sample], pos, self.biomarker.max_segment_gap_bp)

    def state_across(self, sample: str, positions: Sequence[int]) -> CopyState:
        """The state at whichever position speaks least for LOH."""
        states = [self.state(sample, pos) for pos in positions]
        return min(states, key=lambda state: (False, None, True).index(state.loh))

    def state_of_gene(self, sample: str) -> CopyState:
        """LOH only if it holds at both ends of the coding sequence."""
        return self.state_across(sample, [self.gene.cds_start, self.gene.cds_end])


def merge_windows(windows: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """The same bases as windows that ascend and do not overlap."""
    merged: list[tuple[int, int]] = []
    for start, end in sorted(windows):
        if merged and start <= merged[-1][1] + 1:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((max(1, start), end))
    return merged
