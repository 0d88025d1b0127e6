"""Annotations from the user's own gnomAD, ClinVar and SpliceAI files, and from the local splice model."""

from collections.abc import Iterator, Sequence
from math import isnan
from pathlib import Path

from labels.alleles import Allele, minimal_allele, same_indel
from labels.builds import BuildClue
from labels.core.errors import InputError, UsageError
from labels.core.files import Sources, expand
from labels.core.progress import progress
from labels.mechanisms.locus import Locus, merge_windows
from labels.mechanisms.splice_model import FLANK_BP, SpliceModel
from labels.mechanisms.variants import Variant
from labels.readers import vcf_annotations as annotated
from labels.readers.vcf import Header, Records, parse_info, read_header

_FIELDS = {"gnomad": "AF", "clinvar": "CLNSIG", "spliceai": "SpliceAI"}
_REPEAT_BP = 30


class Databases:
    """VCFs by kind. An indexed one is read only at the variants to be looked up."""

    def __init__(self, **sources: Sources) -> None:
        self._files = [
            (kind, _checked(kind, path))
            for kind, given in sources.items()
            for path in expand(given, (".vcf", ".vcf.bgz", ".bcf"))
        ]

    @property
    def clues(self) -> list[BuildClue]:
        return [clue for _, header in self._files for clue in header.clues]

    def annotate(self, locus: Locus, variants: Sequence[Variant]) -> None:
        """A database's value replaces the one that came with the calls."""
        for kind, header in self._files if variants else ():
            source = annotated.Annotations(header).splice_source
            for variant, info, alts, index in _matches(header, locus.gene.chrom, variants):
                if kind == "gnomad":
                    frequency = annotated.largest(info.get("AF", "").split(",")[index : index + 1])
                    variant.population_af = variant.population_af if isnan(frequency) else frequency
                elif kind == "clinvar":
                    variant.clinvar = info.get("CLNSIG", variant.clinvar)
                elif not isnan(score := annotated.splice_score(info, {}, alts[index], [locus.gene.symbol])):
                    earlier = variant.splice_score if variant.splice_source == source else 0
                    variant.splice_score, variant.splice_source = max(score, earlier), source


def _checked(kind: str, path: Path) -> Header:
    header = read_header(path)
    if not header.info(_FIELDS[kind]):
        raise InputError(
            path,
            problem=f"its header declares no INFO field {_FIELDS[kind]}",
            fix=f"Check the file given as --{kind}.",
        )
    return header


def _matches(
    header: Header, chrom: str, variants: Sequence[Variant]
) -> Iterator[tuple[Variant, dict[str, str], list[str], int]]:
    by_allele: dict[Allele, list[Variant]] = {}
    for variant in variants:
        by_allele.setdefault(variant.allele, []).append(variant)
    indels = [variant for variant in variants if variant.allele.growth]
    spans = merge_windows((v.allele.start - _REPEAT_BP, v.allele.start + _REPEAT_BP) for v in variants)
    for _, fields in Records(header, {chrom: spans}):
        alts = fields[4].upper().split(",")
        for index, alt in enumerate(alts):
            allele = minimal_allele(int(fields[1]), fields[3].upper(), alt)
            # Databases write an indel at the left end of its repeat, and some MAFs at the right.
            shifted = (
                [v for v in indels if v.allele != allele and same_indel(v.allele, allele)]
                if allele.growth
                else []
            )
            for variant in [*by_allele.get(allele, ()), *shifted]:
                yield variant, parse_info(fields[7]), alts, index


def score_locally(model: SpliceModel, locus: Locus, variants: Sequence[Variant]) -> None:
    """Score the variants that have no score and whose verdict one could change."""
    gene, reference, settings = locus.gene, locus.cohort.reference, locus.settings
    if reference is None or not reference.covers(gene.chrom, gene.start, gene.end):
        raise UsageError(f"--splice-model needs a --reference FASTA that holds {gene.symbol}.")
    wanted = [
        variant
        for variant in variants
        if isnan(variant.splice_score)
        and gene.start <= variant.allele.start <= variant.allele.end <= gene.end
        and not (variant.lof or variant.refuted or variant.consequence == "unknown")
        and not (
            variant.population_af > settings.max_population_frequency
            or variant.vaf < settings.min_allele_fraction
        )
    ]
    # As in training, bases outside the transcript are blank.
    sequence = "N" * FLANK_BP + reference.fetch(gene.chrom, gene.start, gene.end) + "N" * FLANK_BP
    scores = {}
    for allele in progress(
        sorted({variant.allele for variant in wanted}), what=f"Splice model, {gene.symbol}", unit="variant"
    ):
        ref, alt = allele.ref.strip("-"), allele.alt.strip("-")
        at = FLANK_BP + allele.start - gene.start + allele.is_insertion
        left, right = sequence[at - FLANK_BP : at], sequence[at + len(ref) : at + len(ref) + FLANK_BP]
        scores[allele] = model.score(left, ref, alt, right, reverse=gene.strand == "-")
    for variant in wanted:
        variant.splice_score, variant.splice_source = (
            scores[variant.allele],
            "CI-SpliceAI run locally, distance 50 bp",
        )
