"""A made-up sequence for any gene model, and variants on it whose effect is known by construction.

After the start codon, codon n is CODONS[n % 5], so that effects can be worked out by hand.
"""

import random
from dataclasses import dataclass, replace
from functools import cache

from labels.genes import Gene, builtin_genes

CODONS = ("CAA", "GCT", "TGG", "AAC", "GAT")  # Q A W N D
FLANK = 2000
COMPLEMENT = str.maketrans("ACGT", "TGCA")


@dataclass(frozen=True)
class Variant:
    """In VCF's form, with the Sequence Ontology term that an annotator would give it."""

    sample: str
    gene: str
    chrom: str
    pos: int
    ref: str
    alt: str
    term: str
    alt_count: int = 40
    ref_count: int = 60
    filter: str = "PASS"
    germline: bool = False

    def but(self, **changes):
        return replace(self, **changes)


def on_plus_strand(gene: Gene, bases: str) -> str:
    return bases if gene.strand == "+" else bases.translate(COMPLEMENT)[::-1]


@cache
def coding_positions(gene: Gene) -> list[int]:
    """The position of c.1, c.2 and so on."""
    exonic = (pos for low, high in gene.exons for pos in range(low, high + 1))
    return sorted((p for p in exonic if gene.cds_start <= p <= gene.cds_end), reverse=gene.strand == "-")


@cache
def sequence(gene: Gene) -> str:
    """From FLANK bases before the gene to FLANK bases after it."""
    origin = gene.start - FLANK
    bases = random.Random(gene.symbol).choices("ACGT", k=gene.end + FLANK - origin + 1)
    positions = coding_positions(gene)
    cds = "ATG" + "".join(CODONS[n % 5] for n in range(2, len(positions) // 3)) + "TAA"
    for pos, base in zip(positions, cds, strict=True):
        bases[pos - origin] = on_plus_strand(gene, base)
    left, right = ("GTAAGT", "TTTCAG") if gene.strand == "+" else ("CTGAAA", "ACTTAC")
    for (_, end), (start, _) in zip(gene.exons, gene.exons[1:], strict=False):
        bases[end + 1 - origin : end + 7 - origin] = left
        bases[start - 6 - origin : start - origin] = right
    return "".join(bases)


def write_reference(path, *genes: Gene):
    loci = (f">{g.chrom}:{g.start - FLANK}-{g.end + FLANK}\n{sequence(g)}\n" for g in genes)
    path.write_text("".join(loci))
    return path


class Locus:
    """Makes variants of one gene on one build."""

    def __init__(self, gene: str | Gene = "CDH1", build: str = "GRCh37"):
        self.gene = builtin_genes(build)[gene] if isinstance(gene, str) else gene
        self.step = 1 if self.gene.strand == "+" else -1

    def bases(self, start, end):
        origin = self.gene.start - FLANK
        return sequence(self.gene)[start - origin : end - origin + 1]

    def coding(self, number):
        return coding_positions(self.gene)[number - 1]

    def exon_end(self, number):
        """The last base of an exon, along the transcript."""
        return self.gene.exons[:: self.step][number - 1][:: self.step][1]

    def variant(self, sample, pos, ref, alt, term):
        return Variant(sample, self.gene.symbol, self.gene.chrom, pos, ref, alt, term)

    def substitution(self, sample, pos, base, term):
        """``base`` is on the transcript's strand."""
        return self.variant(sample, pos, self.bases(pos, pos), on_plus_strand(self.gene, base), term)

    def deletion(self, sample, start, end, term):
        start, end = sorted((start, end))
        bases = self.bases(start - 1, end)
        return self.variant(sample, start - 1, bases, bases[0], term)

    def insertion(self, sample, after, bases, term):
        """``after`` a position along the transcript."""
        pos = after if self.step > 0 else after - 1
        anchor = self.bases(pos, pos)
        return self.variant(sample, pos, anchor, anchor + on_plus_strand(self.gene, bases), term)

    def nonsense(self, sample, codon=100):
        """CAA to TAA; ``codon`` is a multiple of 5, as below."""
        return self.substitution(sample, self.coding(3 * codon - 2), "T", "stop_gained")

    def missense(self, sample, codon=120):
        return self.substitution(sample, self.coding(3 * codon - 2), "G", "missense_variant")

    def silent(self, sample, codon=140):
        return self.substitution(sample, self.coding(3 * codon), "G", "synonymous_variant")

    def frameshift(self, sample, codon=200):
        pos = self.coding(3 * codon - 2)
        return self.deletion(sample, pos, pos, "frameshift_variant")

    def splice(self, sample, intron=3):
        return self.substitution(sample, self.exon_end(intron) + self.step, "A", "splice_donor_variant")

    def start_lost(self, sample):
        return self.substitution(sample, self.coding(1), "G", "start_lost")
