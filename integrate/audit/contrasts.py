"""Two groups of tumours compared: a rate by Fisher's exact test, a measurement by Mann and Whitney's."""

import math
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import pandas as pd
import scipy  # Its `stats` loads on first use; `discover` never needs it, and it takes a quarter second.

from integrate.audit.annotations import Annotations
from labels.core.errors import InputError

ALPHA = 0.05
MAX_COLUMNS = 1000
MIN_CARRIERS = 3
_TAIL, _MIN_FOR_TAILS = 0.2, 10
FP_TN_COLUMNS = ["fp_found", "fp_assessed", "tn_found", "tn_assessed"]


@cache
def fisher(found: int, assessed: int, other_found: int, other_assessed: int) -> tuple[float, float]:
    """The odds ratio and the two-sided p-value.

    If a cell is empty, each row's cells gain that row's share of the tumours. The usual half would turn 0 of
    70 against 1 of 500 into an excess.
    """
    if not assessed or not other_assessed:
        return math.nan, math.nan
    cells = np.array([[found, assessed - found], [other_found, other_assessed - other_found]])
    if not cells.sum(axis=0).all():
        return math.nan, 1.0
    (a, b), (c, d) = cells if cells.all() else cells + cells.sum(axis=1, keepdims=True) / cells.sum()
    return float(a * d / (b * c)), float(scipy.stats.fisher_exact(cells).pvalue)


def mann_whitney(first: pd.Series, second: pd.Series) -> float:
    return float(scipy.stats.mannwhitneyu(first, second).pvalue) if len(first) and len(second) else math.nan


def q_values(p_values: pd.Series) -> pd.Series:
    """Benjamini and Hochberg's adjustment. A test that could not be run stays out of it."""
    tested = p_values.dropna().astype(float)
    adjusted = scipy.stats.false_discovery_control(tested) if len(tested) else []
    return pd.Series(adjusted, tested.index, dtype=float).reindex(p_values.index)


def rates_of(has: pd.Series, in_group: pd.Series) -> tuple[int, int, int, int]:
    """Found and assessed in the group, then outside it. `has` holds only the assessed tumours."""
    both = has.index.intersection(in_group.index)
    carriers, side = has[both].to_numpy(bool), in_group[both].to_numpy(bool)
    return int(carriers[side].sum()), int(side.sum()), int(carriers[~side].sum()), int((~side).sum())


def refuse_wide(table: Annotations) -> None:
    if (width := table.numbers.shape[1] + table.categories.shape[1]) > MAX_COLUMNS:
        raise InputError(
            table.name,
            problem=f"it has {width:,} measurements, and this command tests up to {MAX_COLUMNS:,} a table",
            fix="Keep those of interest, or search them all with `integrate discover`.",
        )


def enrichment(tables: Sequence[Annotations], in_group: pd.Series) -> pd.DataFrame:
    """Test every category, and both outer fifths of every measurement. The strongest come first."""
    rows = []
    for table in tables:
        refuse_wide(table)
        for column, value, has in (*table.levels(), *_tails(table)):
            counts = rates_of(has, in_group)
            if counts[1] and counts[3] and counts[0] + counts[2] >= MIN_CARRIERS:
                rows.append((table.name, column, value, *counts, *fisher(*counts)))
    found = pd.DataFrame(rows, columns=["table", "column", "value", *FP_TN_COLUMNS, "odds_ratio", "p_value"])
    found["q_value"] = q_values(found["p_value"])
    return found.sort_values(["p_value", "column", "value"], ignore_index=True)


def _tails(table: Annotations) -> Iterator[tuple[str, str, pd.Series]]:
    """A lost protein marks a minority of a group, which a tail shows better than a shift of the median."""
    for column in table.numbers:
        values = table.numbers[column].dropna()
        if len(values) >= _MIN_FOR_TAILS:
            low, high = values.quantile([_TAIL, 1 - _TAIL])
            # Strictly beyond the cut-off, unless a run of ties at the extreme would leave the tail empty.
            lowest = values < low if values.min() < low else values == low
            highest = values > high if values.max() > high else values == high
            yield str(column), "low", lowest
            yield str(column), "high", highest
