"""A simulated cohort in which a gene's chance of mutation follows its length and the tumour's burden."""

import numpy as np
import pandas as pd


def mutations(samples, burdens, genes=2000, seed=0):
    """A MAF. Gene `G<n>` lies on chromosome 1, at 10 kb times n."""
    random = np.random.default_rng(seed)
    lengths = random.lognormal(0, 0.8, genes)
    hit = random.choice(genes, int(np.sum(burdens)), p=lengths / lengths.sum())
    kinds = random.choice(["Missense_Mutation", "Nonsense_Mutation", "Silent"], len(hit), p=[0.65, 0.1, 0.25])
    positions = 10_000 * hit + random.integers(1, 5000, len(hit))
    return maf(np.repeat(list(samples), burdens), np.char.add("G", hit.astype(str)), "1", positions, kinds)


def maf(samples, genes, chrom, positions, kinds="Nonsense_Mutation"):
    columns = {"Tumor_Sample_Barcode": list(samples), "Hugo_Symbol": genes, "Chromosome": chrom}
    columns |= {"Start_Position": positions, "End_Position": positions, "Variant_Classification": kinds}
    return pd.DataFrame(columns).assign(Reference_Allele="C", Tumor_Seq_Allele2="T")


def segments(*rows):
    """ASCAT's table, from (sample, chromosome, start, end, major, minor)."""
    return pd.DataFrame(rows, columns=["sample", "chr", "startpos", "endpos", "nMajor", "nMinor"])


def expression(samples, genes=500, seed=0):
    """Log-normal values, with a row for each gene."""
    values = np.random.default_rng(seed).lognormal(2, 1, (genes, len(samples))).round(3)
    return pd.DataFrame(values, pd.Index([f"G{n}" for n in range(genes)], name="gene"), list(samples))
