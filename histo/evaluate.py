"""Score predictions against any truth: `histo evaluate`. This needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from histo.training import metrics
from histo.training.calibration import choose_threshold
from histo.training.cases import KEYS
from histo.training.options import check_sensitivity
from histo.training.truth import read_predictions, read_truth
from labels.core.errors import UsageError, listing
from labels.core.files import PathLike, Source, Sources, as_list
from labels.core.outputs import OutputFolder
from labels.core.progress import note
from labels.core.samples import SampleSheet, read_samples
from labels.core.stats import describe, outcomes

BASELINE = "Mean-pool baseline"
Words = str | Sequence[str] | None


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate_predictions`."""

    #: A row for each tumour scored: its ids, site, `value`, `truth`, `probability` and `called`.
    cases: pd.DataFrame
    #: As in metrics.json.
    metrics: dict[str, Any]
    headline: str


def evaluate_predictions(
    predictions: Sources,
    truth: Sources,
    *,
    column: str,
    positive: str | Sequence[str],
    negative: Words = None,
    subgroup: Words = None,
    compare: Sources = None,
    samples: Sources = None,
    include: Words = None,
    sensitivity: float | None = None,
    out: PathLike | None = None,
) -> Evaluation:
    """Score `predictions` against a `column` of `truth`.

    `positive` lists the values that count as positive, or is a comparison such as `>=42`. All
    other known values are negative, unless `negative` lists those. `subgroup` names columns of
    the truth or the sample sheet. `compare` gives other models' predictions for a paired test.
    """
    check_sensitivity(sensitivity)
    sides = [str(word) for word in as_list(positive)], [str(word) for word in as_list(negative)]
    subgroups = as_list(subgroup)
    rows, sheet = read_predictions(predictions, read_samples(samples))
    known, sheet, conflicts = read_truth(truth, sheet, column, sides, subgroups)
    notes = (
        [f"Left out because their rows of {column} disagree: {listing(conflicts, 20)}."] if conflicts else []
    )
    cases = _with_truth(_scorable(rows, notes), known, sheet, notes)
    cases = cases[sheet.include(cases, include)]
    for side, name in ((1, "positive"), (0, "negative")):
        values = cases["value"][cases["truth"] == side].value_counts()
        notes.append(
            f"Counted as {name}: {listing((f'{v} ({n:,})' for v, n in values.items()), 8) or 'none'}."
        )
    for line in notes:
        note(line)
    if cases["truth"].nunique() < 2:
        raise UsageError(
            f"{len(cases):,} predictions have a known {column}, and {int(cases['truth'].sum()):,} are "
            "positive; both classes are needed.\nCheck --positive and the ids."
        )
    others = _others(cases, as_list(compare), sheet)
    found = _metrics(cases, others, {name: _groups(cases, name, sheet) for name in subgroups}, sensitivity)
    subject = f"{column} {listing(sides[0])}" + (f" against {listing(sides[1])}" if sides[1] else "")
    size = f"{len(cases):,} tumours ({found['positives']:,} positive)"
    headline = f"AUC {describe(found['auc'])} for {subject}, on {size}."
    result = Evaluation(cases[[*KEYS, "site", "value", "truth", "probability", "called"]], found, headline)
    if out is not None:
        settings: dict[str, Any] = {
            "column": column,
            "positive": sides[0],
            "negative": sides[1],
            "subgroup": subgroups,
        }
        settings |= {"include": as_list(include), "sensitivity": sensitivity}
        inputs = {"predictions": predictions, "truth": truth, "compare": compare, "samples": samples}
        with OutputFolder(out, "histo evaluate", settings=settings, inputs=inputs) as folder:
            folder.json("metrics.json", found)
            _write_report(folder, result, subject, others, notes)
    return result


def _scorable(rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    scored = rows["probability"].notna()
    for what, which in (
        ("have no call and are left out", ~scored),
        ("are not out of fold and are left out", rows["in_sample"]),
    ):
        if which.any():
            notes.append(f"{which.sum():,} predictions {what}.")
    return rows[scored & ~rows["in_sample"]]


def _matching(cases: pd.DataFrame, other: pd.DataFrame, sheet: SampleSheet) -> tuple[pd.DataFrame, str]:
    """Give the row of `other` for each case that has one, and an account of the join."""
    join = sheet.join(cases["sample_id"], other)
    join = sheet.join_agreeing(join, other, "truth") if "truth" in other else join
    theirs = cases["sample_id"].map(join.matched).dropna()
    return other.set_index("sample_id").loc[theirs].set_axis(theirs.index), join.summary("Predictions")


def _with_truth(
    rows: pd.DataFrame, known: pd.DataFrame, sheet: SampleSheet, notes: list[str]
) -> pd.DataFrame:
    matched, summary = _matching(rows, known, sheet)
    notes.append(summary.replace("no such patient", "without a known truth"))
    cases = rows.join(matched.drop(columns=["patient_id", "site"]), how="inner")
    return cases.assign(site=cases["site"].where(cases["site"] != "", matched["site"]))


def _others(cases: pd.DataFrame, sources: list[Source], sheet: SampleSheet) -> dict[str, pd.Series]:
    """Give each other model's probabilities for the cases that it shares."""
    others = {BASELINE: cases["baseline_probability"].dropna()}
    for number, source in enumerate(sources, 1):
        name = f"Other model {number}" if isinstance(source, pd.DataFrame) else str(source)
        rows, sheet = read_predictions(source, sheet)
        shared, summary = _matching(cases, _scorable(rows, []), sheet)
        others[name] = shared["probability"]
        note(summary.replace("Predictions", f"Predictions also in {name}", 1))
        if others[name].empty:
            raise UsageError(
                f"--compare {name} shares no scored tumour with the predictions.\nCheck its ids."
            )
    return {name: scores for name, scores in others.items() if len(scores)}


def _groups(cases: pd.DataFrame, name: str, sheet: SampleSheet) -> pd.Series:
    if f"group:{name}" in cases:
        return cases[f"group:{name}"].fillna("")
    if name.casefold() == "site":
        return cases["site"]
    try:
        return sheet.column(cases, name)
    except UsageError:
        raise UsageError(f"--subgroup {name} is a column of neither --truth nor --samples.") from None


def _metrics(
    cases: pd.DataFrame, others: dict[str, pd.Series], groups: dict[str, pd.Series], sensitivity: float | None
) -> dict[str, Any]:
    truth, probabilities = cases["truth"], cases["probability"]
    thresholds = {
        wanted: choose_threshold(truth, probabilities, wanted)
        for wanted in metrics.wanted_sensitivities(sensitivity)
    }
    return metrics.classification(cases) | {
        "comparisons": [
            {
                "name": name,
                "cases": len(scores),
                "auc_difference": metrics.comparison(
                    truth[scores.index], probabilities[scores.index], scores
                ),
            }
            for name, scores in others.items()
        ],
        "subgroups": {name: metrics.by_group(cases, values) for name, values in groups.items()},
        "triage": [
            metrics.triage(truth, probabilities >= at, wanted, at) for wanted, at in thresholds.items()
        ],
        "sites": metrics.site_effects(cases),
    }


def _write_report(
    folder: OutputFolder, result: Evaluation, subject: str, others: dict[str, pd.Series], notes: list[str]
) -> None:
    from histo.training import sections
    from labels.core.report import Report

    cases, found = result.cases, result.metrics
    report = Report(f"Evaluation: {subject}", result.headline)
    report.heading("Performance")
    report.metrics({"Model": found})
    report.text(f"Calls are the model's own. Expected calibration error: {found['calibration_error']:.3f}.")
    for other in found["comparisons"]:
        report.text(
            sections.describe_comparison(
                other["auc_difference"], f"{other['name']} ({other['cases']:,} tumours)"
            )
        )
    scores = {"Model": cases["probability"], **others}
    curves = {name[-30:]: (cases["truth"][own.index], own) for name, own in scores.items()}
    sections.add_curves(report, curves, "Intervals are 95%.", folder.path("figures/curves.svg"))
    for name, groups in found["subgroups"].items():
        report.heading(f"By {name}")
        sections.add_groups(report, name, groups)
    sections.add_triage(
        report, found["triage"], "The thresholds were chosen on these same cases, which flatters them."
    )
    sections.add_sites(report, found["sites"])
    report.heading("Cases")
    report.items(notes)
    shown = cases.assign(outcome=outcomes(cases["truth"], cases["called"])).drop(columns=["truth", "called"])
    report.table(shown)
    report.save(folder.path("report.html"))
