"""A small variant with all that is known of it, from its caller, databases and reads."""

import re
from dataclasses import dataclass, field, replace
from math import isnan, nan, sqrt

from labels.alleles import Allele
from labels.clonality import Clonality, estimate_clonality
from labels.copy_number import CopyState
from labels.mechanisms.findings import Finding, Standing
from labels.mechanisms.locus import Locus
from labels.mechanisms.settings import ScreenSettings

_ALLELE_LOST = {
    "wild_type": "LOH removed the wild-type allele",
    "mutant": "LOH removed the mutant allele",
    "before_mutation": "the reads suggest that it arose after LOH, on some copies only",
}
# Without a purity, the tumour's allele fraction must lie this many standard errors from one half.
_IMBALANCE_Z = 2.5


@dataclass(eq=False)
class Variant:
    """Unknown numbers are NaN. ``refuted`` says why the reads speak against the call, if they do."""

    sample_id: str
    allele: Allele
    consequence: str
    name: str
    event: object
    lof: bool
    listed: bool = False
    germline: bool = False
    called: bool = True
    depth: float = nan
    alt_count: float = nan
    vaf: float = nan
    population_af: float = nan
    clinvar: str = ""
    splice_score: float = nan
    splice_source: str = ""
    state: CopyState = field(default_factory=CopyState)
    clonality: Clonality = field(default_factory=Clonality)
    remarks: list[str] = field(default_factory=list)
    refuted: str = ""

    @property
    def pathogenic(self) -> bool:
        return self._verdicts() == {"pathogenic"}

    @property
    def benign(self) -> bool:
        return self._verdicts() == {"benign"}

    def harmless(self, settings: ScreenSettings) -> bool:
        return self.benign or self.population_af > settings.max_population_frequency

    def _verdicts(self) -> set[str]:
        """ClinVar's verdicts, likely ones included. A variant with conflicting ones is neither."""
        return set(re.findall(r"(?<![a-z])(pathogenic|benign|conflicting)(?![a-z])", self.clinvar.lower()))

    def measure(self, locus: Locus, alt_count: float, depth: float) -> None:
        """Take these counts of the tumour's reads, and from them the variant's clonality."""
        self.alt_count, self.depth, self.vaf = alt_count, depth, alt_count / depth if depth else nan
        self.state = locus.state(self.sample_id, self.allele.start)
        self.clonality = estimate_clonality(
            alt_count, depth, locus.purity(self.sample_id), self.state, germline=self.germline
        )

    def finding(self, standing: Standing, *facts: str) -> Finding:
        clonality = self._with_allele_lost()
        known = [
            self.consequence.replace("_", " "),
            *facts,
            f"ClinVar {self.clinvar.replace('_', ' ')}" * bool(self.clinvar),
            f"population frequency {self.population_af:.2g}" * (self.population_af >= 0),
            self._reads(),
            "seen in the reads but never called" * (not self.called),
            *self.remarks,
            self.refuted,
            self.state.detail,
            f"CCF {clonality.ccf:.2f} ({clonality.clonality})".replace(" (unknown)", "")
            * (clonality.ccf >= 0),
            f"mutant copies {clonality.mutant_copies:g}" * (clonality.mutant_copies >= 0),
            _ALLELE_LOST.get(clonality.lost_allele, ""),
        ]
        # Two germline variants may have come from one parent, so only reads can make them two hits.
        event = "germline" if self.germline else self.event
        return Finding(
            *(self.sample_id, self.name, known, "set_aside" if self.refuted else standing),
            start=self.allele.start,
            end=self.allele.end,
            event=event,
            state=self.state,
            clonality=clonality,
            allele=self.allele,
        )

    def _reads(self) -> str:
        depth = "depth unknown" if isnan(self.depth) else f"depth {self.depth:g}"
        return depth + f", allele fraction {self.vaf:.2f}" * (self.vaf >= 0)

    def _with_allele_lost(self) -> Clonality:
        """Whatever the purity, LOH moves a germline variant's fraction away from one half."""
        if not (
            self.germline and self.state.loh and self.clonality.lost_allele == "unknown" and self.depth > 0
        ):
            return self.clonality
        shift = (self.vaf - 0.5) * 2 * sqrt(self.depth)
        if abs(shift) >= _IMBALANCE_Z:
            return replace(self.clonality, lost_allele="wild_type" if shift > 0 else "mutant")
        return self.clonality


def variant_name(chrom: str, allele: Allele, hgvs_c: str, hgvs_p: str) -> str:
    place = f"{chrom}:{allele.start} {allele.ref[:20]}>{allele.alt[:20]}"
    return " ".join([*filter(None, (hgvs_c, hgvs_p)), f"({place})"])


def called_variants(locus: Locus) -> list[Variant]:
    """The cohort's calls at the gene that passed their caller's filter."""
    gene, calls = locus.gene, locus.cohort.variants
    variants = []
    for row in calls[(calls["gene"] == gene.symbol) & calls["passed"]].to_dict("records"):
        allele = Allele(row["start"], row["end"], row["ref"], row["alt"])
        variants.append(
            Variant(
                *(
                    row["sample_id"],
                    allele,
                    row["consequence"],
                    variant_name(row["chrom"], allele, row["hgvs_c"], row["hgvs_p"]),
                ),
                **{
                    name: row[name]
                    for name in (
                        "event",
                        "lof",
                        "listed",
                        "depth",
                        "alt_count",
                        "vaf",
                        "population_af",
                        "clinvar",
                    )
                },
                germline=row["origin"] == "germline",
                splice_score=row["spliceai"],
                splice_source=row["spliceai_source"],
                state=CopyState(
                    row["total_cn"], row["minor_cn"], row["cell_fraction"], row["loh"], row["cn_detail"]
                ),
                clonality=Clonality(**{name: row[name] for name in vars(Clonality())}),
            )
        )
    return variants
