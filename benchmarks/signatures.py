"""`labels signatures` against SigProfilerAssignment, and spectra and scars against a bare read."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Bench, Case, bare_read, program, python
from benchmarks.signature_accuracy import mixtures, simulate
from labels.genome import AUTOSOMES, chromosome_lengths
from labels.readers.spectra import read_matrix
from labels.signatures.catalogue import load_catalogue

_COSMIC_FIT = """
import sys
from SigProfilerAssignment import Analyzer
Analyzer.cosmic_fit(
    sys.argv[1], sys.argv[2], cosmic_version=2, exome=True, make_plots=False, export_probabilities=False
)
"""
_PEER_TUMOURS = 2000
_CONTIG_BASES = 20_000_000
_LINE = 60


def cases(bench: Bench) -> Iterator[Case]:
    yield from _fits(bench)
    yield from _spectra(bench)
    for tumours in (1000, 10_000):
        segments = _write_segments(bench.work / f"segments-{tumours}.tsv", tumours)
        yield Case(
            f"labels scars, {tumours:,} tumours",
            program("labels", "scars", "--segments", segments, "--genome", "GRCh37", "--out", bench.out),
            python("import sys, labels; labels.score_scars(sys.argv[1], genome='GRCh37')", segments),
            bare_read(segments),
            "pandas reads the segments",
        )


def _fits(bench: Bench) -> Iterator[Case]:
    names = load_catalogue("v2", "SBS96", "GRCh37", "exome").of_tissue("breast")
    burdens = np.random.default_rng(0).lognormal(np.log(60), 0.9, 10_000).astype(int) + 5
    large = simulate(mixtures(names, len(burdens), 5), burdens)
    small, shown = large.iloc[:, :930], "930 simulated exomes"
    if bench.data:
        real = read_matrix(bench.data / "genomics/tcga_brca/sbs96.csv.gz", "matrix")[0]
        small, shown = real.T.astype(int).rename_axis("MutationType"), "930 breast exomes"
    for name, matrix, target in ((shown, small, 4), ("10,000 simulated exomes", large, 10)):
        ours, theirs = (bench.work / f"{whose}-{matrix.shape[1]}.txt" for whose in ("spectra", "peer"))
        matrix.to_csv(ours, sep="\t")
        matrix.iloc[:, :_PEER_TUMOURS].to_csv(theirs, sep="\t")
        scale = max(1, matrix.shape[1] / _PEER_TUMOURS)
        for tissue in ("breast", "all"):
            call = f"labels.fit_signatures(spectra=sys.argv[1], assay='exome', tissue='{tissue}')"
            options = ("--spectra", ours, "--assay", "exome", "--tissue", tissue, "--out", bench.out)
            yield Case(
                f"labels signatures, {name}, --tissue {tissue}",
                program("labels", "signatures", *options),
                python(f"import sys, labels; {call}", ours),
                python(_COSMIC_FIT, theirs, bench.out),
                "cosmic_fit on all cores"
                + f", scaled from {_PEER_TUMOURS:,} with its start-up" * (scale > 1),
                target,
                scale,
            )


def _spectra(bench: Bench) -> Iterator[Case]:
    maf, fasta = bench.work / "million.maf", bench.work / "reference.fa"
    if not maf.exists():
        _write_calls(maf, fasta, 1_000_000)
    for name, reference in (("context column", ()), ("FASTA", ("--reference", fasta))):
        options = (
            "--mutations",
            maf,
            *reference,
            "--assay",
            "exome",
            "--tissue",
            "breast",
            "--out",
            bench.out,
        )
        call = (
            "labels.fit_signatures(mutations=m, reference=(r or [None])[0], assay='exome', tissue='breast')"
        )
        yield Case(
            f"labels signatures, a million mutations, {name}",
            program("labels", "signatures", *options),
            python(f"import sys, labels; m, *r = sys.argv[1:]; {call}", maf, *reference[1:]),
            bare_read(maf),
            "pandas reads the MAF",
            1 / 3,
            repeats=3,
        )


def _write_calls(maf: Path, fasta: Path, calls: int) -> None:
    """A thousand tumours on a random genome of 22 chromosomes of 20 Mb."""
    import pysam

    random = np.random.default_rng(0)
    letters = np.frombuffer(b"ACGT", np.uint8)
    parts = []
    with fasta.open("wb") as file:
        for chrom in AUTOSOMES:
            codes = random.integers(0, 4, _CONTIG_BASES // _LINE * _LINE, np.uint8)
            lines = np.pad(letters[codes].reshape(-1, _LINE), ((0, 0), (0, 1)), constant_values=ord("\n"))
            file.write(f">{chrom}\n".encode() + lines.tobytes())
            at = random.integers(5, len(codes) - 5, -(-calls // len(AUTOSOMES)))
            columns = {
                "Reference_Allele": letters[codes[at]].view("S1"),
                "Tumor_Seq_Allele2": letters[(codes[at] + random.integers(1, 4, len(at))) % 4].view("S1"),
                "CONTEXT": letters[codes[at[:, None] + np.arange(-5, 6)]].view("S11").ravel(),
            }
            part = pd.DataFrame({name: values.astype(str) for name, values in columns.items()})
            parts.append(part.assign(Chromosome=chrom, Start_Position=at + 1, End_Position=at + 1))
    pysam.faidx(str(fasta))
    table = pd.concat(parts).head(calls)
    table.assign(
        Hugo_Symbol=np.char.add("GENE", (table["Start_Position"] // 1000).to_numpy().astype(str)),
        Variant_Classification=random.choice(["Missense_Mutation", "Silent", "Intron"], calls),
        Variant_Type="SNP",
        NCBI_Build="GRCh37",
        Tumor_Sample_Barcode=np.char.add("tumour-", random.integers(0, 1000, calls).astype(str)),
        t_ref_count=random.integers(10, 200, calls),
        t_alt_count=random.integers(5, 90, calls),
    ).sort_values("Tumor_Sample_Barcode", kind="stable").to_csv(maf, sep="\t", index=False)


def _write_segments(path: Path, tumours: int) -> Path:
    """Six segments on each autosome."""
    if not path.exists():
        random = np.random.default_rng(0)
        lengths = np.array([chromosome_lengths("GRCh37")[chrom] for chrom in AUTOSOMES])
        edges = (np.sort(random.random((tumours, len(lengths), 7))) * lengths[:, None]).astype(int)
        edges += np.arange(7)
        tumour, chrom, _ = np.indices(edges[..., 1:].shape).reshape(3, -1)
        minor = random.integers(0, 3, len(tumour))
        columns = {
            "sample": np.char.add("tumour-", tumour.astype(str)),
            "chr": chrom + 1,
            "startpos": edges[..., :-1].ravel() + 1,
            "endpos": edges[..., 1:].ravel(),
            "nMajor": minor + random.integers(0, 3, len(tumour)),
            "nMinor": minor,
        }
        pd.DataFrame(columns).to_csv(path, sep="\t", index=False)
    return path
