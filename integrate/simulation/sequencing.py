"""Exome results of the simulated cohort on GRCh37: small variants and FACETS segments."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from integrate.simulation.cases import Case

GENOME = "GRCh37"
ASSAY = "exome"
MB = 1_000_000

# Calls and segments lie between 1 Mb and these ends, in Mb, which stop short of the telomeres.
LAST_SNP_MB = (248, 242, 197, 190, 180, 170, 158, 145, 140, 134, 134,
               133, 114, 106, 101, 90, 80, 77, 58, 62, 47, 50)  # fmt: skip
START_OF_16Q = 46_500_000
FOCAL_DELETION = (68_650_000, 69_020_000)


class Variant(NamedTuple):
    gene: str
    chrom: str
    position: int
    ref: str
    alt: str
    kind: str
    coding_change: str = ""
    protein_change: str = ""
    clinvar: str = ""


NONSENSE = tuple(
    Variant("CDH1", "16", position, "C", "T", "Nonsense_Mutation", coding, protein)
    for position, coding, protein in [
        (68772218, "c.67C>T", "p.Q23*"),
        (68835596, "c.187C>T", "p.R63*"),
        (68835794, "c.385C>T", "p.Q129*"),
        (68845757, "c.1003C>T", "p.R335*"),
        (68855984, "c.1792C>T", "p.R598*"),
        (68856020, "c.1828C>T", "p.Q610*"),
        (68857460, "c.2095C>T", "p.Q699*"),
    ]
)
INHERITED = NONSENSE[3]
LAST_BASE_OF_EXON_8 = Variant("CDH1", "16", 68846166, "G", "A", "Silent", "c.1137G>A", "p.T379=")
HARMLESS_SILENT = Variant("CDH1", "16", 68857441, "T", "C", "Silent", "c.2076T>C", "p.A692=")
# The base is real; that ClinVar calls the change pathogenic is part of the simulation.
UNTRANSLATED = Variant("CDH1", "16", 68771259, "C", "G", "5'UTR", "c.-60C>G", "", "pathogenic")
HOTSPOTS = (
    Variant("PIK3CA", "3", 178952085, "A", "G", "Missense_Mutation", "c.3140A>G", "p.H1047R"),
    Variant("TP53", "17", 7578406, "C", "T", "Missense_Mutation", "c.524G>A", "p.R175H"),
)
PASSENGER_GENES = 300
PASSENGER_KINDS = {
    "Missense_Mutation": 0.55,
    "Silent": 0.22,
    "Intron": 0.15,
    "3'UTR": 0.05,
    "Nonsense_Mutation": 0.03,
}


def tumour_calls(cases: list[Case], rng: np.random.Generator) -> pd.DataFrame:
    """A MAF that keeps its silent and intronic calls."""
    rows = []
    for case in cases:
        for variant in _somatic_cdh1(case, rng):
            rows.append(_call(case, variant, _cdh1_allele_fraction(case), "Somatic", rng))
        if case.story.lesion == "germline":
            # Only the tumour's reads show that LOH kept the inherited allele.
            rows.append(_call(case, INHERITED, 1 / (2 - case.purity), "Germline", rng))
        for variant in _other_genes(rng):
            rows.append(_call(case, variant, case.purity / 2, "Somatic", rng))
    return pd.DataFrame(rows)


def germline_calls(cases: list[Case], rng: np.random.Generator) -> pd.DataFrame:
    """A MAF of calls in blood: a common polymorphism in everyone, and one carrier."""
    rows = [_call(case, HARMLESS_SILENT, 0.5, "Germline", rng) for case in cases]
    rows += [
        _call(case, INHERITED, 0.5, "Germline", rng) for case in cases if case.story.lesion == "germline"
    ]
    return pd.DataFrame(rows)


def facets_segments(cases: list[Case], rng: np.random.Generator) -> pd.DataFrame:
    """The columns of facets-suite's table of segments, for all tumours in one file."""
    rows = []
    for case in cases:
        for chrom, start, end, total, minor in _segments(case, rng):
            mixed_copies = case.purity * total + 2 * (1 - case.purity)
            rows.append(
                {
                    "ID": case.sample_id,
                    "chrom": chrom,
                    "loc.start": start,
                    "loc.end": end,
                    "nhet": 4 if minor is None else 15 + (end - start) // 200_000,
                    "cnlr.median": round(np.log2(mixed_copies / 2) + rng.normal(0, 0.02), 3),
                    "cf.em": 1.0 if (total, minor) == (2, 1) else case.purity,
                    "tcn.em": total,
                    "lcn.em": "NA" if minor is None else minor,
                }
            )
    return pd.DataFrame(rows)


def _somatic_cdh1(case: Case, rng: np.random.Generator) -> list[Variant]:
    first, second = (NONSENSE[index] for index in rng.permutation(len(NONSENSE))[:2])
    variants: dict[str | None, list[Variant]] = {
        "nonsense": [first],
        "subclonal_nonsense": [first],
        "two_nonsense": [first, second],
        "splice": [LAST_BASE_OF_EXON_8],
        "noncoding": [UNTRANSLATED],
    }
    return variants.get(case.story.lesion, [])


def _cdh1_allele_fraction(case: Case) -> float:
    """One mutant copy in each tumour cell, or in a third of them when subclonal."""
    copies = 1 if case.story.loh == "yes" else 2
    cells = case.purity / 3 if case.story.lesion == "subclonal_nonsense" else case.purity
    return cells / (case.purity * copies + 2 * (1 - case.purity))


def _other_genes(rng: np.random.Generator) -> Iterator[Variant]:
    """Two real hotspots, and passengers in invented genes that keep clear of chromosome 16."""
    yield from (hotspot for hotspot in HOTSPOTS if rng.random() < 0.3)
    genes = rng.choice(PASSENGER_GENES, rng.integers(25, 55), replace=False)
    kinds = rng.choice(list(PASSENGER_KINDS), len(genes), p=list(PASSENGER_KINDS.values()))
    for gene, kind in zip(genes.tolist(), kinds.tolist(), strict=True):
        rank, chrom = divmod(gene, 15)
        position = (rank + 1) * LAST_SNP_MB[chrom] * MB // 22 + int(rng.integers(20_000))
        ref, alt = rng.choice(list("ACGT"), 2, replace=False)
        yield Variant(f"SIMGENE{gene + 1}", str(chrom + 1), position, ref, alt, kind)


def _call(
    case: Case, variant: Variant, allele_fraction: float, status: str, rng: np.random.Generator
) -> dict[str, object]:
    depth = int(rng.integers(140, 260))
    alt_reads = int(rng.binomial(depth, allele_fraction))
    return {
        "Hugo_Symbol": variant.gene,
        "NCBI_Build": GENOME,
        "Chromosome": variant.chrom,
        "Start_Position": variant.position,
        "End_Position": variant.position,
        "Variant_Classification": variant.kind,
        "Variant_Type": "SNP",
        "Reference_Allele": variant.ref,
        "Tumor_Seq_Allele2": variant.alt,
        "Tumor_Sample_Barcode": case.sample_id,
        "Mutation_Status": status,
        "HGVSc": variant.coding_change,
        "HGVSp_Short": variant.protein_change,
        "t_ref_count": depth - alt_reads,
        "t_alt_count": alt_reads,
        "CLIN_SIG": variant.clinvar,
        "FILTER": "PASS",
    }


def _segments(case: Case, rng: np.random.Generator) -> Iterator[tuple[int, int, int, int, int | None]]:
    """Chromosome, start, end, total and minor copies. Every tumour gains 1q."""
    states = [(2, 1), (3, 1), (1, 0), (2, 0)]
    for chrom, last in enumerate(LAST_SNP_MB, start=1):
        if chrom == 16:
            yield 16, MB, 35 * MB, 2, 1
            yield from ((16, *segment) for segment in _long_arm_of_16(case, last * MB))
            continue
        turn = 143 * MB if chrom == 1 else int(rng.integers(10 * MB, (last - 10) * MB))
        state = states[1 if chrom == 1 else rng.choice(len(states), p=[0.7, 0.14, 0.12, 0.04])]
        yield chrom, MB, turn, 2, 1
        yield chrom, turn + 1, last * MB, *state


def _long_arm_of_16(case: Case, end: int) -> list[tuple[int, int, int, int | None]]:
    if case.story.lesion == "homozygous_deletion":
        first, last = FOCAL_DELETION
        return [(START_OF_16Q, first - 1, 1, 0), (first, last, 0, 0), (last + 1, end, 1, 0)]
    total, minor = {"yes": (1, 0), "no": (2, 1), "unknown": (2, None)}[case.story.loh]
    return [(START_OF_16Q, end, total, minor)]
