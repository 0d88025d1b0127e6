"""Small variants in one form: MAF's, with no anchor base and ``-`` for no bases."""

from typing import NamedTuple

REPEAT_REACH = 30
_COMPLEMENT = str.maketrans("ACGTN", "TGCAN")


class Allele(NamedTuple):
    """``start`` to ``end`` are the bases replaced; for an insertion, the two that flank it."""

    start: int
    end: int
    ref: str
    alt: str

    @property
    def is_insertion(self) -> bool:
        return self.ref == "-"

    @property
    def growth(self) -> int:
        """Bases gained, or lost if negative."""
        return len(self.alt.strip("-")) - len(self.ref.strip("-"))


def minimal_allele(pos: int, ref: str, alt: str) -> Allele:
    """Trim the bases that the alleles share; takes VCF's form or MAF's."""
    if ref in ("-", ""):
        return Allele(pos, pos + 1, "-", alt)
    alt = alt.strip("-")
    if ref == alt:
        return Allele(pos, pos + len(ref) - 1, ref, alt)
    # The end goes first, so that an indel in a repeat stays as far left as it was written.
    while ref and alt and ref[-1] == alt[-1]:
        ref, alt = ref[:-1], alt[:-1]
    while ref and alt and ref[0] == alt[0]:
        pos, ref, alt = pos + 1, ref[1:], alt[1:]
    if not ref:
        return Allele(pos - 1, pos, "-", alt)
    return Allele(pos, pos + len(ref) - 1, ref, alt or "-")


def reverse_complement(bases: str) -> str:
    return bases.translate(_COMPLEMENT)[::-1]


def same_indel(first: Allele, second: Allele) -> bool:
    """Whether two nearby indels can be one event written at two places in a repeat.

    Moving an indel along a repeat rotates its bases by the distance moved.
    """
    if first.growth != second.growth or not all("-" in (a.ref, a.alt) for a in (first, second)):
        return False
    shift = second.start - first.start
    before, after = ((allele.ref + allele.alt).strip("-") for allele in (first, second))
    turn = shift % max(1, len(before))
    return abs(shift) <= REPEAT_REACH and before[turn:] + before[:turn] == after
