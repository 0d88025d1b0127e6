"""``labels scars``: the genomic scars of homologous recombination deficiency."""

from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import pandas as pd

from labels.builds import settle_build
from labels.core.errors import UsageError, listing
from labels.core.files import PathLike, Sources, as_list
from labels.core.outputs import OutputFolder
from labels.core.progress import note, warn
from labels.core.report import Report
from labels.core.samples import Join, read_samples
from labels.genome import Assay, Build
from labels.inputs import Inputs
from labels.readers.columns import ColumnNames
from labels.readers.mutations import read_mutations
from labels.readers.purity import read_purity
from labels.readers.segments import read_segments
from labels.signatures.scar_counts import count_scars
from labels.tumours import Joined, Tumours

SCORES = ["loh", "lst", "tai", "hrd_score", "assessed"]
MIN_ASSESSED = 0.5
_BIN = 6  # divides 42, so that the usual cut-off falls between two bars


@dataclass(frozen=True)
class Scars:
    """`table` has the columns of `Cohort.samples` and `SCORES`."""

    table: pd.DataFrame
    facts: dict[str, object]
    joins: dict[str, Join]
    warnings: list[str]


def score_scars(
    segments: Sources,
    *,
    purity: Sources = None,
    samples: Sources = None,
    genome: Build | None = None,
    assay: Assay | None = None,
    segment_column: ColumnNames = None,
    purity_column: ColumnNames = None,
    simulated: bool = False,
    out: PathLike | None = None,
) -> pd.DataFrame:
    """Count LOH, large-scale transitions and telomeric allelic imbalances in each tumour's segments.

    The options are those of ``labels scars``. Returns the rows of scars.tsv; with ``out``, also writes that
    file and report.html.
    """
    inputs = Inputs(**{name: value for name, value in locals().items() if name not in ("simulated", "out")})
    recorded = {"settings": inputs.options(), "inputs": inputs.files()}
    with OutputFolder(out, "labels scars", **recorded) if out else nullcontext() as folder:
        scars = load_scars(inputs)
        table = scars.table.loc[
            scars.table["has_segments"], ["patient_id", "sample_id", *SCORES, "purity", "ploidy"]
        ]
        table = table.reset_index(drop=True)
        notes = [
            f"Genome: {scars.facts['genome']}.",
            *(join.summary(kind) for kind, join in scars.joins.items()),
        ]
        summary = (
            f"{(table['hrd_score'] >= 42).sum():,} of {len(table):,} tumours have an HRD score of 42 or more."
        )
        for line in [*notes, summary]:
            note(line)
        for line in scars.warnings:
            warn(line)
        if folder:
            folder.table("scars.tsv", table)
            folder.summary.update(scars.facts, notes=[*scars.warnings, *notes])
            report = Report("Genomic scars", lead=summary, simulated=simulated)
            for line in scars.warnings:
                report.warning(line)
            add_score_chart(report, table["hrd_score"])
            report.heading("Tumours")
            report.table(table)
            report.heading("Inputs")
            report.items(notes)
            report.save(folder.path("report.html"))
    return table


def load_scars(inputs: Inputs) -> Scars:
    """Score every tumour that the segments or the sample sheet name."""
    if not as_list(inputs.segments):
        raise UsageError("Scar scores need --segments.")
    segments = read_segments(inputs.segments, columns=inputs.segment_column)
    if segments.table.empty:
        raise UsageError("--segments names no tumour.\nCheck that the files have rows below their header.")
    build, why = settle_build(segments.clues, inputs.genome)
    joined = Joined(Tumours(read_samples(inputs.samples)))
    profiles = joined.add_segments(segments)
    joined.add_sheet()
    _refuse_two_profiles(joined.ids["Segments"])
    purity = read_purity(inputs.purity, columns=inputs.purity_column)
    table = joined.samples(read_mutations(None), profiles, segments.purity, purity)
    table = table.join(count_scars(profiles, pd.Index(table["sample_id"]), build), on="sample_id")
    doubts = {
        "are flat, as normal tissue's are": table["flat"],
        "give both alleles for under half of the autosomes": table["has_segments"]
        & (table["assessed"] < MIN_ASSESSED),
    }
    names = table["sample_id"]
    warnings = [
        f"{rows.sum():,} profile(s) {words}: low scores say little ({listing(names[rows], 3)})."
        for words, rows in doubts.items()
        if rows.any()
    ]
    return Scars(table, {"genome": f"{build} ({why})"}, joined.joins, warnings)


def _refuse_two_profiles(tumour_of: dict[str, str]) -> None:
    """Overlaid, the segments of two aliquots would make breaks that neither has."""
    tumours = pd.Series(tumour_of)
    if len(twice := tumours[tumours.duplicated(keep=False)].sort_values()):
        raise UsageError(
            f"{listing(twice.index[twice == twice.iloc[0]])} are profiles of one tumour, {twice.iloc[0]}.\n"
            "Give one copy-number profile for each tumour."
        )


def add_score_chart(report: Report, scores: pd.Series) -> None:
    report.heading("Tumours by HRD score")
    counts = np.bincount(scores.dropna().to_numpy(np.int64) // _BIN)
    report.bars({f"{at * _BIN} to {(at + 1) * _BIN - 1}": int(count) for at, count in enumerate(counts)})
