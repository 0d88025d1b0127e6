"""One junction for each event, however many callers reported it."""

from collections.abc import Iterable

import pandas as pd

from labels.readers.junctions import Breakend, Call, Junction


def merge_calls(calls: Iterable[Call], window_bp: int = 500) -> list[Junction]:
    """Merge a tumour's calls that share type and strands and have both breakpoints within the window.

    Every member of a group lies within the window of its leftmost call, which gives the positions, so a
    chain of calls cannot drift and their order cannot matter. An unknown strand matches either.
    """
    merged: list[Junction] = []
    oldest = 0
    for call in sorted(
        calls, key=lambda call: (call.sample_id, call.chrom1, call.pos1, call[3:], call.caller)
    ):
        first, second = Breakend(*call[2:6]), Breakend(*call[6:10])
        own = Junction(call.sample_id, first, second, call.type, (call.caller,), call.germline)
        while oldest < len(merged) and not _in_reach(merged[oldest], own, window_bp):
            oldest += 1
        at = next((at for at in range(oldest, len(merged)) if _agree(merged[at], own, window_bp)), None)
        if at is None:
            merged.append(own)
        else:
            merged[at] = _joined(merged[at], own)
    return merged


def _in_reach(earlier: Junction, later: Junction, window_bp: int) -> bool:
    return (
        earlier.sample_id == later.sample_id
        and earlier.first.chrom == later.first.chrom
        and later.first.pos - earlier.first.pos <= window_bp
    )


def _agree(one: Junction, other: Junction, window_bp: int) -> bool:
    return one.type == other.type and all(
        a.chrom == b.chrom
        and abs(a.pos - b.pos) <= window_bp
        and {a.strand, b.strand} != {"+", "-"}
        and (a.pos or a.gene == b.gene)
        for a, b in ((one.first, other.first), (one.second, other.second))
    )


def _joined(group: Junction, call: Junction) -> Junction:
    first, second = (
        end._replace(strand=end.strand or other.strand, gene=end.gene or other.gene)
        for end, other in ((group.first, call.first), (group.second, call.second))
    )
    callers = tuple(sorted({*group.callers, *call.callers}))
    return group._replace(
        first=first, second=second, callers=callers, germline=group.germline or call.germline
    )


def junctions_table(junctions: Iterable[Junction]) -> pd.DataFrame:
    """The rows of junctions.tsv."""
    columns = ["sample_id", *(name + side for side in "12" for name in Breakend._fields), "type", "callers"]
    return pd.DataFrame(
        [(j.sample_id, *j.first, *j.second, j.type, ",".join(j.callers)) for j in junctions], columns=columns
    )
