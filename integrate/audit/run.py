"""`integrate audit`: predictions joined to evidence."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import pandas as pd

from integrate.audit.annotations import Annotations, read_annotations, sheet_annotations
from integrate.audit.cohort import Cohort, load_cohort
from integrate.audit.contrasts import enrichment
from integrate.audit.evidence import defining_mechanisms, load_evidence
from integrate.audit.followup import next_assays, recheck_labels
from integrate.audit.mechanisms import explain_cases, mechanism_rates
from integrate.audit.metrics import audit_metrics
from integrate.audit.result import Audit
from labels.core.errors import UsageError
from labels.core.files import PathLike, Sources, as_list
from labels.core.outputs import OutputFolder
from labels.core.progress import note
from labels.core.samples import SampleSheet, read_samples

_CASE_COLUMNS = [
    *(
        "patient_id",
        "sample_id",
        "outcome",
        "explained",
        "mechanisms",
        "label",
        "probability",
        "call",
        "fold",
    ),
    *("revised_outcome", "candidates", "support", "ruled_out", "not_assessed", "next_assay", "label_check"),
    *("biomarker", "reason", "defined_by", "derived_from_model"),
]


def audit_predictions(
    predictions: Sources,
    evidence: Sources = None,
    *,
    labels: Sources = None,
    samples: Sources = None,
    include: str | Sequence[str] = (),
    annotations: Sources = None,
    explanations: PathLike | None = None,
    figure_format: str = "svg",
    simulated: bool = False,
    out: PathLike | None = None,
) -> Audit:
    """Sort out-of-fold predictions into TP, FP, TN and FN, and look for the biology behind the errors.

    `labels` serves an external cohort. Every column of `annotations` and of `samples` is tested for
    enrichment in false positives. `explanations` is the folder of `histo explain`, for the report's pictures.
    """
    if not as_list(evidence) and not as_list(annotations):
        raise UsageError(
            "There is nothing to audit against.\nGive --evidence from `labels screen`, or --annotations."
        )
    settings = {"include": as_list(include), "figure_format": figure_format, "simulated": simulated}
    inputs: dict[str, Any] = {"predictions": predictions, "evidence": evidence, "labels": labels}
    inputs |= {"samples": samples, "annotations": annotations, "explanations": explanations}
    output = OutputFolder(out, "integrate audit", settings=settings, inputs=inputs) if out else nullcontext()
    with output as folder:
        sheet = read_samples(samples)
        cohort = load_cohort(predictions, labels, sheet, include)
        tables = read_annotations(annotations, cohort.cases, sheet, cohort.notes)
        tables.append(sheet_annotations(cohort.cases, sheet))
        audit = _audit(cohort, evidence, sheet, tables)
        if folder:
            _write(audit, folder, sheet, tables, cohort.external)
    for line in audit.notes:
        note(line)
    return audit


def _audit(cohort: Cohort, sources: Sources, sheet: SampleSheet, tables: list[Annotations]) -> Audit:
    defining = defining_mechanisms(cohort.cases)
    biomarkers = cohort.cases["biomarker"].unique().tolist()
    evidence = load_evidence(sources, cohort.cases, sheet, cohort.notes, defining, biomarkers)
    cases = explain_cases(cohort.cases, evidence)
    rates = mechanism_rates(cases, evidence, defining)
    assays, rechecked = next_assays(cases, evidence), recheck_labels(cases, evidence)
    cases["next_assay"] = _by_case(cases, assays, "assay")
    cases["label_check"] = _by_case(cases, rechecked, "check")
    cases["defined_by"] = ",".join(sorted(defining))
    negatives = cases[cases["label"] == "negative"].set_index("sample_id")
    return Audit(
        cases=cases[_CASE_COLUMNS],
        mechanisms=rates,
        enrichment=enrichment(tables, negatives["outcome"] == "FP"),
        next_assays=assays,
        false_negatives=rechecked,
        set_aside=cohort.set_aside[
            ["patient_id", "sample_id", "label", "probability", "call", "reason", "why"]
        ],
        evidence=evidence,
        metrics=audit_metrics(cases, evidence, rates),
        notes=cohort.notes,
    )


def _by_case(cases: pd.DataFrame, rows: pd.DataFrame, column: str) -> pd.Series:
    values = dict(zip(rows["sample_id"], rows[column], strict=True))
    return pd.Series([values.get(case, "") for case in cases["sample_id"].tolist()], cases.index, dtype="str")


def _write(
    audit: Audit, folder: OutputFolder, sheet: SampleSheet, tables: list[Annotations], external: bool
) -> None:
    from integrate.audit.pictures import load_pictures
    from integrate.audit.report import write_report

    for name in ("cases", "mechanisms", "enrichment", "next_assays", "false_negatives", "set_aside"):
        folder.table(f"{name}.tsv", getattr(audit, name))
    folder.json("metrics.json", audit.metrics)
    folder.summary = {**audit.metrics["counts"]["as_labelled"], "explained": audit.metrics["explained"]}
    pictures = load_pictures(folder.inputs["explanations"], audit, sheet)
    write_report(audit, folder, tables, pictures, external)
