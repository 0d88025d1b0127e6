"""Aligned reads, ddPCR plates and structural variant calls, as their tools write them."""

import random

import pandas as pd
import pysam

from labels.screen import screen_genes
from tests.builders.maf import maf_frame
from tests.builders.segments import Segment
from tests.builders.variants import FLANK, Locus, sequence
from tests.builders.vcf import CONTIGS, write_records

CDH1 = Locus("CDH1")
READ_LENGTH = 100
SVTYPE = '##INFO=<ID=SVTYPE,Number=1,Type=String,Description="Type">'


def screen(biomarker="cdh1", variants=None, segments=None, **options):
    """Evidence by sample and mechanism. Variants come with a silent call elsewhere, as in a whole MAF."""
    if variants is not None:
        elsewhere = CDH1.silent(variants[0].sample).but(gene="OTHER", chrom="1")
        options["mutations"] = maf_frame([*variants, elsewhere])
    if segments is not None:
        options["segments"] = segment_frame(segments) if isinstance(segments, list) else segments
    evidence = screen_genes(biomarker, **{"genome": "GRCh37", **options})
    return evidence.set_index(["sample_id", "mechanism"]).sort_index()


def verdict(evidence, sample, mechanism):
    return tuple(evidence.loc[(sample, mechanism), ["status", "biallelic"]].to_numpy().ravel())


def detail(evidence, sample, mechanism):
    return "".join(evidence.loc[[(sample, mechanism)], "detail"])


def segment_frame(segments):
    names = ["ID", "chrom", "loc.start", "loc.end", "tcn.em", "lcn.em", "cf.em"]
    return pd.DataFrame(segments, columns=names)


def split_profile(sample, *stretches):
    """Chromosome 16 as stretches of (last base, total, minor), from 5 Mb on."""
    segments, start = [Segment(sample, "1", 1_000_001, 120_000_000, 3, 1)], 5_000_001
    for end, *state in stretches:
        segments.append(Segment(sample, "16", start, end, *state))
        start = end + 1
    return segments


def bedpe(*junctions):
    """Each junction is (sample, chrom, pos, strand, chrom, pos, strand)."""
    rows = [(c1, p1 - 1, p1, c2, p2 - 1, p2, s1, s2, sample) for sample, c1, p1, s1, c2, p2, s2 in junctions]
    return pd.DataFrame(
        rows,
        columns=["chrom1", "start1", "end1", "chrom2", "start2", "end2", "strand1", "strand2", "sample_id"],
    )


def write_breakends(path, junctions, samples=("NORMAL", "TUMOR"), source="GRIDSS", reads=(0, 20), prefix=""):
    """Both mates of each (chrom, pos, strand, chrom, pos, strand), in the VCF standard's brackets."""
    records = []
    for number, junction in enumerate(junctions):
        ends = (junction[:3], junction[3:])
        for side in (0, 1):
            (chrom, pos, strand), (far_chrom, far_pos, far_strand) = ends[side], ends[1 - side]
            bracket = "]" if far_strand == "+" else "["
            mate = f"{bracket}{prefix}{far_chrom}:{far_pos}{bracket}"
            alt = f"N{mate}" if strand == "+" else f"{mate}N"
            info = f"SVTYPE=BND;MATEID=j{number}_{1 - side}"
            records.append(f"{chrom} {pos} j{number}_{side} N {alt} . PASS {info} VF {reads[0]} {reads[1]}")
    return write_records(path, records, samples, [f"##source={source}", SVTYPE], prefix=prefix)


def plate(*wells):
    """QuantaSoft's export for wells of (sample, island, methylated, unmethylated[, accepted])."""
    rows = []
    for number, (sample, island, methylated, unmethylated, *accepted) in enumerate(wells):
        well, accepted = f"{'ABCDEFGH'[number % 8]}{number // 8 + 1:02d}", (*accepted, 18_000)[0]
        for channel, positives in ((1, methylated), (2, unmethylated)):
            rows.append(
                (well, sample, f"Ch{channel}Unknown", island, positives, accepted - positives, accepted)
            )
    return pd.DataFrame(
        rows, columns=["Well", "Sample", "TargetType", "Target", "Positives", "Negatives", "AcceptedDroplets"]
    )


def write_reads(
    path, sample, haplotypes, depth=60, locus=CDH1, exons=None, strand=None, prefix="", reference=None
):
    """An indexed BAM, or CRAM if ``reference`` is given, of 100-base reads over some exons (all by default).

    ``haplotypes`` lists (share of the reads, the variants that they carry). With ``strand``, only reads on
    it show the variants.
    """
    gene, chance = locus.gene, random.Random(1)
    contigs = CONTIGS[gene.build]
    header = {"SQ": [{"SN": prefix + name, "LN": length} for name, length in contigs.items()]}
    header["RG"] = [{"ID": "1", "SM": sample}]
    shares, carried = zip(*haplotypes, strict=True)
    options = {"mode": "wc", "reference_filename": str(reference)} if reference else {"mode": "wb"}
    chosen = [exon for index, exon in enumerate(gene.exons) if not exons or gene.exon_number(index) in exons]
    starts = sorted(
        start
        for low, high in chosen
        for first, last in [(low - READ_LENGTH - 10, min(high, max(low, gene.cds_end)) + 10)]
        for start in (
            first + (last - first) * n // ((last - first) * depth // READ_LENGTH)
            for n in range((last - first) * depth // READ_LENGTH)
        )
    )
    with pysam.AlignmentFile(str(path), header=header, **options) as file:
        for number, start in enumerate(starts):
            read, reverse = pysam.AlignedSegment(file.header), number % 2 == 1
            variants = chance.choices(carried, shares)[0] if strand in (None, "+-"[reverse]) else []
            read.query_name, read.flag, read.mapping_quality = f"r{number}", 16 * reverse, 60
            read.reference_name, read.reference_start = prefix + gene.chrom, start - 1
            read.query_sequence, read.cigarstring = _aligned(gene, start, variants)
            read.query_qualities = [35] * read.query_length
            file.write(read)
    pysam.index(str(path))
    return path


def _aligned(gene, start, variants):
    bases, cigar, pos, end = "", "", start, start + READ_LENGTH
    origin = gene.start - FLANK
    for variant in sorted(variants, key=lambda variant: variant.pos):
        if pos <= variant.pos and variant.pos + len(variant.ref) < end:
            growth = len(variant.alt) - len(variant.ref)
            bases += sequence(gene)[pos - origin : variant.pos - origin] + variant.alt
            cigar += f"{variant.pos - pos + min(len(variant.ref), len(variant.alt))}M"
            cigar += f"{abs(growth)}{'ID'[growth < 0]}" if growth else ""
            pos = variant.pos + len(variant.ref)
    return bases + sequence(gene)[pos - origin : end - origin], f"{cigar}{end - pos}M"
