"""``labels build``: a label and a reason for every tumour."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import fields, replace

import pandas as pd

from labels.biomarker import load_biomarker, rule_of
from labels.build_report import label_counts, labels_report, summary_line
from labels.core.errors import UsageError
from labels.core.files import PathLike, Sources
from labels.core.outputs import OutputFolder
from labels.core.progress import note, warn
from labels.genome import Assay, Build
from labels.inputs import Inputs
from labels.readers.columns import ColumnNames
from labels.rules.base import Result, RuleSettings

LABEL_COLUMNS = ["patient_id", "sample_id", "biomarker", "label", "reason", "score"]


def build_labels(
    biomarker: PathLike | RuleSettings,
    *,
    mutations: Sources = None,
    segments: Sources = None,
    purity: Sources = None,
    germline: Sources = None,
    spectra: Sources = None,
    evidence: Sources = None,
    sv: Sources = None,
    samples: Sources = None,
    reference: PathLike | None = None,
    panel: Sources = None,
    gtf: PathLike | None = None,
    pathogenic: Sources = None,
    genome: Build | None = None,
    assay: Assay | None = None,
    tissue: str | None = None,
    tumour_sample: Sequence[str] | None = None,
    mutation_column: ColumnNames = None,
    segment_column: ColumnNames = None,
    purity_column: ColumnNames = None,
    out: PathLike | None = None,
    simulated: bool = False,
) -> pd.DataFrame:
    """Label each tumour ``positive``, ``negative`` or ``indeterminate`` for a biomarker.

    ``biomarker`` is a built-in name or a TOML file. Inputs are paths, folders, DataFrames or lists of them,
    and mean what the options of ``labels build`` do. Returns the rows of labels.tsv; with ``out``, also
    writes that file, hits.tsv and report.html, which says so if the data are ``simulated``.
    """
    given = locals()
    inputs = Inputs(**{field.name: given[field.name] for field in fields(Inputs)})
    settings = load_biomarker(biomarker)
    recorded = {"biomarker": settings.model_dump(mode="json"), **inputs.options()}
    files = inputs.files() | {f"biomarker {name}": path for name, path in settings.files().items()}
    with (
        OutputFolder(out, "labels build", settings=recorded, inputs=files) if out else nullcontext() as folder
    ):
        result = _ordered(rule_of(settings.kind).call(settings, inputs), settings)
        _say(result, settings)
        if folder:
            _write_tables(result, folder)
            labels_report(result, settings, simulated).save(folder.path("report.html"))
    return result.labels


def _ordered(result: Result, settings: RuleSettings) -> Result:
    if result.labels.empty:
        raise UsageError("The inputs name no tumour.\nCheck that the files have rows below their header.")
    labels = result.labels.assign(biomarker=settings.name).sort_values(LABEL_COLUMNS[:2], ignore_index=True)
    return replace(result, labels=labels[list(dict.fromkeys([*LABEL_COLUMNS, *labels.columns]))])


def _say(result: Result, settings: RuleSettings) -> None:
    for name, value in result.facts.items():
        note(f"{name.capitalize()}: {value}.")
    for line in [*(join.summary(kind) for kind, join in result.joins.items()), *result.notes]:
        note(line)
    for line in result.warnings:
        warn(line)
    note(summary_line(result.labels, settings))
    for label, reason, count in label_counts(result.labels).itertuples(index=False):
        note(f"{count:>8,}  {label:<13}  {reason}")


def _write_tables(result: Result, folder: OutputFolder) -> None:
    folder.table("labels.tsv", result.labels)
    folder.table("hits.tsv", result.labels[LABEL_COLUMNS[:2]].head(0) if result.hits is None else result.hits)
    folder.summary.update(
        result.facts,
        labels=result.labels["label"].value_counts().to_dict(),
        reasons=result.labels["reason"].value_counts().to_dict(),
        notes=[*result.warnings, *(join.summary(kind) for kind, join in result.joins.items()), *result.notes],
    )
