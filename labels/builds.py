"""Which genome build the inputs are on: read from the files, never assumed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from labels.consequences import PROTEIN_CHANGING
from labels.core.errors import InputError, UsageError
from labels.genes import Gene, builtin_genes
from labels.genome import BUILDS, Build, canonical_chrom, chromosome_lengths, other_build

_SPLICE_MARGIN = 10
_EXONIC = (*PROTEIN_CHANGING, "silent", "splice_region")


@dataclass(frozen=True)
class BuildClue:
    """One file's evidence for a build. A clue that is not ``firm`` yields to any other."""

    build: Build
    source: str
    evidence: str
    firm: bool = True

    def __str__(self) -> str:
        return f"{self.source}: {self.evidence}"


def contig_clues(lengths: Mapping[str, int], source: object) -> list[BuildClue]:
    """From the contig lengths of a VCF, BAM or FASTA header."""
    given = {(canonical_chrom(name), length) for name, length in lengths.items()}
    return [
        BuildClue(build, str(source), f"its contigs have the lengths of {build}")
        for build in BUILDS
        if given & chromosome_lengths(build).items()
    ]


def position_clues(last_positions: Mapping[str, int], source: object) -> list[BuildClue]:
    """From each chromosome's last position: some lie past its end in one build only."""
    clues = []
    for build in BUILDS:
        ends, other_ends = chromosome_lengths(build), chromosome_lengths(other_build(build))
        past = [c for c in ends if other_ends[c] < last_positions.get(c, 0) <= ends[c]]
        if past:
            count = f"{len(past)} chromosomes" if len(past) > 1 else f"chromosome {past[0]}"
            evidence = f"positions on {count} exist in {build} but not in {other_build(build)}"
            clues.append(BuildClue(build, str(source), evidence, firm=len(past) > 1))
    return clues


def exon_clues(variants: pd.DataFrame, source: object) -> list[BuildClue]:
    """From coding variants of the built-in genes, which lie in exons of one build only."""
    coding = variants[variants["consequence"].isin(_EXONIC) & variants["gene"].isin(builtin_genes("GRCh37"))]
    symbols, chroms, starts = (coding[name].to_numpy() for name in ("gene", "chrom", "start"))
    clues = []
    for build in BUILDS:
        fitting = outside = 0
        for symbol in set(symbols):
            gene, other = builtin_genes(build)[symbol], builtin_genes(other_build(build))[symbol]
            own = starts[(symbols == symbol) & (chroms == gene.chrom)]
            only_here = own[_in_coding_exons(own, gene) & ~in_exons(own, other)]
            fitting += len(only_here)
            outside += int(((only_here < other.start) | (only_here > other.end)).sum())
        if fitting:
            evidence = f"{fitting} coding variant(s) lie in their gene's exons in {build} only"
            # A few may be in the exons of another transcript.
            firm = outside >= 3 or fitting >= len(coding) / 5
            clues.append(BuildClue(build, str(source), evidence, firm))
    return clues


def on_other_build(variants: pd.DataFrame, build: Build) -> pd.Series:
    """Which coding variants of the built-in genes lie in an exon only if read on the other build."""
    strays = pd.Series(False, variants.index)
    models, others = builtin_genes(build), builtin_genes(other_build(build))
    for symbol in models.keys() & set(variants["gene"]):
        starts = variants["start"].to_numpy()
        elsewhere = _in_coding_exons(starts, others[symbol]) & ~in_exons(starts, models[symbol])
        strays |= elsewhere & (variants["gene"] == symbol) & variants["consequence"].isin(_EXONIC)
    return strays


def in_exons(positions: np.ndarray, gene: Gene) -> np.ndarray:
    """Which positions lie in an exon of the gene, or its splice region."""
    return _near(positions, gene.exons)


def _in_coding_exons(positions: np.ndarray, gene: Gene) -> np.ndarray:
    return _near(positions, gene.coding_exons)


def _near(positions: np.ndarray, spans: Sequence[tuple[int, int]]) -> np.ndarray:
    lows, highs = np.array(spans).T
    column = positions[:, None]
    return np.asarray(((column >= lows - _SPLICE_MARGIN) & (column <= highs + _SPLICE_MARGIN)).any(axis=1))


def settle_build(clues: Iterable[BuildClue], option: Build | None) -> tuple[Build, str]:
    """The build, and the evidence for it. Contradictions, and no evidence at all, are errors."""
    clues = list(clues)
    firm = [clue for clue in clues if clue.firm]
    if option:
        firm.insert(0, BuildClue(option, "--genome", f"given as {option}"))
    deciding = firm or clues
    against = next((clue for clue in deciding if clue.build != deciding[0].build), None)
    if against and firm:
        raise InputError(
            against.source,
            problem=f"this is on {against.build} ({against.evidence}), which contradicts "
            f"{firm[0].build} ({firm[0]})",
            fix="Give inputs of one genome build, and that build as --genome, if any.",
        )
    if against or not deciding:
        raise UsageError(
            "The inputs do not show their genome build. Give --genome GRCh37 or --genome GRCh38."
        )
    agreeing = {clue.source: f"{Path(clue.source).name}: {clue.evidence}" for clue in reversed(deciding)}
    sources = list(dict.fromkeys(clue.source for clue in deciding))
    more = f"; and {len(sources) - 2:,} more files" if len(sources) > 2 else ""
    return deciding[0].build, "; ".join(agreeing[source] for source in sources[:2]) + more
