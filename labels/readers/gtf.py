"""Gene models from a GTF file (Ensembl, GENCODE, RefSeq or UCSC)."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice, pairwise
from pathlib import Path

import pandas as pd

from labels.core.errors import InputError, listing
from labels.core.files import PathLike
from labels.genes import Gene
from labels.genome import CHROMOSOMES, Build, canonical_chrom, parse_build
from labels.readers.text import read_lines

_SYMBOL = [re.compile(rf'\b{key} "([^"]+)"') for key in ("gene_name", "gene", "gene_id")]
_TRANSCRIPT = re.compile(r'\btranscript_id "([^"]+)"')
_PREFERRED = ("MANE_Select", "MANE Select", "Ensembl_canonical", "RefSeq Select", "appris_principal")
_FIX = "Give a GTF file from Ensembl, GENCODE, RefSeq or UCSC; GFF3 is not read."


@dataclass
class _Transcript:
    chrom: str
    strand: str
    exons: set[tuple[int, int]] = field(default_factory=set)
    coding: list[tuple[int, int]] = field(default_factory=list)
    rank: int = len(_PREFERRED)


def gtf_build(path: PathLike) -> Build | None:
    """The build that the header names. GENCODE's lifted files name both, and are on GRCh37."""
    header = " ".join(line for line in islice(read_lines(Path(path)), 20) if line.startswith("#"))
    if "mapped to GRCh37" in header:
        return "GRCh37"
    return parse_build(header)


def read_gtf(
    path: PathLike, symbols: Collection[str], transcripts: Mapping[str, str] | None = None
) -> dict[str, Gene]:
    """One coding transcript for each gene that the file has: the one named in ``transcripts``, else MANE
    Select, else the canonical one, else the one with the longest CDS.
    """
    found: dict[str, dict[str, _Transcript]] = defaultdict(dict)
    quoted = [f'"{symbol}"' for symbol in symbols]
    for number, line in enumerate(read_lines(Path(path)), start=1):
        if line[0] == "#" or not any(symbol in line for symbol in quoted):
            continue
        symbol, chrom, feature, span, strand = _parse(line, path, number)
        name = _TRANSCRIPT.search(line)
        if name and symbol in symbols and chrom in CHROMOSOMES:
            transcript = found[symbol].setdefault(name[1], _Transcript(chrom, strand))
            if transcript.chrom != chrom:  # the copy of a pseudoautosomal gene on Y
                continue
            ranks = (rank for rank, tag in enumerate(_PREFERRED) if tag in line)
            transcript.rank = min(transcript.rank, next(ranks, transcript.rank))
            if feature == "exon":
                transcript.exons.add(span)
            elif feature in ("CDS", "stop_codon"):
                transcript.coding.append(span)
    build, wanted = gtf_build(path), transcripts or {}
    return {symbol: _model(symbol, own, wanted.get(symbol), build, path) for symbol, own in found.items()}


def _model(
    symbol: str, transcripts: dict[str, _Transcript], wanted: str | None, build: Build | None, path: PathLike
) -> Gene:
    coding = {name: own for name, own in transcripts.items() if own.coding and own.exons}
    names = [name for name in coding if not wanted or name.partition(".")[0] == wanted.partition(".")[0]]
    if not names:
        problem = f"it has no coding transcript {wanted + ' ' if wanted else ''}of {symbol}"
        raise InputError(
            path, problem=problem, fix=f"Its coding transcripts are: {listing(coding) or 'none'}."
        )
    name = min(names, key=lambda n: (coding[n].rank, sum(low - high for low, high in coding[n].coding), n))
    chosen = coding[name]
    exons = tuple(sorted(chosen.exons))
    cds = min(low for low, _ in chosen.coding), max(high for _, high in chosen.coding)
    gene = Gene(symbol, build, chosen.chrom, "-" if chosen.strand == "-" else "+", exons, *cds, name)
    if fault := model_fault(gene):
        raise InputError(path, problem=f"in transcript {name} of {symbol}, {fault}", fix=_FIX)
    return gene


def model_fault(gene: Gene) -> str:
    """What makes a gene model impossible; empty if nothing does."""
    if any(low > high for low, high in gene.exons) or any(a[1] >= b[0] for a, b in pairwise(gene.exons)):
        return "the exons overlap or end before they start"
    if gene.cds_start >= gene.cds_end or any(
        gene.locate(p).kind != "exon" for p in (gene.cds_start, gene.cds_end)
    ):
        return "the CDS does not start and end in exons"
    return ""


def gene_spans(path: PathLike) -> pd.DataFrame:
    """symbol, chrom, start and end of every gene on chromosomes 1-22, X and Y."""
    rows = pd.DataFrame(_outermost_features(path), columns=["symbol", "chrom", "start", "end"])
    if rows.empty:
        raise InputError(path, problem="it has no genes", fix=_FIX)
    spans = rows[rows["chrom"].isin(CHROMOSOMES)].groupby(["symbol", "chrom"], sort=False)
    return spans.agg({"start": "min", "end": "max"}).reset_index()


def _outermost_features(path: PathLike) -> Iterator[tuple[str, str, int, int]]:
    """Genes; transcripts, in a file that has no gene lines; exons, in one that has neither."""
    features = ["\tgene\t", "\ttranscript\t", "\texon\t"]
    for number, line in enumerate(read_lines(Path(path)), start=1):
        for level, feature in enumerate(features):
            if feature in line and line[0] != "#":
                del features[level + 1 :]
                symbol, chrom, _, span, _ = _parse(line, path, number)
                yield symbol, chrom, *span
                break


def _parse(line: str, path: PathLike, number: int) -> tuple[str, str, str, tuple[int, int], str]:
    try:
        chrom, _, feature, start, end, _, strand, _, attributes = line.split("\t", 8)
        symbol = next(found[1] for pattern in _SYMBOL if (found := pattern.search(attributes)))
        if not 0 < int(start) <= int(end) < 2**31:
            raise ValueError
    except (ValueError, StopIteration):
        raise InputError(path, line=number, problem="this is not a GTF record", fix=_FIX) from None
    return symbol, canonical_chrom(chrom), feature, (int(start), int(end)), strand
