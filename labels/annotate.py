"""What a small variant does to a gene, from the gene model and the reference sequence."""

from functools import cached_property
from itertools import product
from typing import NamedTuple

from labels.alleles import Allele, minimal_allele, reverse_complement
from labels.genes import Gene
from labels.readers.fasta import Reference

_AMINO_ACIDS = "FFLLSSSSYY**CC*WLLLLPPPPHHQQRRRRIIIMTTTTNNKKSSRRVVVVAAAADDEEGGGG"
_CODONS = dict(zip(map("".join, product("TCAG", repeat=3)), _AMINO_ACIDS, strict=True))
# The Sequence Ontology's splice region: these many bases into the intron and into the exon.
_REGION_INTRON, _REGION_EXON = 8, 3
_LONGEST_SHIFT = 1000


class Effect(NamedTuple):
    """A class of ``labels.consequences``, with HGVS names where they can be given."""

    consequence: str
    hgvs_c: str
    hgvs_p: str = ""


class Annotator:
    """Annotates variants on one gene.

    Without a reference, a coding change that keeps the frame is ``unknown``, and indels are named
    where the caller put them.
    """

    def __init__(self, gene: Gene, reference: Reference | None = None) -> None:
        self.gene = gene
        covers = reference is not None and reference.covers(gene.chrom, gene.start, gene.end)
        self.reference = reference if covers else None

    def __call__(self, pos: int, ref: str, alt: str) -> Effect:
        """The effect of one allele, written as in a VCF or as in a MAF."""
        allele = self._shifted(minimal_allele(pos, ref, alt), -1)
        name = self._name(self._shifted(allele, 1 if self.gene.strand == "+" else -1))
        if self._hits_splice_site(allele):
            return Effect("splice_site", name)
        consequence, protein = self._coding(allele) or (self._noncoding(allele), "")
        if consequence in ("silent", "utr", "intron") and self._in_splice_region(allele):
            consequence = "splice_region"
        return Effect(consequence, name, protein)

    def _hits_splice_site(self, allele: Allele) -> bool:
        exons = self.gene.exons
        sites = [end + 1 for _, end in exons[:-1]] + [start - 2 for start, _ in exons[1:]]
        return any(_alters(allele, site, site + 1) for site in sites)

    def _in_splice_region(self, allele: Allele) -> bool:
        junctions = (self.gene.junction(pos) for pos in (allele.start, allele.end))
        return any(
            abs(junction.offset) <= (_REGION_INTRON if junction.intronic else _REGION_EXON)
            for junction in junctions
            if junction
        )

    def _noncoding(self, allele: Allele) -> str:
        if self.gene.exons_between(allele.start, allele.end):
            return "utr"
        return "intron" if self.gene.locate(allele.start).kind == "intron" else "flank"

    def _coding(self, allele: Allele) -> tuple[str, str] | None:
        gene = self.gene
        if not (
            _alters(allele, gene.cds_start, gene.cds_end) and gene.exons_between(allele.start, allele.end)
        ):
            return None
        first = gene.coding_offsets[0]
        low, high = self._replaced(allele)
        if self.reference is None:
            if low < first + 2 and not allele.is_insertion:
                return ("start_lost" if low >= first - 1 and not allele.growth else "unknown"), ""
            return ("frameshift" if allele.growth % 3 else "unknown"), ""
        mutant = self._mrna[:low] + self._along(allele.alt) + self._mrna[high:]
        # A change that starts in the 5' UTR moves the start codon, if it leaves one.
        begin = first - 1 + (allele.growth if low < first - 1 else 0)
        if low < first + 2 and mutant[begin : begin + 3] != self._mrna[first - 1 : first + 2]:
            return "start_lost", "p.M1?"
        return _protein_change(self._protein, translate(mutant[begin:]), allele.growth)

    def _replaced(self, allele: Allele) -> tuple[int, int]:
        """The slice of the spliced transcript that the allele replaces."""
        gene = self.gene
        if allele.is_insertion:
            left, right = (allele.start, allele.end)[:: 1 if gene.strand == "+" else -1]
            at = gene.spliced(left) if gene.locate(left).kind == "exon" else gene.spliced(right) - 1
            return at, at
        low, high = sorted(gene.spliced(pos) for pos in (allele.start, allele.end))
        return max(0, low - 1), high

    def _name(self, allele: Allele) -> str:
        ref, alt = self._along(allele.ref), self._along(allele.alt)
        span = self._span(allele.start, allele.end)
        if not ref:
            start = allele.start - len(alt) + 1 if self.gene.strand == "+" else allele.end
            if self._bases(start, start + len(alt) - 1) == allele.alt:
                return f"c.{self._span(start, start + len(alt) - 1)}dup"
            return f"c.{span}ins{alt}"
        if len(ref) == len(alt) == 1:
            return f"c.{span}{ref}>{alt}"
        return f"c.{span}delins{alt}" if alt else f"c.{span}del"

    def _span(self, start: int, end: int) -> str:
        ends = sorted({start, end}, reverse=self.gene.strand == "-")
        return "_".join(self.gene.cdna(pos) for pos in ends)

    def _shifted(self, allele: Allele, step: int) -> Allele:
        """An indel moved as far as its repeat allows, to the right (+1) or left (-1)."""
        if "-" not in (allele.ref, allele.alt):
            return allele
        start, end = allele.start, allele.end
        bases = (allele.ref + allele.alt).strip("-")
        outside = 0 if allele.is_insertion else 1
        for _ in range(_LONGEST_SHIFT):
            beside = end + outside if step > 0 else start - outside
            if not bases or self._bases(beside, beside) != bases[0 if step > 0 else -1]:
                break
            start, end, bases = start + step, end + step, bases[step:] + bases[:step]
        return Allele(start, end, *(("-", bases) if allele.is_insertion else (bases, "-")))

    def _along(self, bases: str) -> str:
        bases = bases.strip("-")
        return bases if self.gene.strand == "+" else reverse_complement(bases)

    def _bases(self, start: int, end: int) -> str:
        return self.reference.fetch(self.gene.chrom, start, end) if self.reference else ""

    @cached_property
    def _mrna(self) -> str:
        return self._along("".join(self._bases(*exon) for exon in self.gene.exons))

    @cached_property
    def _protein(self) -> str:
        first, last = self.gene.coding_offsets
        return translate(self._mrna[first - 1 : last])

    def reads_through(self) -> bool:
        """Whether the CDS is one open reading frame, as it is on the model's own build."""
        first, last = self.gene.coding_offsets
        return self.reference is None or len(self._protein) >= (last - first + 1) // 3


def translate(bases: str) -> str:
    """The protein up to and including its first stop."""
    codons = (bases[start : start + 3] for start in range(0, len(bases) - 2, 3))
    before, stop, _ = "".join(_CODONS.get(codon, "X") for codon in codons).partition("*")
    return before + stop


def _alters(allele: Allele, low: int, high: int) -> bool:
    if allele.is_insertion:
        return low <= allele.start < high
    return allele.start <= high and allele.end >= low


def _shared_length(first: str, second: str) -> int:
    differences = (n for n, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


def _protein_change(normal: str, mutant: str, growth: int) -> tuple[str, str]:
    """The class and HGVS name of the difference between two proteins."""
    same = _shared_length(normal, mutant)
    if same >= len(normal):
        return ("utr", "") if growth else ("silent", "p.=")
    residue, new = f"p.{normal[same]}{same + 1}", mutant[same : same + 1]
    if normal[same] == "*":
        return "stop_lost", f"{residue}{new}ext*"
    if growth % 3:
        length = len(mutant) - same if mutant.endswith("*") else "?"
        return "frameshift", f"{residue}*" if new == "*" else f"{residue}{new}fs*{length}"
    if len(mutant) < len(normal) + growth // 3:
        at = len(mutant) - 1
        return "nonsense", f"p.{normal[min(at, len(normal) - 1)]}{at + 1}*"
    return ("inframe" if growth else "missense"), _inframe_name(normal, mutant, same)


def _inframe_name(normal: str, mutant: str, same: int) -> str:
    tail = _shared_length(normal[same:][::-1], mutant[same:][::-1])
    lost, gained = normal[same : len(normal) - tail], mutant[same : len(mutant) - tail]

    def span(first: int, last: int) -> str:
        return "_".join(f"{normal[at - 1]}{at}" for at in sorted({first, last}))

    if not lost:
        if normal[:same].endswith(gained):
            return f"p.{span(same - len(gained) + 1, same)}dup"
        return f"p.{span(same, same + 1)}ins{gained}"
    where = span(same + 1, same + len(lost))
    if len(lost) == len(gained) == 1:
        return f"p.{where}{gained}"
    return f"p.{where}delins{gained}" if gained else f"p.{where}del"
