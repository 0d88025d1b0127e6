"""How often the annotator agrees with MC3's classes (VEP), in the genes that have an LRG sequence.

python -m benchmarks.annotator_agreement $GENOSLIDE_DATA
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd

from labels.annotate import Annotator
from labels.genes import builtin_genes
from labels.readers.fasta import Reference
from labels.readers.mutations import read_mutations
from tests.builders import lrg


def compare(data: Path, maf: Path) -> pd.DataFrame:
    """Each distinct variant of a GRCh37 MAF in the built-in genes, with its own annotation and ours."""
    genes = builtin_genes("GRCh37")
    variants = read_mutations(maf, genes).variants
    variants = variants[variants["gene"].isin(genes)].drop_duplicates(["chrom", "start", "ref", "alt"])
    with tempfile.TemporaryDirectory() as folder:
        fasta = Path(folder) / "loci.fa"
        fasta.write_text("".join(record.fasta() for record in lrg.records(data, "GRCh37")))
        reference = Reference(fasta)
        annotators = {symbol: Annotator(gene, reference) for symbol, gene in genes.items()}
        rows = variants[["gene", "start", "ref", "alt"]].to_numpy()
        effects = pd.DataFrame([annotators[gene](*allele) for gene, *allele in rows], variants.index)
    return variants.join(effects.add_prefix("our_"))


def same_class(rows: pd.DataFrame) -> pd.Series:
    """MC3 has no class for the splice region: it calls such variants silent or intronic."""
    region = (rows["our_consequence"] == "splice_region") & rows["consequence"].isin(["silent", "intron"])
    return (rows["our_consequence"] == rows["consequence"]) | region


if __name__ == "__main__":
    data = Path(sys.argv[1])
    rows = compare(data, data / "genomics/tcga_brca/mc3.maf.gz")
    same = same_class(rows)
    print(f"{same.sum()} of {len(rows)} distinct variants ({same.mean():.1%}) have the same class. The rest:")
    shown = ["gene", "start", "ref", "alt", "terms", "hgvs_p", "our_consequence", "our_hgvs_c", "our_hgvs_p"]
    print(rows.loc[~same, shown].to_string(index=False, max_colwidth=24))
