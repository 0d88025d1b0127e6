"""What an assay covered, from BED files of its targets."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from labels.core.errors import InputError
from labels.core.files import Source, Sources, expand
from labels.core.tables import open_table
from labels.genome import canonical_chroms


@dataclass(frozen=True)
class Panel:
    """By chromosome, rows of first and last base (1-based) that do not overlap."""

    targets: dict[str, np.ndarray]

    def covered_bases(self, chrom: str, start: int, end: int) -> int:
        targets = self.targets.get(chrom, np.empty((0, 2), dtype=int))
        return int((targets[:, 1].clip(max=end) - targets[:, 0].clip(min=start) + 1).clip(0).sum())

    def covers(self, chrom: str, start: int, end: int) -> float:
        """The share of an interval that the targets cover."""
        return self.covered_bases(chrom, start, end) / (end - start + 1)


def read_panel(source: Sources) -> Panel:
    """Read BED files (0-based starts) or Picard interval lists; several count as their union."""
    rows = pd.concat([_read_targets(file) for file in expand(source, (".bed", ".interval_list"))])
    targets: dict[str, list[list[int]]] = defaultdict(list)
    for chrom, start, end in rows.sort_values("start").itertuples(index=False):
        own = targets[chrom]
        if own and start <= own[-1][1]:
            own[-1][1] = max(end, own[-1][1])
        else:
            own.append([start, end])
    return Panel({chrom: np.array(own) for chrom, own in targets.items()})


def _read_targets(source: Source) -> pd.DataFrame:
    names = ["chrom", "start", "end"]
    if isinstance(source, pd.DataFrame):
        source = source.iloc[:, :3].set_axis(names[: source.shape[1]], axis=1)
    table = open_table(source, names=names, what="BED file")
    rows = table.read({name: name for name in names})
    comment = rows["chrom"].str.match(r"[#@]|track\b|browser\b")
    header = rows["start"].str.contains("start", flags=re.IGNORECASE)
    rows = rows[~(comment | header)]
    if rows.empty:
        raise InputError(table.source, problem="it lists no targets", fix="Give the assay's BED file.")
    start, end = (
        table.numbers(rows[n], integer=True, required=True, low=0, high=2**31) for n in ("start", "end")
    )
    table.refuse(rows["end"], end < start, "{value} lies before the start", "Correct the row.")
    one_based = isinstance(source, Path) and ".interval_list" in source.name
    return pd.DataFrame(
        {"chrom": canonical_chroms(rows["chrom"]), "start": start + (not one_based), "end": end}
    )
