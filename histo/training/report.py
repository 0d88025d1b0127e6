"""The report of a training run."""

from collections.abc import Sequence

import pandas as pd

from histo.models.names import PROTOCOLS
from histo.training import sections
from histo.training.card import THRESHOLDS, Account
from histo.training.labelled import CLASSES, INDETERMINATE
from labels.core import plots
from labels.core.outputs import OutputFolder
from labels.core.report import Report
from labels.core.stats import describe

MODEL, BASELINE = "Model", "Mean-pool baseline"
FIT_NAMES = {
    "pearson": "Pearson",
    "spearman": "Spearman",
    "r2": "R²",
    "mean_absolute_error": "Mean absolute error",
}
SHOWN = (
    "patient_id",
    "sample_id",
    "site",
    "label",
    "probability",
    "call",
    "target",
    "prediction",
    "fold",
    "tiles",
)


def write_report(
    folder: OutputFolder, account: Account, notes: Sequence[str], warnings: Sequence[str]
) -> None:
    """Write report.html, and each figure as SVG."""
    report = Report(
        f"Predicting {account.subject} from slides", account.headline(), simulated=account.simulated
    )
    for text in (*warnings, *account.cautions()):
        report.warning(text)
    if "auc" in account.metrics:
        _add_classification(report, account, folder)
    if "regression" in account.metrics:
        _add_regression(report, account, folder)
    report.heading("Model")
    report.facts(account.facts())
    _add_folds(report, account)
    report.heading("Cases")
    report.items(notes)
    shown = account.predictions.filter([*SHOWN, "no_call_reason"]).replace("", None)
    report.table(shown.dropna(axis=1, how="all"))
    report.save(folder.path("report.html"))


def _blocks(account: Account) -> dict[str, dict]:
    found = account.metrics
    return {MODEL: found} | ({BASELINE: found["baseline"]} if "baseline" in found else {})


def _add_classification(report: Report, account: Account, folder: OutputFolder) -> None:
    found, rows = account.metrics, account.predictions
    report.heading("Performance")
    report.metrics(_blocks(account))
    gain = found.get("auc_over_baseline")
    report.text(
        (sections.describe_comparison(gain, "the baseline") if gain else "Pixels have no mean-pool baseline.")
        + f" Expected calibration error: {found['calibration_error']:.3f}. Intervals are 95%."
    )
    rows = rows[rows["label"].isin(CLASSES) & rows["probability"].notna()]
    columns = {MODEL: "probability", "Baseline": "baseline_probability"}
    curves = {name: (rows["label"].map(CLASSES), rows[c]) for name, c in columns.items() if c in rows}
    sections.add_curves(report, curves, "Held-out predictions.", folder.path("figures/curves.svg"))
    source = THRESHOLDS[PROTOCOLS[account.info.protocol].threshold]
    chosen = f"Thresholds were chosen {source}. The one shown is --threshold for histo predict."
    sections.add_triage(report, found["triage"], chosen)
    sections.add_sites(report, found["sites"])


def _add_regression(report: Report, account: Account, folder: OutputFolder) -> None:
    report.heading(f"Fit to {account.info.target}")
    table = [
        {"": name, **{title: describe(block["regression"][key]) for key, title in FIT_NAMES.items()}}
        for name, block in _blocks(account).items()
    ]
    report.table(pd.DataFrame(table))
    rows = account.predictions[account.predictions["label"] != INDETERMINATE]
    with plots.figure(4.2, 3.8) as figure:
        axes = figure.subplots()
        axes.scatter(rows["target"], rows["prediction"], s=8, alpha=0.5, linewidths=0, rasterized=True)
        middle = rows["target"].mean()
        axes.axline((middle, middle), slope=1, color=plots.GREY, linewidth=1)
        axes.set(xlabel=plots.plain(account.info.target), ylabel="Held-out prediction")
    report.figure(figure, "The line is perfect agreement.", save_as=folder.path("figures/fit.svg"))
    if "auc" not in account.metrics:
        sections.add_sites_of_target(report, account.metrics["sites"])


def _add_folds(report: Report, account: Account) -> None:
    tested = account.predictions["fold"].value_counts()
    rows = [
        {
            "fold": number,
            "cases": tested.get(number, 0),
            "threshold": fold.calibration.threshold,
            **fold.chosen,
        }
        for number, fold in enumerate(account.info.folds)
    ]
    report.subheading("What each fold chose")
    if account.info.architecture == "blend":
        report.text("The last three columns are the shares of the blend.")
    report.table(pd.DataFrame(rows).dropna(axis=1, how="all"))
