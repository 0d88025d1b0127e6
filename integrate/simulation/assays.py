"""The simulated cohort's further assays: structural variants, ddPCR and expression."""

import numpy as np
import pandas as pd

from integrate.simulation.cases import MECHANISMS, Case
from integrate.simulation.sequencing import MB

# Chromosome, position and strand of each side; "+" keeps the sequence left of the break.
Junction = tuple[str, int, str, str, int, str]
PLANTED_JUNCTIONS: dict[str | None, Junction] = {
    "intragenic_deletion": ("16", 68_830_400, "+", "16", 68_845_900, "-"),  # exons 3 to 7
    "rearrangement": ("13", 52_110_300, "+", "16", 68_801_200, "-"),  # in intron 2
}
DDPCR_CONTROLS = {"Methylated control": 0.98, "Unmethylated control": 0.0}


def structural_variants(cases: list[Case], rng: np.random.Generator) -> pd.DataFrame:
    """A BEDPE table with a few passenger deletions in every tumour."""
    rows = []
    for case in cases:
        junctions = [_passenger_deletion(rng) for _ in range(rng.integers(2, 6))]
        if case.story.lesion in PLANTED_JUNCTIONS:
            junctions.append(PLANTED_JUNCTIONS[case.story.lesion])
        for number, (chrom1, end1, strand1, chrom2, end2, strand2) in enumerate(junctions, start=1):
            rows.append(
                {"chrom1": chrom1, "start1": end1 - 1, "end1": end1}
                | {"chrom2": chrom2, "start2": end2 - 1, "end2": end2}
                | {"name": f"sv{number}", "score": 60, "strand1": strand1, "strand2": strand2}
                | {"sample_id": case.sample_id}
            )
    return pd.DataFrame(rows)


def ddpcr_export(cases: list[Case], rng: np.random.Generator) -> pd.DataFrame:
    """One QuantaSoft plate: a well for each sample and promoter island, with controls."""
    methylated_shares = DDPCR_CONTROLS | {
        case.sample_id: 0.35 if case.story.lesion == "promoter_methylation" else 0.0005 for case in cases
    }
    wells = [(sample, island) for sample in [*methylated_shares, "NTC"] for island in (1, 2)]
    rows = []
    for number, (sample, island) in enumerate(wells):
        droplets = int(rng.integers(14_000, 19_000))
        with_dna = 0 if sample == "NTC" else int(rng.integers(1_500, 3_000))
        methylated = int(rng.binomial(with_dna, methylated_shares.get(sample, 0)))
        for channel, allele, positives in [(1, "M", methylated), (2, "U", with_dna - methylated)]:
            rows.append(
                {
                    "Well": f"{'ABCDEFGH'[number % 8]}{number // 8 + 1:02d}",
                    "Sample": sample,
                    "TargetType": f"Ch{channel}Unknown",
                    "Target": f"CDH1 island {island} {allele}",
                    "Positives": positives,
                    "Negatives": droplets - positives,
                    "AcceptedDroplets": droplets,
                }
            )
    return pd.DataFrame(rows)


def expression_table(cases: list[Case], rng: np.random.Generator) -> pd.DataFrame:
    """Log2 expression of CDH1, and of three genes that have nothing to do with the stories."""
    table = pd.DataFrame({"sample_id": [case.sample_id for case in cases]})
    table["CDH1"] = rng.normal([_mean_cdh1(case) for case in cases], 0.3)
    for gene, mean in {"ESR1": 11.0, "ERBB2": 9.5, "MKI67": 7.0}.items():
        table[gene] = rng.normal(mean, 1.0, len(cases))
    return table.round(2)


def _mean_cdh1(case: Case) -> float:
    """Planted losses are the deepest, so that they fall in the cohort's lowest fifth."""
    if case.story.lesion in MECHANISMS:
        return 5.5
    return 8.0 if case.story.pattern == "single_file" and not case.planted else 11.0


def _passenger_deletion(rng: np.random.Generator) -> Junction:
    chrom, start = str(rng.integers(1, 13)), int(rng.integers(5 * MB, 120 * MB))
    return chrom, start, "+", chrom, start + int(rng.integers(2_000, 400_000)), "-"
