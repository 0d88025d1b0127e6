"""Gene models: one transcript a gene, and where a position lies in it."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate
from typing import Literal, NamedTuple

from labels.genome import BUILDS, Build, resource_rows

Strand = Literal["+", "-"]


class Place(NamedTuple):
    """Part of a transcript; exons and introns are numbered from its 5' end, flanks are 0."""

    kind: Literal["exon", "intron", "upstream", "downstream"]
    number: int

    def __str__(self) -> str:
        return f"{self.kind} {self.number}" if self.number else self.kind


class Junction(NamedTuple):
    """The nearest splice junction.

    ``offset`` runs along the transcript and skips 0: a donor's first intronic base is +1 and its
    last exonic base -1; an acceptor's last intronic base is -1 and its first exonic base +1.
    """

    site: Literal["donor", "acceptor"]
    intron: int
    offset: int

    @property
    def intronic(self) -> bool:
        return (self.offset > 0) == (self.site == "donor")


@dataclass(frozen=True)
class Gene:
    """One transcript. Exons ascend along the chromosome, and the CDS includes the stop codon.

    ``build`` is None for a model from a file that does not name its build.
    """

    symbol: str
    build: Build | None
    chrom: str
    strand: Strand
    exons: tuple[tuple[int, int], ...]
    cds_start: int
    cds_end: int
    transcript: str = ""
    aliases: tuple[str, ...] = ()

    @property
    def start(self) -> int:
        return self.exons[0][0]

    @property
    def end(self) -> int:
        return self.exons[-1][1]

    @property
    def tss(self) -> int:
        """The first transcribed base."""
        return self.start if self.strand == "+" else self.end

    @cached_property
    def coding_exons(self) -> tuple[tuple[int, int], ...]:
        """The coding part of each exon that has one."""
        clipped = ((max(low, self.cds_start), min(high, self.cds_end)) for low, high in self.exons)
        return tuple((low, high) for low, high in clipped if low <= high)

    @cached_property
    def coding_offsets(self) -> tuple[int, int]:
        """Where the CDS begins and ends in the spliced transcript."""
        first, last = sorted(self.spliced(pos) for pos in (self.cds_start, self.cds_end))
        return first, last

    def exon_number(self, index: int) -> int:
        """The number, counted from the 5' end, of ``exons[index]``."""
        return index + 1 if self.strand == "+" else len(self.exons) - index

    def exons_between(self, start: int, end: int) -> list[int]:
        """Numbers of the exons that overlap an interval, ascending."""
        return sorted(
            self.exon_number(index)
            for index, (low, high) in enumerate(self.exons)
            if low <= end and high >= start
        )

    def locate(self, pos: int) -> Place:
        if not self.start <= pos <= self.end:
            before = (pos < self.start) == (self.strand == "+")
            return Place("upstream" if before else "downstream", 0)
        index = self._exon_at_or_before(pos)
        if pos <= self.exons[index][1]:
            return Place("exon", self.exon_number(index))
        return Place("intron", min(self.exon_number(index), self.exon_number(index + 1)))

    def junction(self, pos: int) -> Junction | None:
        """The junction nearest to a position; None for a gene with one exon."""
        sign = 1 if self.strand == "+" else -1
        exons = [exon[::sign] for exon in self.exons[::sign]]
        # Only the introns on either side of the exon at or before the position can be nearest.
        near = self.exon_number(self._exon_at_or_before(pos))
        junctions = []
        for intron in range(max(near - 1, 1), min(near + 1, len(exons))):
            past_donor = sign * (pos - exons[intron - 1][1])
            past_acceptor = sign * (pos - exons[intron][0])
            junctions.append(Junction("donor", intron, past_donor - (past_donor <= 0)))
            junctions.append(Junction("acceptor", intron, past_acceptor + (past_acceptor >= 0)))
        return min(junctions, key=lambda junction: abs(junction.offset), default=None)

    def spliced(self, pos: int) -> int:
        """The place of an exonic base in the spliced transcript, continued into the flanks."""
        index = self._exon_at_or_before(pos)
        from_left = self._bases_before[index] + pos - self.exons[index][0] + 1
        return from_left if self.strand == "+" else self._bases_before[-1] - from_left + 1

    def cdna(self, pos: int) -> str:
        """The HGVS coding position: ``1137``, ``1320+5``, ``-20`` or ``*14``."""
        if self.locate(pos).kind == "intron":
            index = self._exon_at_or_before(pos)
            sign = 1 if self.strand == "+" else -1
            edges = (self.exons[index][1], self.exons[index + 1][0])[::sign]
            edge = min(edges, key=lambda edge: abs(pos - edge))
            return f"{self.cdna(edge)}{sign * (pos - edge):+d}"
        first, last = self.coding_offsets
        offset = self.spliced(pos)
        if offset > last:
            return f"*{offset - last}"
        return str(offset - first + (offset >= first))

    def _exon_at_or_before(self, pos: int) -> int:
        return max(0, bisect_right(self.exons, pos, key=lambda exon: exon[0]) - 1)

    @cached_property
    def _bases_before(self) -> list[int]:
        return list(accumulate((high - low + 1 for low, high in self.exons), initial=0))


def parse_exons(text: str) -> tuple[tuple[int, int], ...]:
    """Exons written as ``100-200,300-400``, in ascending order."""
    bounds = (exon.split("-") for exon in text.split(","))
    return tuple(sorted((int(low), int(high)) for low, high in bounds))


@cache
def builtin_genes(build: Build) -> dict[str, Gene]:
    """The gene models that ship with the package, by symbol."""
    return {
        row["symbol"]: Gene(
            row["symbol"],
            build,
            row["chrom"],
            "+" if row["strand"] == "+" else "-",
            parse_exons(row["exons"]),
            int(row["cds_start"]),
            int(row["cds_end"]),
            row["transcript"],
            tuple(row["aliases"].split(",")),
        )
        for row in resource_rows("genes.tsv")
        if row["build"] == build
    }


def builtin_models(symbol: str) -> list[Gene]:
    """A gene's shipped model on each build; empty for any other gene."""
    return [builtin_genes(build)[symbol] for build in BUILDS if symbol in builtin_genes(build)]
