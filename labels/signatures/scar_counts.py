"""The three genomic scars, counted for a whole cohort at once by scarHRD's rules."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from labels.genome import AUTOSOMES, Build, centromeres, chromosome_lengths

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

_MB = 1_000_000


@dataclass(frozen=True)
class _Runs:
    """Sorted segments. `group` numbers one chromosome of one tumour."""

    group: Ints
    start: Ints
    end: Ints
    major: Ints
    minor: Ints

    @property
    def length(self) -> Ints:
        return self.end - self.start

    @property
    def first(self) -> Mask:
        return np.diff(self.group, prepend=-1) != 0

    @property
    def last(self) -> Mask:
        return np.diff(self.group, append=-1) != 0

    def only(self, rows: Mask) -> "_Runs":
        return _Runs(*(values[rows] for values in vars(self).values()))

    def merged(self) -> "_Runs":
        """Join successive segments of one state, across any gap."""
        opens = self.first
        opens[1:] |= (np.diff(self.major) != 0) | (np.diff(self.minor) != 0)
        return replace(self.only(opens), end=np.maximum.reduceat(self.end, np.flatnonzero(opens)))


def count_scars(segments: pd.DataFrame, samples: pd.Index, build: Build) -> pd.DataFrame:
    """Return loh, lst, tai, hrd_score and the share of the autosomes assessed, by sample."""
    runs = _runs(segments, samples)
    lengths = chromosome_lengths(build)
    assessed = np.bincount(runs.group // len(AUTOSOMES), runs.length + 1, len(samples))
    runs = runs.merged()
    bounds = np.array([centromeres(build)[chrom] for chrom in AUTOSOMES] * len(samples))
    before, after = bounds.reshape(-1, 2).T
    events = {
        "loh": _long_losses(runs),
        "lst": np.concatenate([_transitions(arm) for arm in _arms(runs, before, after)]),
        "tai": _telomeric_imbalances(runs, before, after),
    }
    counts = {
        name: np.bincount(groups // len(AUTOSOMES), minlength=len(samples)) for name, groups in events.items()
    }
    table = pd.DataFrame(counts, index=samples, dtype="Int64")
    table["hrd_score"] = table.sum(axis=1)
    table.loc[assessed == 0] = pd.NA
    table["assessed"] = (assessed / sum(lengths[chrom] for chrom in AUTOSOMES)).clip(0, 1).round(3)
    return table


def _runs(segments: pd.DataFrame, samples: pd.Index) -> _Runs:
    """Autosomal segments in whole copies. One whose alleles are unknown is left as a gap."""
    sample = samples.get_indexer(pd.Index(segments["sample_id"]))
    chrom = pd.Index(AUTOSOMES).get_indexer(pd.Index(segments["chrom"]))
    start, end, total, minor = segments[["start", "end", "total_cn", "minor_cn"]].to_numpy(float).T
    alleles = np.floor(np.maximum([total - minor, minor], 0) + 0.5)
    columns = np.array(
        [sample * len(AUTOSOMES) + chrom, start, end, alleles.max(axis=0), alleles.min(axis=0)]
    )
    columns = columns[:, (sample >= 0) & (chrom >= 0) & ~np.isnan(total + minor)].astype(np.int64)
    return _Runs(*columns[:, np.lexsort((columns[1], columns[0]))])


def _long_losses(runs: _Runs) -> Ints:
    """LOH over more than 15 Mb, but not of a whole chromosome."""
    partly_kept = np.isin(runs.group, runs.group[runs.minor > 0])
    runs = replace(runs, major=np.minimum(runs.major, 1)).only(partly_kept).merged()
    return runs.group[(runs.minor == 0) & (runs.major > 0) & (runs.length > 15 * _MB)]


def _arms(runs: _Runs, before: Ints, after: Ints) -> tuple[_Runs, _Runs]:
    """The p and q arms, each with its innermost segment ending at the centromere."""
    p = runs.only(runs.start <= before[runs.group])
    q = runs.only(runs.end >= after[runs.group])
    return (
        replace(p, end=np.where(p.last, before[p.group], p.end)),
        replace(q, start=np.where(q.first, after[q.group], q.start)),
    )


def _transitions(arm: _Runs) -> Ints:
    """Breaks between two segments of 10 Mb or more, once those under 3 Mb are smoothed away."""
    # Removing small segments one by one from the left, merging each time, spares exactly those
    # that continue the state of the last large one.
    large = arm.length >= 3 * _MB
    anchor = np.maximum.accumulate(np.where(large, np.arange(len(large)), 0))
    continues = [values[anchor] == values for values in (arm.group, arm.major, arm.minor)]
    arm = arm.only(large[anchor] & np.all(continues, axis=0)).merged()
    long = arm.length >= 10 * _MB
    adjacent = ~arm.first[1:] & (arm.start[1:] - arm.end[:-1] < 3 * _MB)
    return arm.group[1:][adjacent & long[1:] & long[:-1]]


def _telomeric_imbalances(runs: _Runs, before: Ints, after: Ints) -> Ints:
    """Allelic imbalance that reaches a chromosome's end and stops short of its centromere."""
    runs = runs.only(runs.length >= _MB).merged()
    ploidy = _chromosome_ploidy(runs, len(before))[runs.group]
    balanced = np.where(
        (ploidy == 1) | (ploidy % 2 == 0),
        runs.major == runs.minor,
        (runs.major + runs.minor == ploidy) & (runs.minor > 0),
    )
    p_end = runs.first & ~runs.last & (runs.end < before[runs.group])
    q_end = runs.last & ~runs.first & (runs.start > after[runs.group])
    return runs.group[~balanced & (p_end | q_end)]


def _chromosome_ploidy(runs: _Runs, groups: int) -> Ints:
    """The non-zero total copy number that covers most of each chromosome; the lower if tied."""
    spans = pd.DataFrame({"group": runs.group, "total": runs.major + runs.minor, "bp": runs.length})
    spans = spans[spans["total"] > 0].groupby(["group", "total"], as_index=False).sum()
    widest = spans.sort_values("bp", ascending=False, kind="stable").drop_duplicates("group")
    ploidy = np.zeros(groups, np.int64)
    ploidy[widest["group"]] = widest["total"]
    return ploidy
