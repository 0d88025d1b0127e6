"""Deletions and LOH as copy-number segments show them."""

from collections.abc import Iterator
from math import isnan

import numpy as np

from labels.copy_number import CopyState
from labels.genes import Gene
from labels.mechanisms.findings import (
    Assessment,
    Finding,
    Verdict,
    absent,
    exon_list,
    length_text,
    not_assessed,
)
from labels.mechanisms.locus import Locus

# Zero-copy segments this close are one deletion: callers leave gaps between the SNPs that bound them.
_JOINING_GAP_BP = 1_000_000


def homozygous_deletions(locus: Locus) -> Assessment:
    findings = [
        _homozygous(locus, sample, *run)
        for sample, rows in locus.segments.items()
        for run in _runs_without_copies(rows)
        if run[0] <= locus.gene.end and run[1] >= locus.gene.start
    ]
    return Assessment(findings, lambda sample: _no_deletion(locus, sample))


def _runs_without_copies(rows: np.ndarray) -> list[tuple[int, int, float]]:
    """Start, end and cell fraction of each stretch of total copy number 0."""
    runs: list[tuple[int, int, float]] = []
    for row in np.flatnonzero(rows[:, 2] == 0):
        start, end, fraction = int(rows[row, 0]), int(rows[row, 1]), float(rows[row, 4])
        if runs and rows[row - 1, 2] == 0 and start - runs[-1][1] <= _JOINING_GAP_BP:
            start, _, before = runs.pop()
            fraction = float(np.fmax(before, fraction))
        runs.append((start, end, fraction))
    return runs


def _homozygous(locus: Locus, sample: str, start: int, end: int, cell_fraction: float) -> Finding:
    gene, settings, length = locus.gene, locus.settings, end - start + 1
    share = cell_fraction / locus.purity(sample)
    facts = [describe_loss(gene, start, end), length_text(length), _cells(cell_fraction, share)]
    finding = Finding(
        sample, f"no copies of {gene.chrom}:{start:,}-{end:,}", facts, start=start, end=end, event="structure"
    )
    if not removes_function(gene, start, end):
        finding.standing = "set_aside"
    elif length > settings.max_deletion_bp:
        finding.standing = "doubtful"
        facts.append(
            f"flagged: implausibly long (over {length_text(settings.max_deletion_bp)}), check the fit"
        )
    elif share < settings.min_deletion_cell_fraction:
        finding.standing = "doubtful"
        facts.append("flagged: subclonal")
    else:
        finding.biallelic = "yes"
    return finding


def _cells(cell_fraction: float, share: float) -> str:
    if isnan(cell_fraction):
        return "cell fraction unknown"
    return f"cell fraction {cell_fraction:.2f}" + (
        "" if isnan(share) else f" ({min(share, 1):.0%} of tumour cells)"
    )


def removes_function(gene: Gene, start: int, end: int) -> bool:
    """Whether losing these bases removes coding sequence or the start of transcription."""
    return start <= gene.tss <= end or any(low <= end and high >= start for low, high in gene.coding_exons)


def describe_loss(gene: Gene, start: int, end: int) -> str:
    exons = gene.exons_between(start, end)
    if start <= gene.start and end >= gene.end:
        return "whole gene lost"
    if not exons:
        return "no exon lost"
    if not removes_function(gene, start, end):
        return "only untranslated sequence lost"
    with_start = " and the start of transcription" if start <= gene.tss <= end else ""
    return f"partial: {exon_list(exons)} of {len(gene.exons)}{with_start} lost"


def _no_deletion(locus: Locus, sample: str) -> Verdict:
    gene, rows = locus.gene, locus.segments.get(sample)
    if rows is None:
        return not_assessed(locus.no_segments(sample))
    rows = rows[(rows[:, 0] <= gene.end) & (rows[:, 1] >= gene.start) & ~np.isnan(rows[:, 2])]
    covered = {exon for start, end in rows[:, :2].tolist() for exon in gene.exons_between(start, end)}
    if 2 * len(covered) < len(gene.exons):
        return not_assessed(f"segments cover {len(covered)} of {len(gene.exons)} exons")
    totals = " and ".join(f"{total:g}" for total in sorted(set(rows[:, 2].tolist())))
    facts = [
        f"total copy number {totals} over {len(covered)} of {len(gene.exons)} exons",
        locus.doubt(sample),
    ]
    return absent("; ".join(filter(None, facts)))


def deletions_within_gene(locus: Locus, sample: str) -> Iterator[Finding]:
    """Segments that begin and end inside the gene and have fewer copies than both sides."""
    gene, rows = locus.gene, locus.segments.get(sample)
    if rows is None or len(rows) < 3:
        return
    inside = np.flatnonzero((rows[1:-1, 0] > gene.start) & (rows[1:-1, 1] < gene.end)) + 1
    for row in inside:
        start, end, total = int(rows[row, 0]), int(rows[row, 1]), rows[row, 2]
        flanks = min(rows[inside[0] - 1 : row, 2].max(), rows[row + 1 : inside[-1] + 2, 2].max())
        if not total < flanks:
            continue
        lost = describe_loss(gene, start, end).removeprefix("partial: ")
        facts = [lost, length_text(end - start + 1), f"segments show {total:g} of {flanks:g} copies left"]
        finding = Finding(
            sample, f"deletion {gene.chrom}:{start:,}-{end:,}", facts, start=start, end=end, event="structure"
        )
        if total == 0:
            whole = _homozygous(locus, sample, start, end, rows[row, 4])
            finding.standing, finding.biallelic = whole.standing, whole.biallelic
        else:
            # The deletion alone gives this segment LOH, and what remains of it is intact.
            finding.state = CopyState(loh=False, detail="a copy of these exons remains")
            facts.append(finding.state.detail)
            finding.standing = "hit" if removes_function(gene, start, end) else "set_aside"
        yield finding


def loss_of_heterozygosity(locus: Locus) -> Assessment:
    states = {sample: locus.state_of_gene(sample) for sample in locus.segments}
    findings = [
        Finding(sample, "one parent's allele lost", [state.detail], biallelic="no", state=state)
        for sample, state in states.items()
        if state.loh
    ]

    def otherwise(sample: str) -> Verdict:
        if sample not in states:
            return not_assessed(locus.no_segments(sample))
        detail = "; ".join(filter(None, [states[sample].detail, locus.doubt(sample)]))
        return (
            absent(detail)
            if states[sample].loh is False and not locus.doubt(sample)
            else not_assessed(detail)
        )

    return Assessment(findings, otherwise)
