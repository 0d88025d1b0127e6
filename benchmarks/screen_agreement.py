"""The screen against independent answers: other callers of the same tumours, and Riaz et al. (2017).

python -m benchmarks.screen_agreement $GENOSLIDE_DATA
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from labels.consequences import LOSS_OF_FUNCTION
from labels.copy_number import STATE_COLUMNS, CopyState, state_on_chromosome
from labels.genome import AUTOSOMES
from labels.mechanisms.consensus import merge_calls
from labels.readers.mutations import read_mutations
from labels.readers.segments import read_segments
from labels.readers.structural import read_structural_variants
from labels.screen import screen_genes

HCC2218 = {"FACETS": "facets_cncf.tsv", "CNVkit": "cnvkit_call.cns", "PURPLE": "purple_old.cnv.tsv"}
RIAZ = {
    0: "none",
    **dict.fromkeys([1, 2, 3], "germline bi-allelic"),
    4: "germline mono-allelic",
    **dict.fromkeys([5, 6, 7], "somatic bi-allelic"),
    **dict.fromkeys([8, 10], "uncertain variant"),
    9: "somatic mono-allelic",
}


def hcc1143_consensus(data: Path) -> Counter[str]:
    """Junctions by the callers that report them."""
    calls = read_structural_variants(sorted((data / "genomics/formats/sv").glob("HCC1143.*"))).calls
    return Counter(" + ".join(junction.callers) for junction in merge_calls(calls))


def hcc2218_by_gene(data: Path) -> pd.DataFrame:
    """Each caller's total copy number and LOH at the middle of each autosomal GENCODE gene."""
    genes = pd.read_csv(
        data / "genomics/reference/gencode_canonical_exons.GRCh37.txt.gz", sep="\t", dtype={"CHROM": str}
    )
    genes = genes[genes["CHROM"].isin(AUTOSOMES)]
    places = list(zip(genes["CHROM"], (genes["TX_START"] + genes["TX_END"]) // 2, strict=True))
    columns = {}
    for caller, name in (HCC2218 | {"truth": "truthset.tsv"}).items():
        table = read_segments(
            data / f"genomics/formats/copy_number/HCC2218.{name}.gz", require_alleles=False
        ).table
        rows = {chrom: own[STATE_COLUMNS].to_numpy(float) for chrom, own in table.groupby("chrom")}
        states = [
            state_on_chromosome(rows[chrom], pos) if chrom in rows else CopyState() for chrom, pos in places
        ]
        columns["total", caller] = [state.total for state in states]
        columns["loh", caller] = [np.nan if state.loh is None else float(state.loh) for state in states]
    return pd.DataFrame(columns, index=genes["#NAME"]).drop(columns=[("loh", "truth")])


def pairwise_agreement(calls: pd.DataFrame) -> pd.DataFrame:
    """For each pair of columns, the genes that both call and the share on which they agree."""
    pairs = [(a, b, calls[[a, b]].dropna()) for n, a in enumerate(calls) for b in calls.columns[n + 1 :]]
    rows = [(a, b, len(both), (both[a] == both[b]).mean()) for a, b, both in pairs]
    return pd.DataFrame(rows, columns=["first", "second", "genes", "agreement"])


def hcc2218_cdh1(data: Path) -> pd.DataFrame:
    """What the screen finds at CDH1 with each caller's segments and Manta's calls."""
    rows = []
    for caller, name in HCC2218.items():
        with tempfile.TemporaryDirectory() as folder:
            segments = Path(folder, "HCC2218.tsv.gz")
            segments.symlink_to(data.resolve() / f"genomics/formats/copy_number/HCC2218.{name}.gz")
            evidence = screen_genes(
                "cdh1", segments=segments, sv=data / "genomics/formats/sv/HCC2218.manta.vcf.gz"
            )
        rows.append(evidence[evidence["status"] == "found"].assign(caller=caller))
    return pd.concat(rows)[["caller", "mechanism", "biallelic", "detail"]]


def brca_against_riaz(data: Path) -> pd.DataFrame:
    """A row for each of BRCA1 and BRCA2 in each primary tumour that both have."""
    folder = data / "genomics/tcga_brca"
    evidence = screen_genes(
        "hr-genes", mutations=folder / "mc3.maf.gz", segments=folder / "ascat3_segments.tsv.gz", assay="exome"
    )
    ours = evidence[
        (evidence["mechanism"] == "somatic_lof")
        & (evidence["status"] != "not_assessed")
        & evidence["sample_id"].str.endswith("-01")
    ]
    names = {"yes": "bi-allelic", "no": "mono-allelic", "unknown": "second hit unknown"}
    ours = ours.assign(ours=ours["biallelic"].map(names).where(ours["status"] == "found", "none"))
    matrix = pd.read_csv(folder / "riaz2017_hr_biallelic_matrix.tsv.gz", sep="\t")
    theirs = matrix[matrix["gene"].isin(["BRCA1", "BRCA2"])].melt(
        "gene", var_name="patient_id", value_name="code"
    )
    both = ours.merge(theirs, on=["patient_id", "gene"])
    older = read_mutations(folder / "firehose.maf.gz", ["BRCA1", "BRCA2"]).variants
    older = older[older["consequence"].isin(LOSS_OF_FUNCTION)]
    in_firehose = (both["patient_id"] + both["gene"]).isin(older["sample_id"] + older["gene"])
    both = both.assign(riaz=both["code"].map(RIAZ), in_firehose=in_firehose)
    return both[["patient_id", "gene", "ours", "riaz", "in_firehose", "detail"]]


def main(data: Path) -> None:
    pd.set_option("display.width", 250, "display.max_colwidth", 170, "display.max_columns", 20)
    print("HCC1143 junctions:", dict(hcc1143_consensus(data)))
    calls = hcc2218_by_gene(data)
    for measure in ("loh", "total"):
        print(f"\nHCC2218, {measure}\n{pairwise_agreement(pd.DataFrame(calls[measure])).round(3)}")
    print(f"\n{hcc2218_cdh1(data)}")
    brca = brca_against_riaz(data)
    print(f"\n{pd.crosstab(brca['riaz'], brca['ours'])}")
    print(f"\n{brca[(brca['ours'] == 'bi-allelic') != (brca['riaz'] == 'somatic bi-allelic')]}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
