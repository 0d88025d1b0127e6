"""``labels screen``: every way in which each tumour may have lost a gene."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import fields
from typing import Any

import pandas as pd

from labels.biomarker import load_biomarker
from labels.core.errors import UsageError
from labels.core.files import PathLike, Sources, as_list
from labels.core.outputs import OutputFolder
from labels.core.progress import note, warn
from labels.core.report import Report
from labels.genome import Assay, Build
from labels.inputs import Inputs
from labels.mechanisms.assays import Assays
from labels.mechanisms.consensus import junctions_table
from labels.mechanisms.evidence import findings_table
from labels.mechanisms.fusions import screen_fusions
from labels.mechanisms.screening import Screening, screen_cohort
from labels.readers.columns import ColumnNames
from labels.rules import fusion
from labels.rules.base import GeneSettings, RuleSettings
from labels.screen_report import fill_report, mechanism_counts, summary_line


def screen_genes(
    biomarker: PathLike | RuleSettings,
    *,
    mutations: Sources = None,
    segments: Sources = None,
    purity: Sources = None,
    germline: Sources = None,
    sv: Sources = None,
    sv_complete: bool = False,
    bam: Sources = None,
    normal_bam: Sources = None,
    methylation: Sources = None,
    probes: Sources = None,
    expression: Sources = None,
    expression_column: Sequence[str] | None = None,
    gnomad: Sources = None,
    clinvar: Sources = None,
    spliceai: Sources = None,
    splice_model: bool = False,
    samples: Sources = None,
    reference: PathLike | None = None,
    panel: Sources = None,
    gtf: PathLike | None = None,
    pathogenic: Sources = None,
    genome: Build | None = None,
    assay: Assay | None = None,
    tumour_sample: Sequence[str] | None = None,
    mutation_column: ColumnNames = None,
    segment_column: ColumnNames = None,
    purity_column: ColumnNames = None,
    show: Sequence[str] | None = None,
    pictures: int = 4,
    simulated: bool = False,
    out: PathLike | None = None,
) -> pd.DataFrame:
    """Say of each tumour, gene and mechanism whether it is ``found``, ``absent`` or ``not_assessed``.

    ``biomarker`` is a built-in name or a TOML file. Inputs are paths, folders, DataFrames or lists of them,
    and mean what the options of ``labels screen`` do. Returns the rows of evidence.tsv; with ``out``, also
    writes that file, findings.tsv and report.html, which draws the tumours in ``show`` and ``pictures`` more.
    """
    given = dict(locals())
    inputs, assays = Inputs(**_fields_of(Inputs, given)), Assays(**_fields_of(Assays, given))
    settings = load_biomarker(biomarker)
    if not isinstance(settings, GeneSettings):
        raise UsageError(
            f"The biomarker {settings.name} names no genes to screen.\nGive one that does, such as hr-genes."
        )
    if not any(map(as_list, (mutations, germline, segments, sv, bam, methylation, expression))):
        raise UsageError("There is nothing to screen.\nGive --mutations, --segments or another input.")
    recorded = {"biomarker": settings.model_dump(mode="json"), **inputs.options(), **assays.options()}
    files = (
        inputs.files()
        | assays.files()
        | {f"biomarker {name}": path for name, path in settings.files().items()}
    )
    with (
        OutputFolder(out, "labels screen", settings=recorded, inputs=files)
        if out
        else nullcontext() as folder
    ):
        if isinstance(settings, fusion.Settings):
            screening = screen_fusions(settings, inputs, sv_complete)
        else:
            screening = screen_cohort(settings, inputs, assays)
        _say(screening)
        if folder:
            findings = findings_table(screening.samples, screening.findings)
            report = Report(f"Screen: {settings.name}", lead=summary_line(screening), simulated=simulated)
            fill_report(report, screening, findings, settings, inputs, as_list(show), pictures)
            report.save(folder.path("report.html"))
            _write(screening, findings, folder)
    return screening.evidence


def _fields_of(record: type, given: dict[str, Any]) -> dict[str, Any]:
    return {field.name: given[field.name] for field in fields(record) if field.name in given}


def _say(screening: Screening) -> None:
    for name, value in screening.facts.items():
        note(f"{name.capitalize()}: {value}.")
    for line in screening.remarks:
        note(line)
    for line in screening.warnings:
        warn(line)
    note(summary_line(screening))
    note(mechanism_counts(screening.evidence).to_string(index=False))


def _write(screening: Screening, findings: pd.DataFrame, folder: OutputFolder) -> None:
    folder.table("evidence.tsv", screening.evidence)
    folder.table("findings.tsv", findings)
    optional = {
        "junctions": junctions_table(screening.junctions),
        "coverage": screening.coverage,
        "controls": screening.controls,
    }
    for name, table in optional.items():
        if len(table):
            folder.table(f"{name}.tsv", table)
    counts = mechanism_counts(screening.evidence).set_index("mechanism").to_dict("index")
    folder.summary.update(screening.facts, mechanisms=counts, notes=[*screening.warnings, *screening.remarks])
