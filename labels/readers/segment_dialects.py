"""Each copy-number caller's columns, and how they give total and minor copy number."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from labels.core.headers import Names
from labels.readers.columns import CHROM

Numbers = Mapping[str, np.ndarray]
Copies = tuple[np.ndarray, np.ndarray]

START = ("start", "loc.start", "startpos", "start_position", "seg_start", "Start.bp", "Start_Position.bp.")
END = ("end", "loc.end", "endpos", "end_position", "seg_end", "End.bp", "End_Position.bp.")
TOTAL = ("total_cn", "tot_cn", "total", "tcn", "cn", "copy_number", "total_copy_number", "Modal_Total_CN")
MINOR = ("minor_cn", "minor", "lcn", "minor_copy_number", "minor_allele")
MAJOR = ("major_cn", "major", "major_copy_number", "major_allele")


def total_and_minor(values: Numbers) -> Copies:
    return values["total_cn"], values["minor_cn"]


def two_alleles(values: Numbers) -> Copies:
    """The alleles come in either order. Where one is unknown, a total may still be given."""
    first, second = values["major_cn"], values["minor_cn"]
    total = first + second
    return np.where(np.isnan(total), values.get("total_cn", total), total), np.minimum(first, second)


def total_and_baf(values: Numbers) -> Copies:
    """The oldest PURPLE gives the major allele's share, or 0 where it has none."""
    total, share = values["total_cn"], values["baf"]
    return total, np.where(share > 0, (1 - share) * total, np.nan)


def commoner_state(values: Numbers) -> Copies:
    """Battenberg gives a subclonal segment two states, and the first is not always in most cells."""
    total, minor = two_alleles(values)
    if not {"share", "second_major", "second_minor"} <= values.keys():
        return total, minor
    second = two_alleles({"major_cn": values["second_major"], "minor_cn": values["second_minor"]})
    rarer = values["share"] < 0.5
    return np.where(rarer, second[0], total), np.where(rarer, second[1], minor)


def total_only(values: Numbers) -> Copies:
    return values["total_cn"], np.full(len(values["total_cn"]), np.nan)


def no_copies(values: Numbers) -> Copies:
    return np.full(len(values["start"]), np.nan), np.full(len(values["start"]), np.nan)


@dataclass(frozen=True)
class Dialect:
    """``required`` columns identify it. ``lacks`` says why it cannot show LOH, if it cannot."""

    required: Mapping[str, Names]
    copies: Callable[[Numbers], Copies]
    optional: Mapping[str, Names] | None = None
    zero_based: bool = False
    lacks: str = ""

    @property
    def identifying(self) -> dict[str, Names]:
        return {"chrom": CHROM, "start": START, "end": END, **self.required}


_NO_ALLELES = "it has total copy number only, and no minor allele"

# The first that fits is used. FACETS' two fits are never mixed.
DIALECTS = {
    "FACETS": Dialect(
        {"total_cn": "tcn.em", "minor_cn": "lcn.em"}, total_and_minor, {"cell_fraction": "cf.em"}
    ),
    "ASCAT": Dialect({"major_cn": "nMajor", "minor_cn": "nMinor"}, two_alleles),
    "ascatNgs": Dialect({"total_cn": "Tumour TCN", "minor_cn": "Tumour BCN"}, total_and_minor),
    "Sequenza": Dialect({"total_cn": "CNt", "major_cn": "A", "minor_cn": "B"}, two_alleles),
    "scarHRD": Dialect({"major_cn": "A_cn", "minor_cn": "B_cn"}, two_alleles, {"total_cn": "total_cn"}),
    "PURPLE": Dialect(
        {"total_cn": "copyNumber", "minor_cn": ("minorAlleleCopyNumber", "minorAllelePloidy")},
        total_and_minor,
    ),
    "early PURPLE": Dialect({"total_cn": "copyNumber", "baf": "actualBAF"}, total_and_baf),
    "CNVkit": Dialect({"total_cn": "cn", "major_cn": "cn1", "minor_cn": "cn2"}, two_alleles, zero_based=True),
    "ABSOLUTE": Dialect(
        {"major_cn": "Modal_HSCN_1", "minor_cn": "Modal_HSCN_2"}, two_alleles, {"total_cn": TOTAL}
    ),
    "Battenberg": Dialect(
        {"major_cn": "nMaj1_A", "minor_cn": "nMin1_A"},
        commoner_state,
        {"share": "frac1_A", "second_major": "nMaj2_A", "second_minor": "nMin2_A"},
    ),
    "PureCN": Dialect({"total_cn": "C", "minor_cn": "M"}, total_and_minor),
    "total and minor": Dialect(
        {"total_cn": TOTAL, "minor_cn": MINOR}, total_and_minor, {"cell_fraction": ("cell_fraction", "cf")}
    ),
    "major and minor": Dialect(
        {"major_cn": MAJOR, "minor_cn": MINOR}, two_alleles, {"cell_fraction": "cell_fraction"}
    ),
    "CNVkit without SNPs": Dialect(
        {"total_cn": "cn", "log_ratio": "log2"}, total_only, zero_based=True, lacks=_NO_ALLELES
    ),
    "total": Dialect({"total_cn": (*TOTAL, "tcn.em", "CNt")}, total_only, lacks=_NO_ALLELES),
    "SEG": Dialect(
        {"log_ratio": ("seg.mean", "Segment_Mean", "log2")},
        no_copies,
        lacks="it has log ratios only, as a .seg file does, and no allele-specific copy number",
    ),
}
ASCAT_NGS_COLUMNS = ("index", "chrom", "start", "end", "Normal TCN", "Normal BCN", "Tumour TCN", "Tumour BCN")
USER_COLUMNS = ("sample_id", "chrom", "start", "end", "total_cn", "major_cn", "minor_cn", "cell_fraction")


def user_dialect(names: Mapping[str, str]) -> Dialect:
    """For a table whose columns the user names; the others go by their usual names."""
    if "major_cn" in names:
        return Dialect({"minor_cn": MINOR, **names}, two_alleles)
    return Dialect({"total_cn": TOTAL, "minor_cn": MINOR, **names}, total_and_minor)


def dialects_with(names: Mapping[str, str]) -> dict[str, Dialect]:
    """Every dialect, with the user's names for the sample and the position; or the user's own."""
    if names.keys() & {"total_cn", "major_cn", "minor_cn"}:
        return {"named by options": user_dialect(names)}
    return {
        name: replace(dialect, required={**dialect.required, **names}) for name, dialect in DIALECTS.items()
    }
