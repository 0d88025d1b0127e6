"""The sections that the reports of training and evaluation share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from labels.core import plots, stats
from labels.core.report import Report
from labels.core.stats import describe

CASES_PER_BIN = 15
MOST_BINS = 10


def add_curves(report: Report, curves: plots.Curves, caption: str, save_as: Path) -> None:
    """Add the ROC, precision-recall and calibration plots."""
    with plots.figure(9.6, 3.2, layout=None) as figure:
        figure.subplots_adjust(left=0.06, right=0.99, bottom=0.15, top=0.91, wspace=0.27)
        roc, precision, calibration = figure.subplots(1, 3)
        plots.draw_roc(roc, curves)
        plots.draw_precision_recall(precision, curves)
        _draw_calibration(calibration, curves)
    caption += " Calibration groups cases by rank; bars are Wilson intervals."
    report.figure(figure, caption, save_as=save_as)


def _draw_calibration(axes: Axes, curves: plots.Curves) -> None:
    axes.plot([0, 1], [0, 1], color=plots.PALE, linewidth=1)
    for name, (truth, probabilities) in curves.items():
        pairs = np.column_stack([probabilities, truth])[np.argsort(probabilities, kind="stable")]
        bins = np.array_split(pairs, min(len(pairs), MOST_BINS, max(3, len(pairs) // CASES_PER_BIN)))
        observed = pd.DataFrame([stats.wilson(int(cases[:, 1].sum()), len(cases)) for cases in bins])
        predicted = [cases[:, 0].mean() for cases in bins]
        (line,) = axes.plot(predicted, observed["value"], marker="o", markersize=3, label=plots.plain(name))
        axes.vlines(predicted, observed["low"], observed["high"], line.get_color(), linewidth=0.8, alpha=0.5)
    axes.set(title="Calibration", xlabel="Mean probability", ylabel="Share positive")
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axes.legend(loc="lower right")


def describe_comparison(difference: Mapping[str, Any], other: str) -> str:
    p_value = difference["p_value"]
    test = "" if np.isnan(p_value) else f"; p = {p_value:.2g}, DeLong's paired test"
    return f"AUC minus that of {other}: {describe(difference, 3)}{test}."  # type: ignore[arg-type]


def add_triage(report: Report, rows: Sequence[Mapping[str, Any]], how_chosen: str) -> None:
    report.heading("Sequencing saved")
    report.text(f"If only the cases called positive went to sequencing. {how_chosen}")
    table = [
        {
            "Sensitivity wanted": row["wanted_sensitivity"],
            "Threshold": row["threshold"],
            "Sensitivity reached": describe(row["sensitivity"]),
            "Share of sequencing saved": describe(row["sequencing_saved"]),
        }
        for row in rows
    ]
    report.table(pd.DataFrame(table))


def add_groups(report: Report, title: str, groups: Sequence[Mapping[str, Any]]) -> None:
    estimates = {"AUC": "auc", "Sensitivity": "sensitivity", "Specificity": "specificity"}
    rows = [
        [
            group["name"],
            group["cases"],
            group["positives"],
            *(describe(group[key]) for key in estimates.values()),
        ]
        for group in groups
    ]
    report.table(pd.DataFrame(rows, columns=[title, "Cases", "Positive", *estimates]))


def add_sites(report: Report, sites: Mapping[str, Any] | None) -> None:
    report.heading("Sites")
    if sites is None:
        report.text(
            "The cases are from one site, or their sites are not given, so nothing here shows how the model "
            "does at another hospital. A `site` column in the sample sheet gives them."
        )
        return
    within = describe(stats.estimate(sites["within_site_auc"]))
    report.text(
        f"Site alone predicts the label with AUC {describe(sites['site_alone_auc'])}. Comparing only cases "
        f"from the same site, where its stain and scanner give nothing away, the model's AUC is {within}."
    )
    add_groups(report, "Site", sites["by_site"])


def add_sites_of_target(report: Report, sites: Mapping[str, Any] | None) -> None:
    """Add the sites of a continuous target, which has correlations in place of AUCs."""
    if sites is None:
        add_sites(report, None)
        return
    report.heading("Sites")
    report.text(f"Site alone predicts the target with a correlation of {sites['site_alone_pearson']:.2f}.")
    report.table(pd.DataFrame(sites["by_site"]).set_axis(["Site", "Cases", "Pearson"], axis=1))
