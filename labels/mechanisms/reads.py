"""A review of a tumour's own reads at a gene, in place of a look in a genome browser."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from labels.alleles import Allele, same_indel
from labels.annotate import Annotator
from labels.core.errors import InputError
from labels.mechanisms.findings import Verdict, absent, exon_list, not_assessed
from labels.mechanisms.locus import Locus, merge_windows
from labels.mechanisms.pileup import Pileup, Support
from labels.mechanisms.settings import ScreenSettings
from labels.mechanisms.variants import Variant, variant_name
from labels.readers.alignments import Alignments, Window

# Coverage is judged over the coding exons and this much of each intron: the conserved splice bases.
_COVERAGE_MARGIN_BP = 8
_PHASING_BP = 1000
_MOST_UNCALLED = 150
_GERMLINE_FRACTION = 0.25
_MIN_NORMAL_DEPTH = 8


class Pair(NamedTuple):
    tumour: Alignments
    normal: Alignments | None


@dataclass
class Review:
    """``verdict`` says whether the reads were deep enough to rule out a variant that nobody called."""

    verdict: Verdict
    coverage: list[dict[str, object]] = field(default_factory=list)
    uncalled: list[Variant] = field(default_factory=list)
    phases: dict[frozenset[object], str] = field(default_factory=dict)


def pile_up(file: Alignments, chrom: str, windows: Sequence[Window], settings: ScreenSettings) -> Pileup:
    return Pileup(file.reads(chrom, windows, settings.min_mapping_quality, settings.min_base_quality))


def review_reads(locus: Locus, sample: str, pair: Pair, called: Sequence[Variant]) -> Review:
    """Measure coverage, check each called variant, look for others, and phase neighbours."""
    gene, settings = locus.gene, locus.settings
    if not pair.tumour.has(gene.chrom):
        return Review(not_assessed(f"{pair.tumour.path.name} has no chromosome {gene.chrom}"))
    reach = settings.junction_distance_bp
    searched = merge_windows((start - reach, end + reach) for start, end in gene.exons)
    windows = merge_windows([*searched, *(variant.allele[:2] for variant in called)])
    tumour = pile_up(pair.tumour, gene.chrom, windows, settings)
    review = _coverage(locus, sample, tumour)
    review.uncalled = list(islice(_uncalled(locus, sample, tumour, searched, called), _MOST_UNCALLED + 1))
    if len(review.uncalled) > _MOST_UNCALLED:
        raise InputError(
            pair.tumour.path,
            problem=f"its reads differ from --reference at over {_MOST_UNCALLED} places in {gene.symbol}",
            fix="Give the reference that they were aligned to. Bisulfite reads cannot be screened.",
        )
    variants = [*called, *review.uncalled]
    sites = merge_windows(variant.allele[:2] for variant in variants)
    normal = pile_up(pair.normal, gene.chrom, sites, settings) if pair.normal else None
    for variant in variants:
        _check(locus, variant, tumour.support(variant.allele), normal)
    for one, other in combinations([variant.allele for variant in variants if not variant.refuted], 2):
        if abs(one.start - other.start) <= _PHASING_BP and (phase := tumour.phase(one, other)) != "unknown":
            review.phases[frozenset((one, other))] = phase
    return review


def _coverage(locus: Locus, sample: str, tumour: Pileup) -> Review:
    gene, settings = locus.gene, locus.settings
    needed = settings.min_depth(locus.assay or "panel")
    depths = {
        gene.locate(start).number: tumour.depth(start - _COVERAGE_MARGIN_BP, end + _COVERAGE_MARGIN_BP)
        for start, end in gene.coding_exons
    }
    rows: list[dict[str, object]] = [
        {
            "sample_id": sample,
            "gene": gene.symbol,
            "exon": exon,
            "mean_depth": depth.mean().round(1),
            "min_depth": depth.min(),
            "covered": (depth >= needed).mean().round(3),
        }
        for exon, depth in sorted(depths.items())
    ]
    overall = np.concatenate(list(depths.values()))
    thin = [
        exon for exon, depth in depths.items() if (depth >= needed).mean() < settings.min_covered_fraction
    ]
    share = (overall >= needed).mean()
    detail = f"reads cover {share:.0%} of the coding exons at depth {needed} (median {np.median(overall):g})"
    detail += f", thin in {exon_list(thin)}" if thin else ""
    if share < settings.min_covered_fraction:
        return Review(not_assessed(detail), rows)
    if Annotator(gene, locus.cohort.reference).reference is None:
        return Review(not_assessed(f"{detail}, but searching them needs --reference"), rows)
    return Review(absent(f"{detail} and show no such variant"), rows)


def _uncalled(
    locus: Locus, sample: str, tumour: Pileup, windows: Sequence[Window], called: Sequence[Variant]
) -> Iterator[Variant]:
    gene, settings = locus.gene, locus.settings
    annotate = Annotator(gene, locus.cohort.reference)
    if annotate.reference is None:
        return
    seen = list(called)
    for start, end in windows:
        bases = annotate.reference.fetch(gene.chrom, start, end)
        for allele in (
            tumour.differences(start, bases, settings.min_variant_reads, settings.min_allele_fraction)
            if bases
            else ()
        ):
            if any(_part_of(allele, other.allele) for other in seen):
                continue
            effect = annotate(allele.start, allele.ref, allele.alt)
            name = variant_name(gene.chrom, allele, effect.hgvs_c, effect.hgvs_p)
            lof = effect.consequence in locus.biomarker.loss_of_function

            seen.append(
                Variant(
                    sample, allele, effect.consequence, name, _event(locus, allele, seen), lof, called=False
                )
            )
            yield seen[-1]


def _part_of(allele: Allele, known: Allele) -> bool:
    """Whether what the reads show is a known variant, or one piece of a known multi-base change."""
    multi_base = "-" not in (known.ref, known.alt) and len(known.ref + known.alt) > 2
    return (
        allele == known
        or (bool(allele.growth) and same_indel(allele, known))
        or (multi_base and known.start <= allele.start <= known.end)
    )


def _event(locus: Locus, allele: Allele, called: Sequence[Variant]) -> object:
    """Variants within a few bases are one event, unless the reads show them in trans."""
    reach = locus.biomarker.same_event_bp + 1
    near = (
        v.event
        for v in called
        if v.allele.start - reach <= allele.end and allele.start <= v.allele.end + reach
    )
    return next(near, allele)


def _check(locus: Locus, variant: Variant, support: Support, normal: Pileup | None) -> None:
    settings = locus.settings
    in_normal = normal.support(variant.allele) if normal else None
    variant.remarks.append(f"tumour reads: {support}" if support.depth else "no tumour reads there")
    if in_normal and in_normal.depth >= _MIN_NORMAL_DEPTH:
        variant.remarks.append(f"normal reads: {in_normal.alt} of {in_normal.depth}")
        if in_normal.fraction >= _GERMLINE_FRACTION:
            variant.germline = True
        elif (
            not variant.germline
            and in_normal.alt > 1
            and in_normal.fraction > max(settings.max_normal_allele_fraction, support.fraction / 5)
        ):
            variant.refuted = "the normal has it too"
    elif not variant.called:
        variant.remarks.append("no normal reads, so it may be germline")
    if support.depth and (not variant.called or variant.germline or not variant.vaf >= 0):
        variant.measure(locus, support.alt, support.depth)
    if variant.germline:
        return
    # Long indels are clipped, not aligned, so reads that lack one say little.
    expected = support.depth * variant.vaf * (abs(variant.allele.growth) <= 10)
    if support.one_strand_only:
        variant.refuted = "all its reads lie on one strand"
    elif support.alt < settings.min_variant_reads and (
        not variant.called or support.alt * 4 < expected >= 2 * settings.min_variant_reads
    ):
        variant.refuted = "too few reads support it"
