"""What every mechanism returns: the alterations it weighed, and what their absence means."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal, NamedTuple

from labels.alleles import Allele
from labels.clonality import Clonality
from labels.copy_number import CopyState
from labels.readers.junctions import Junction

INACTIVATING = (
    "somatic_lof",
    "homozygous_deletion",
    "intragenic_deletion",
    "rearrangement",
    "splice",
    "noncoding",
    "promoter_methylation",
    "germline",
)
ROLES = {
    **dict.fromkeys(INACTIVATING, "inactivating"),
    "missense_loh": "candidate",
    "low_expression": "support",
    "loh": "support",
}

Standing = Literal["hit", "doubtful", "undecided", "set_aside"]
"""A ``hit`` or a ``doubtful`` one is reported as found, but only a hit can be bi-allelic. An ``undecided``
alteration leaves its mechanism not assessed, and one that is ``set_aside`` changes nothing."""


@dataclass(eq=False)
class Finding:
    """One alteration of one gene in one tumour.

    Findings with the same ``event`` are one hit. ``state`` is the copy number that bears on the other allele.
    ``biallelic`` is filled in once all of a tumour's findings are known, unless the mechanism has settled it.
    """

    sample_id: str
    name: str
    facts: list[str]
    standing: Standing = "hit"
    start: int = 0
    end: int = 0
    event: object = ""
    state: CopyState = field(default_factory=CopyState)
    clonality: Clonality = field(default_factory=Clonality)
    biallelic: str = ""
    allele: Allele | None = None
    junction: Junction | None = None

    @property
    def found(self) -> bool:
        return self.standing in ("hit", "doubtful")

    @property
    def detail(self) -> str:
        return f"{self.name}: {'; '.join(filter(None, self.facts))}"


class Verdict(NamedTuple):
    """What a lack of findings means: ``absent`` or ``not_assessed``, and why."""

    status: str
    detail: str

    def given(self, by_reads: "Verdict | None") -> "Verdict":
        """The caller's verdict beside that of the reads. Either can show that a variant is absent."""
        if by_reads is None:
            return self
        return Verdict(
            "absent" if "absent" in (self.status, by_reads.status) else "not_assessed",
            f"{self.detail}; {by_reads.detail}",
        )


def absent(detail: str) -> Verdict:
    return Verdict("absent", detail)


def not_assessed(detail: str) -> Verdict:
    return Verdict("not_assessed", detail)


class Assessment(NamedTuple):
    """``otherwise`` gives the verdict on a tumour in which nothing was found."""

    findings: list[Finding]
    otherwise: Callable[[str], Verdict]


def exon_list(numbers: Iterable[int]) -> str:
    """``exon 3``, ``exons 3-7`` or ``exons 1, 4-5``."""
    numbers = sorted(numbers)
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda at: at[1] - at[0])]
    text = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"exons {text}" if len(numbers) > 1 else f"exon {text}"


def length_text(bases: float) -> str:
    if bases >= 1e6:
        return f"{bases / 1e6:.1f} Mb"
    return f"{bases / 1e3:.1f} kb" if bases >= 1e3 else f"{bases:.0f} bp"
