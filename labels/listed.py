"""Which calls are on the user's list of pathogenic variants. A list that cannot be compared is an error."""

import pandas as pd

from labels.alleles import Allele
from labels.core.errors import UsageError
from labels.genes import builtin_genes
from labels.genome import Build, other_build
from labels.hits import alleles
from labels.readers.pathogenic import PathogenicList


def on_list(variants: pd.DataFrame, listed: PathogenicList, build: Build) -> pd.Series:
    text = (variants[name].tolist() for name in ("gene", "chrom", "hgvs_c", "hgvs_p"))
    held = [
        listed.holds(gene, chrom, allele, c, p)
        for allele, gene, chrom, c, p in zip(alleles(variants), *text, strict=True)
    ]
    found = pd.Series(held, variants.index, dtype=bool)
    others = variants[~found & variants["passed"]]
    _require_protein_names(others, listed)
    if listed.alleles and not found.any():
        _require_one_build(others, listed, build)
    return found


def _require_protein_names(variants: pd.DataFrame, listed: PathogenicList) -> None:
    by_protein = {gene for gene, name in listed.names if not name.startswith("C.")}
    unchecked = variants[
        variants["gene"].str.upper().isin(by_protein)
        & variants["consequence"].isin(["missense", "inframe"])
        & (variants["hgvs_p"] == "")
    ]
    if len(unchecked):
        first = unchecked.iloc[0]
        raise UsageError(
            f"{first['source']}: {len(unchecked)} variant(s), such as {first['gene']} {first['hgvs_c']}, "
            "have no protein change to compare with the pathogenic list.\n"
            "Give --reference FASTA, calls with an HGVSp column, or a list of c. names or positions."
        )


def _require_one_build(variants: pd.DataFrame, listed: PathogenicList, build: Build) -> None:
    here, there = builtin_genes(build), builtin_genes(other_build(build))
    for allele, gene, chrom in zip(alleles(variants), variants["gene"], variants["chrom"], strict=True):
        shift = there[gene].start - here[gene].start if gene in here else 0
        if (
            chrom,
            Allele(allele.start + shift, allele.end + shift, allele.ref, allele.alt),
        ) in listed.alleles:
            raise UsageError(
                f"The pathogenic list has the {gene} call at {chrom}:{allele.start} under its "
                f"{other_build(build)} position, and the calls are on {build}.\n"
                f"Give the list in {build} positions, or as c. names."
            )
