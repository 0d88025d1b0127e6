"""The report of ``labels build``. It draws no figure, so that the command needs no plotting library."""

import pandas as pd

from labels.core.report import Report
from labels.rules.base import LABELS, Result, RuleSettings

_MOST_HITS = 20_000


def label_counts(labels: pd.DataFrame) -> pd.DataFrame:
    """label, reason and tumours; positives first."""
    counts = labels.groupby(["label", "reason"]).size().reset_index(name="tumours")
    order = counts.assign(rank=counts["label"].map(LABELS.index), size=-counts["tumours"])
    return counts.loc[order.sort_values(["rank", "size", "reason"]).index]


def summary_line(labels: pd.DataFrame, settings: RuleSettings) -> str:
    positive, negative, indeterminate = ((labels["label"] == label).sum() for label in LABELS)
    return (
        f"{settings.name}: {positive:,} of {len(labels):,} tumours are positive, "
        f"{negative:,} negative and {indeterminate:,} indeterminate."
    )


def labels_report(result: Result, settings: RuleSettings, simulated: bool) -> Report:
    labels = result.labels
    report = Report(f"Labels: {settings.name}", lead=summary_line(labels, settings), simulated=simulated)
    if settings.description:
        report.text(settings.description)
    report.cards({label: f"{(labels['label'] == label).sum():,}" for label in LABELS})
    for line in result.warnings:
        report.warning(line)

    report.heading("Counts by reason")
    counts = label_counts(labels)
    report.bars({f"{reason} ({label})": count for label, reason, count in counts.itertuples(index=False)})
    if result.reasons:
        report.table(counts.assign(meaning=counts["reason"].map(dict(result.reasons))))
    report.text("Indeterminate tumours are scored by a model but never trained on.")
    if result.sections:
        result.sections(report)

    report.heading("Tumours")
    by_label = labels.sort_values("label", key=lambda label: label.map(LABELS.index), kind="stable")
    report.table(by_label.drop(columns="biomarker"))
    if result.hits is not None and len(result.hits):
        report.heading("Hits")
        if len(result.hits) > _MOST_HITS:
            report.text(f"These are the first {_MOST_HITS:,} of the {len(result.hits):,} rows of hits.tsv.")
        report.table(result.hits[list(result.shown_hit_columns or result.hits.columns)].head(_MOST_HITS))
    _inputs_section(report, result)

    report.heading("Settings")
    values = settings.model_dump(mode="json", exclude={"name", "description", "screen", "models"})
    report.facts({key: _in_words(value) for key, value in values.items() if value not in (None, {}, [])})
    return report


def _inputs_section(report: Report, result: Result) -> None:
    report.heading("Inputs")
    report.facts({name.capitalize(): value for name, value in result.facts.items()})
    report.items([*(join.summary(kind) for kind, join in result.joins.items()), *result.notes])
    failures = [join.failures().assign(input=kind) for kind, join in result.joins.items() if join.unmatched]
    if failures:
        report.subheading("Ids that did not match")
        report.table(pd.concat(failures, ignore_index=True)[["input", "id", "reason"]])


def _in_words(value: object) -> object:
    return ", ".join(map(str, value)) if isinstance(value, list) else value
