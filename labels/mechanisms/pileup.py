"""What aligned reads show at a gene: depth, support for a variant, uncalled variants and phase."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import nan
from typing import Literal

import numpy as np

from labels.alleles import Allele, same_indel
from labels.readers.alignments import Read

Phase = Literal["cis", "trans", "unknown"]

# A read counts against an indel only if it runs this far past it: shorter ends get clipped instead.
_INDEL_MARGIN_BP = 5
_COMPLEX_REACH_BP = 10
_MIN_PHASING_FRAGMENTS = 3
_STRAND_BIAS_P = 0.01


def carries(read: Read, allele: Allele) -> bool | None:
    """Whether a read has the allele; None if it cannot tell."""
    if allele.growth:
        if any(_is_same_event(indel, allele) for indel in read.indels):
            return True
        spans = read.start <= allele.start - _INDEL_MARGIN_BP and read.end >= allele.end + _INDEL_MARGIN_BP
        return False if spans else None
    if read.start > allele.start or read.end < allele.end:
        return None
    seen = read.bases[allele.start - read.start : allele.end - read.start + 1]
    return None if "N" in seen else seen == allele.alt


def _is_same_event(indel: Allele, allele: Allele) -> bool:
    """Reads do not spell out deleted bases, so deletions are matched by length and place."""
    if allele.is_insertion:
        return same_indel(indel, allele)
    return indel.growth == allele.growth and abs(indel.start - allele.start) <= _COMPLEX_REACH_BP


@dataclass(frozen=True)
class Support:
    """Fragments with and without a variant; the strand counts are of reads."""

    alt: int
    depth: int
    alt_forward: int
    alt_reverse: int
    forward_share: float

    @property
    def fraction(self) -> float:
        return self.alt / self.depth if self.depth else nan

    @property
    def one_strand_only(self) -> bool:
        """Whether all variant reads lie on one strand, beyond chance given the other reads there."""
        if bool(self.alt_forward) == bool(self.alt_reverse):
            return False
        share = self.forward_share if self.alt_forward else 1 - self.forward_share
        return bool(share ** (self.alt_forward + self.alt_reverse) < _STRAND_BIAS_P)

    def __str__(self) -> str:
        strands = f"{self.alt_forward} forward, {self.alt_reverse} reverse reads"
        return f"{self.alt} of {self.depth} fragments ({strands})"


class Pileup:
    """The reads of one sample over some windows of one chromosome."""

    def __init__(self, reads: Iterable[Read]) -> None:
        self.reads = list(reads)
        self._starts = np.array([read.start for read in self.reads], dtype=int)
        self._ends = np.array([read.end for read in self.reads], dtype=int)

    def over(self, start: int, end: int) -> list[Read]:
        return [self.reads[row] for row in np.flatnonzero((self._starts <= end) & (self._ends >= start))]

    def depth(self, start: int, end: int) -> np.ndarray:
        """Reads with a reliable base, or a deletion, at each position."""
        depth: np.ndarray = self.letters(start, end).sum(axis=0)
        return depth

    def support(self, allele: Allele) -> Support:
        strands = Counter((has, read.reverse) for read, has in self._verdicts(allele))
        fragments = self._fragments(allele)
        forward = strands[True, False] + strands[False, False]
        return Support(
            sum(fragments.values()),
            len(fragments),
            strands[True, False],
            strands[True, True],
            forward / max(1, strands.total()),
        )

    def phase(self, first: Allele, second: Allele) -> Phase:
        """Cis or trans, from the fragments that cover both variants."""
        at_first, at_second = self._fragments(first), self._fragments(second)
        seen = Counter((at_first[name], at_second[name]) for name in at_first.keys() & at_second.keys())
        # A later variant on the same copy leaves fragments with the earlier one alone, but never the reverse.
        together, apart = seen[True, True], min(seen[True, False], seen[False, True])
        if max(together, apart) < _MIN_PHASING_FRAGMENTS or min(together, apart) * 4 > max(together, apart):
            return "unknown"
        return "cis" if together > apart else "trans"

    def differences(
        self, start: int, reference: str, min_reads: int, min_fraction: float
    ) -> Iterator[Allele]:
        """Alleles that enough reads carry over a stretch of reference."""
        end = start + len(reference) - 1
        letters = self.letters(start, end)
        needed = np.maximum(min_reads, min_fraction * letters.sum(axis=0))
        for letter, offset in np.argwhere(letters[:4] >= needed).tolist():
            if reference[offset] not in ("N", "ACGT"[letter]):
                yield Allele(start + offset, start + offset, reference[offset], "ACGT"[letter])
        for indel, reads in sorted(self._indels.items()):
            if start <= indel.start and indel.end <= end and reads >= needed[indel.start - start]:
                lost = reference[indel.start - start : indel.end - start + 1]
                yield indel if indel.is_insertion else indel._replace(ref=lost)

    @cached_property
    def _indels(self) -> Counter[Allele]:
        return Counter(indel for read in self.reads for indel in read.indels)

    def _verdicts(self, allele: Allele) -> list[tuple[Read, bool]]:
        reads = self.over(allele.start, allele.end)
        return [(read, has) for read in reads if (has := carries(read, allele)) is not None]

    def _fragments(self, allele: Allele) -> dict[str, bool]:
        """By fragment, whether it has the allele. Mates that overlap count once, and not if they disagree."""
        votes: dict[str, set[bool]] = {}
        for read, has in self._verdicts(allele):
            votes.setdefault(read.fragment, set()).add(has)
        return {name: vote.pop() for name, vote in votes.items() if len(vote) == 1}

    def letters(self, start: int, end: int) -> np.ndarray:
        """Counts of A, C, G, T and deletions (rows) at each position (columns)."""
        reads, width = self.over(start, end), end - start + 1
        letters = np.frombuffer("".join(read.bases for read in reads).encode(), dtype=np.uint8)
        lengths = np.array([len(read.bases) for read in reads], dtype=int)
        shifts = np.array([read.start for read in reads], dtype=int) - start - (lengths.cumsum() - lengths)
        columns = np.arange(len(letters)) + np.repeat(shifts, lengths)
        inside = (columns >= 0) & (columns < width)
        return np.stack(
            [np.bincount(columns[inside & (letters == code)], minlength=width) for code in b"ACGT-"]
        )
