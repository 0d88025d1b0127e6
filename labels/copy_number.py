"""The copy-number state at a position, and whether a profile shows anything at all."""

from dataclasses import dataclass
from math import isnan, nan

import numpy as np
import pandas as pd

from labels.genome import AUTOSOMES

# A profile is flat when less than this share of its autosomes departs from one copy a parent.
FLAT_FRACTION = 0.01
MIN_PURITY = 0.3
MAX_GAP_BP = 10_000_000
STATE_COLUMNS = ["start", "end", "total_cn", "minor_cn", "cell_fraction"]


@dataclass(frozen=True)
class CopyState:
    """Copies at one position. Unknown numbers are NaN, and unknown LOH is None."""

    total: float = nan
    minor: float = nan
    cell_fraction: float = nan
    loh: bool | None = None
    detail: str = "no segments"


def state_on_chromosome(rows: np.ndarray, pos: int, max_gap_bp: int = MAX_GAP_BP) -> CopyState:
    """The state at a position, from the ``STATE_COLUMNS`` of a tumour's segments on its chromosome.

    Callers bound segments by SNPs, so a position can fall between two. It takes their state when
    both agree on LOH and the gap is at most ``max_gap_bp``; otherwise LOH is unknown.
    """
    starts, ends = rows[:, 0], rows[:, 1]
    inside = rows[(starts <= pos) & (ends >= pos)]
    if len(inside):
        return _agreed(inside, "" if len(inside) == 1 else "in overlapping segments")
    before, after = rows[ends < pos], rows[starts > pos]
    if not (len(before) and len(after)):
        return CopyState(detail="no segment covers the position")
    sides = np.stack([before[before[:, 1].argmax()], after[after[:, 0].argmin()]])
    if (gap := sides[1, 0] - sides[0, 1] - 1) > max_gap_bp:
        return CopyState(detail=f"in a {gap / 1e6:.1f} Mb gap between segments")
    return _agreed(sides, "between two segments")


def _agreed(rows: np.ndarray, where: str) -> CopyState:
    states = [_state(*row[2:].tolist()) for row in rows]
    if not where:
        return states[0]
    details = " and ".join(dict.fromkeys(state.detail for state in states))
    if len({state.loh for state in states}) > 1:
        return CopyState(detail=f"LOH unknown: {where} that disagree, {details}")
    total, minor, fraction = np.where((rows == rows[0]).all(axis=0), rows[0], nan)[2:].tolist()
    return CopyState(total, minor, fraction, states[0].loh, f"{where}: {details}")


def _state(total: float, minor: float, cell_fraction: float) -> CopyState:
    if isnan(total) and isnan(minor):
        return CopyState(detail="copy number unknown")
    if isnan(minor):
        kind = "LOH unknown"
    elif minor > 0:
        kind = "no LOH"
    elif isnan(total):
        kind = "LOH"
    else:
        names = {0: "homozygous deletion", 1: "LOH by deletion", 2: "copy-neutral LOH"}
        kind = names.get(int(total), "LOH with gain")
    total_text, minor_text = ("unknown" if isnan(n) else f"{n:g}" for n in (total, minor))
    detail = f"{kind} (total {total_text}, minor {minor_text})"
    return CopyState(total, minor, cell_fraction, None if isnan(minor) else minor == 0, detail)


def copy_number_doubt(purity: float, purity_failed: bool, flat: bool, min_purity: float = MIN_PURITY) -> str:
    """Why a tumour's profile could hide a loss; empty if nothing suggests that."""
    if purity < min_purity:
        return f"purity {purity:g} is under {min_purity:g}"
    if purity_failed:
        return "the caller could not fit a purity"
    return "the whole copy-number profile is flat" if flat else ""


def flat_profiles(segments: pd.DataFrame) -> pd.Series:
    """By sample, whether the profile is diploid throughout, as that of normal tissue is.

    A table that holds a single chromosome is an excerpt, and is never flat.
    """
    rows = segments[segments["chrom"].isin(AUTOSOMES) & segments["total_cn"].notna()]
    length = rows["end"] - rows["start"] + 1
    altered = (rows["total_cn"] != 2) | (rows["minor_cn"] == 0)
    by_sample = rows.assign(length=length, altered=length * altered).groupby("sample_id")
    sums = by_sample[["length", "altered"]].sum()
    return (sums["altered"] < FLAT_FRACTION * sums["length"]) & (by_sample["chrom"].nunique() > 1)
