"""`labels screen` against a bare read of its tables, and indexed files against a scan of the same file."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pysam

from benchmarks.harness import Bench, Case, bare_read, program, python
from labels.genes import builtin_genes
from labels.genome import AUTOSOMES, chromosome_lengths
from tests.builders.screen import CDH1, write_reads
from tests.builders.variants import write_reference
from tests.builders.vcf import CSQ, write_records

GENE = builtin_genes("GRCh37")["CDH1"]
LENGTHS = np.array([chromosome_lengths("GRCh37")[chrom] for chrom in AUTOSOMES])
API = (
    "import sys, labels\n"
    "labels.screen_genes(sys.argv[1], assay='exome', **dict(zip(sys.argv[2::2], sys.argv[3::2])))"
)
SCAN_VCF = "import sys, cyvcf2\nsum(1 for _ in cyvcf2.VCF(sys.argv[1]))"
PILEUP = (
    "import sys, pysam\n"
    "for path in sys.argv[1:]:\n"
    f"    pysam.AlignmentFile(path).count_coverage('16', {GENE.start - 51}, {GENE.end + 50})"
)


def cases(bench: Bench) -> Iterator[Case]:
    def case(
        name: str, biomarker: str, files: dict[str, Path], peer: list, peer_name: str, target: float | None
    ) -> Case:
        options = [part for option, path in files.items() for part in (f"--{option}", path)]
        keywords = [part for pair in files.items() for part in pair]
        cli = program(
            "labels", "screen", "--biomarker", biomarker, "--assay", "exome", *options, "--out", bench.out
        )
        return Case(
            f"labels screen, {name}",
            cli,
            python(API, biomarker, *keywords),
            peer,
            peer_name,
            target,
            repeats=2,
        )

    def tables(name: str, biomarker: str, files: dict[str, Path]) -> Case:
        return case(
            name, biomarker, files, list(bare_read(*files.values())), "pandas reading the files", 1 / 5
        )

    if bench.data:
        folder = bench.data / "genomics" / "tcga_brca"
        files = {"mutations": folder / "mc3.maf.gz", "segments": folder / "ascat3_segments.tsv.gz"}
        yield tables("1,095 TCGA tumours, CDH1", "cdh1", files)
        yield tables("1,095 TCGA tumours, four genes", "hr-genes", files)
    for tumours in (1000, 10_000):
        yield tables(
            f"{tumours:,} simulated tumours with SVs", "cdh1", _cohort(bench.work / str(tumours), tumours)
        )
    vcf = _large_vcf(bench.work / "large.vcf.gz")
    yield case(
        "indexed VCF of 5 million records",
        "cdh1",
        {"mutations": vcf},
        list(python(SCAN_VCF, vcf)),
        "cyvcf2 reading it all",
        None,
    )
    reads = _reads(bench.work / "reads")
    files = {"bam": reads, "reference": write_reference(bench.work / "locus.fa", GENE)}
    peer = list(python(PILEUP, *sorted(reads.glob("*.bam"))))
    yield case(
        "10 simulated BAMs at depth 500", "cdh1", files, peer, "pysam counting bases at the gene", None
    )


def _cohort(folder: Path, tumours: int) -> dict[str, Path]:
    """100 variants, 88 segments and 10 junctions a tumour; some of each lie in CDH1."""
    files = {name: folder / f"{name}.tsv" for name in ("mutations", "segments", "sv")}
    if all(path.exists() for path in files.values()):
        return files
    folder.mkdir(exist_ok=True)
    chance, names = np.random.default_rng(0), np.array([f"T{number}" for number in range(tumours)])

    def places(each: int, in_gene: float) -> tuple[np.ndarray, np.ndarray]:
        chroms = chance.integers(1, 23, tumours * each)
        hit = chance.random(len(chroms)) < in_gene / each
        exons = np.array(GENE.coding_exons)[chance.integers(0, 16, len(chroms))]
        return np.where(hit, 16, chroms), np.where(
            hit, chance.integers(*exons.T), chance.integers(1, LENGTHS[chroms - 1])
        )

    chroms, starts = places(100, 0.3)
    classes = chance.choice(["Missense_Mutation", "Silent", "Nonsense_Mutation"], len(chroms))
    symbols = np.where((chroms == 16) & (starts >= GENE.start) & (starts <= GENE.end), "CDH1", "OTHER")
    mutations = pd.DataFrame(
        {"Hugo_Symbol": symbols, "NCBI_Build": "GRCh37", "Chromosome": chroms, "Start_Position": starts}
    ).assign(
        Reference_Allele="C",
        Tumor_Seq_Allele2="T",
        Variant_Classification=classes,
        Tumor_Sample_Barcode=names.repeat(100),
        t_ref_count=50,
        t_alt_count=30,
    )
    quarters = np.tile(np.arange(88), tumours)
    size = LENGTHS[quarters // 4] // 4
    segments = pd.DataFrame(
        {"sample": names.repeat(88), "chr": quarters // 4 + 1, "startpos": quarters % 4 * size + 1}
    )
    segments = segments.assign(
        endpos=segments["startpos"] + size - 1,
        nMajor=chance.integers(1, 3, len(size)),
        nMinor=chance.integers(0, 2, len(size)),
    )
    sv = pd.DataFrame({"sample_id": names.repeat(10)})
    for side in "12":
        chroms, ends = places(10, 0.01)
        sv[[f"chrom{side}", f"start{side}", f"end{side}"]] = np.c_[chroms, ends - 1, ends]
        sv[f"strand{side}"] = chance.choice(["+", "-"], len(sv))
    for frame, path in zip((mutations, segments, sv), files.values(), strict=True):
        frame.to_csv(path, sep="\t", index=False)
    return files


def _large_vcf(path: Path) -> Path:
    if not Path(f"{path}.tbi").exists():
        plain = write_records(path.with_suffix(""), [], meta=[CSQ])
        with plain.open("a") as file:
            for chrom in AUTOSOMES[:20]:
                rest = "\t.\tC\tT\t.\tPASS\tCSQ=T|intron_variant||\tAD\t50,0\t30,30\n"
                file.writelines(f"{chrom}\t{pos}{rest}" for pos in range(200, 75_000_200, 300))
        pysam.tabix_index(str(plain), preset="vcf", force=True)
    return path


def _reads(folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    for number in range(10):
        if not (folder / f"T{number}.bam.bai").exists():
            write_reads(
                folder / f"T{number}.bam", f"T{number}", [(1, [CDH1.nonsense("")]), (1, [])], depth=500
            )
    return folder
