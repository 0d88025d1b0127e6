"""``labels build`` on real and simulated cohorts, against a process that only reads the same files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pysam

from benchmarks.harness import Bench, Case, bare_read, program, python
from labels.genes import builtin_genes
from labels.genome import AUTOSOMES, chromosome_lengths

_API = (
    "import sys, labels\n"
    "labels.build_labels('cdh1', mutations=sys.argv[1], segments=sys.argv[2], out=sys.argv[3])"
)
_READ_FOLDER = (
    "import sys, pathlib, pandas\n"
    "for path in [sys.argv[1], *pathlib.Path(sys.argv[2]).glob('*.txt')]:\n"
    "    pandas.read_csv(path, sep='\\t', low_memory=False)"
)
_READ_VCF = (
    "import sys, pandas\npandas.read_csv(sys.argv[1], sep='\\t', comment='#', header=None, low_memory=False)"
)
_CLASSES = {"Missense_Mutation": 0.6, "Silent": 0.25, "Intron": 0.1, "Nonsense_Mutation": 0.05}
_LENGTHS = np.array([chromosome_lengths("GRCh37")[chrom] for chrom in AUTOSOMES])
_SEGMENTS_PER_CHROMOSOME = 5


def cases(bench: Bench) -> Iterator[Case]:
    def case(name: str, mutations: Path, segments: Path, repeats: int = 1, floor: object = None) -> Case:
        inputs = ("--mutations", mutations, "--segments", segments)
        cli = program("labels", "build", "--biomarker", "cdh1", *inputs, "--out", bench.out)
        peer = python(str(floor), mutations, segments) if floor else bare_read(mutations, segments)
        api = python(_API, mutations, segments, bench.out)
        return Case(f"labels build, {name}", cli, api, peer, "bare pandas read", 1 / 3, repeats=repeats)

    if bench.data:
        folder = bench.data / "genomics" / "tcga_brca"
        yield case("TCGA breast (MC3, ASCAT)", folder / "mc3.maf.gz", folder / "ascat3_segments.tsv.gz", 3)
    small, large = write_maf(bench.work, 1_000, 10), write_maf(bench.work, 10_000, 1_000)
    yield case("1,000 panels, a FACETS file each", small, write_facets_folder(bench.work), 1, _READ_FOLDER)
    segments = write_segments(bench.work, 10_000)
    yield case("10,000 tumours, 10 million variants", large, segments)
    one = write_segments(bench.work, 1)
    yield case("an indexed VCF of 5 million records", write_vcf(bench.work), one, 1, _READ_VCF)


def write_maf(work: Path, tumours: int, each: int) -> Path:
    """Simulated calls; one tumour in ten has a nonsense variant of CDH1."""
    path = work / f"calls-{tumours}.maf"
    if path.exists():
        return path
    rng, options = np.random.default_rng(tumours), {"delimiter": "\t", "quoting_style": "none"}
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        for first in range(0, tumours, 500):
            rows = _calls(rng, np.repeat(np.arange(first, first + 500), each), each)
            file.write(("\t".join(rows) + "\n").encode() * (first == 0))
            pyarrow.csv.write_csv(
                pa.table(rows), file, pyarrow.csv.WriteOptions(include_header=False, **options)
            )
    return partial.rename(path)


def _calls(rng: np.random.Generator, tumour: np.ndarray, each: int) -> dict[str, object]:
    count = len(tumour)
    planted = np.arange(count) % (10 * each) == 0
    chrom = np.where(planted, 16, rng.integers(1, 23, count))
    exon = builtin_genes("GRCh37")["CDH1"].exons[9]
    start = np.where(planted, rng.integers(*exon, count), rng.integers(1, _LENGTHS[chrom - 1]))
    classes = np.where(planted, 3, rng.choice(4, count, p=list(_CLASSES.values())))
    genes = pa.array(["CDH1", *(f"GENE{n}" for n in range(1, 20_000))])
    return {
        "Hugo_Symbol": genes.take(np.where(planted, 0, rng.integers(1, 20_000, count))),
        "Chromosome": chrom,
        "Start_Position": start,
        "Reference_Allele": pa.repeat("C", count),
        "Tumor_Seq_Allele2": pa.repeat("T", count),
        "Variant_Classification": pa.array(list(_CLASSES)).take(classes),
        "Tumor_Sample_Barcode": pa.array([f"T{n:05}" for n in range(tumour[-1] + 1)]).take(tumour),
        "t_ref_count": rng.integers(20, 200, count),
        "t_alt_count": rng.integers(5, 100, count),
    }


def _profiles(tumours: int) -> pd.DataFrame:
    rng, parts = np.random.default_rng(tumours), _SEGMENTS_PER_CHROMOSOME
    tumour, chrom, part = np.indices((tumours, len(AUTOSOMES), parts)).reshape(3, -1)
    width, minor = _LENGTHS[chrom] // parts, rng.integers(0, 2, len(chrom))
    columns = {"chrom": chrom + 1, "start": part * width + 1, "end": (part + 1) * width}
    copies = {"cf.em": 0.6, "tcn.em": minor + rng.integers(1, 3, len(chrom)), "lcn.em": minor}
    return pd.DataFrame({"ID": np.array([f"T{n:05}" for n in range(tumours)])[tumour], **columns, **copies})


def write_segments(work: Path, tumours: int) -> Path:
    path = work / f"segments-{tumours}.tsv"
    if not path.exists():
        _profiles(tumours).to_csv(path.with_suffix(".partial"), sep="\t", index=False)
        path.with_suffix(".partial").rename(path)
    return path


def write_facets_folder(work: Path) -> Path:
    folder = work / "facets"
    if not folder.exists():
        (partial := work / "facets.partial").mkdir(exist_ok=True)
        for name, rows in _profiles(1_000).groupby("ID"):
            rows.drop(columns="ID").to_csv(partial / f"{name}_hisens.cncf.txt", sep="\t", index=False)
            (partial / f"{name}_purity.out").write_text("# Purity = 0.6\n# Ploidy = 2.2\n")
        partial.rename(folder)
    return folder


def write_vcf(work: Path, records: int = 5_000_000) -> Path:
    path, step = work / "T00000.vcf.gz", int(_LENGTHS.sum()) // records
    if not Path(f"{path}.tbi").exists():
        with path.with_suffix("").open("w") as file:
            file.write("##fileformat=VCFv4.2\n")
            file.writelines(
                f"##contig=<ID={c},length={n}>\n" for c, n in zip(AUTOSOMES, _LENGTHS, strict=True)
            )
            file.write('##INFO=<ID=ANN,Number=.,Type=String,Description="SnpEff">\n')
            file.write("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tNORMAL\tTUMOR\n")
            rest = "\t.\tC\tT\t.\tPASS\tANN=T|intron_variant|MODIFIER|\tAD\t40,0\t30,12\n"
            for chrom, length in zip(AUTOSOMES, _LENGTHS, strict=True):
                file.writelines(f"{chrom}\t{pos}{rest}" for pos in range(1, length, step))
        pysam.tabix_index(str(path.with_suffix("")), preset="vcf", force=True)
    return path
