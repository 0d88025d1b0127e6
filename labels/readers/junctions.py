"""A structural variant as a junction between two breakends.

Strand ``+`` means that the sequence left of the break is kept, ``-`` that to its right, and an
empty strand is unknown. A breakend that was not placed has an empty chromosome and position 0.
"""

from functools import lru_cache
from typing import NamedTuple

from labels.genome import CHROMOSOMES

# Delly's CT, which cBioPortal keeps as Connection_Type.
CONNECTIONS = {"3to5": "+-", "5to3": "-+", "3to3": "++", "5to5": "--"}
_TYPE_OF_STRANDS = {"+-": "DEL", "-+": "DUP", "++": "INV", "--": "INV"}
_STRANDS_OF_TYPE = {"DEL": "+-", "DUP": "-+"}
_TYPE_WORDS = {"DEL": "DEL", "DUP": "DUP", "TANDEM": "DUP", "INV": "INV", "INS": "INS"}
_TYPE_NAMES = {
    "DEL": "deletion",
    "DUP": "duplication",
    "INV": "inversion",
    "INS": "insertion",
    "BND": "junction",
}
_ORDER = {chrom: rank for rank, chrom in enumerate(CHROMOSOMES)}


class Breakend(NamedTuple):
    chrom: str = ""
    pos: int = 0
    strand: str = ""
    gene: str = ""

    def __str__(self) -> str:
        return f"{self.chrom}:{self.pos:,}" if self.pos else "an unplaced sequence"


class Call(NamedTuple):
    """``type`` is DEL, DUP, INV, INS, TRA, or BND where the caller says too little."""

    sample_id: str
    caller: str
    chrom1: str
    pos1: int
    strand1: str
    gene1: str
    chrom2: str
    pos2: int
    strand2: str
    gene2: str
    type: str
    germline: bool


def make_call(
    sample_id: str,
    caller: str,
    first: Breakend,
    second: Breakend,
    stated_type: str = "",
    germline: bool = False,
) -> Call:
    """Put the breakends in genome order, and give every caller's junction the same type and strands."""
    if _genome_order(second) < _genome_order(first):
        first, second = second, first
    kind = _stated(stated_type)
    if not second.pos:
        kind = "BND"
    elif first.chrom != second.chrom:
        kind = "TRA"
    elif kind in _STRANDS_OF_TYPE:
        # BEDPE writers disagree on what a strand is; a stated deletion or duplication leaves no doubt.
        left, right = _STRANDS_OF_TYPE[kind][0], _STRANDS_OF_TYPE[kind][1]
        first, second = first._replace(strand=left), second._replace(strand=right)
    elif kind != "INS":
        kind = _TYPE_OF_STRANDS.get(first.strand + second.strand, kind)
    return Call(sample_id, caller, *first, *second, kind, germline)


def _genome_order(end: Breakend) -> tuple[bool, int, str, int]:
    return not end.pos, _ORDER.get(end.chrom, len(_ORDER)), end.chrom, end.pos


@lru_cache(maxsize=256)
def _stated(words: str) -> str:
    return next((kind for word, kind in _TYPE_WORDS.items() if word in words.upper()), "BND")


class Junction(NamedTuple):
    """A junction after the callers' reports of it were merged."""

    sample_id: str
    first: Breakend
    second: Breakend
    type: str
    callers: tuple[str, ...]
    germline: bool

    @property
    def span(self) -> int:
        """The bases between the breakends of a junction within one chromosome."""
        return self.second.pos - self.first.pos - 1

    def __str__(self) -> str:
        if self.type == "TRA":
            return f"t({self.first.chrom};{self.second.chrom}) {self.first} to {self.second}"
        if not self.second.pos:
            names = "::".join(end.gene for end in (self.first, self.second) if end.gene)
            return f"breakend at {self.first}" if self.first.pos else f"{names} rearrangement"
        return f"{_TYPE_NAMES[self.type]} {self.first}-{self.second.pos:,}"
