"""The report of `integrate discover`, with its volcano plot."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from integrate.audit.figures import figure_path
from integrate.audit.wording import counted, share, small
from labels import Lesions
from labels.core import plots
from labels.core.errors import listing
from labels.core.outputs import OutputFolder
from labels.core.report import Report

KINDS = {
    "mutation": "mutation",
    "biallelic_loss": "bi-allelic loss",
    "deletion": "homozygous deletion",
    "sv": "structural variant",
    "category": "category",
    "measurement": "measurement",
}
_TABLE_ROWS, _LABELLED, _MOST_CARRIERS = 500, 8, 10


def name_of(row: dict) -> str:
    if row["kind"] == "measurement":
        return f"{row['direction']} {row['feature']}"
    return row["feature"] if row["kind"] == "category" else f"{row['feature']} {KINDS[row['kind']]}"


def answer(findings: pd.DataFrame, fdr: float) -> str:
    if findings.empty:
        return (
            "Nothing could be tested. That takes an unexplained false positive, a true negative and a "
            "recurrent feature."
        )
    found, best = int((findings["significant"] == "yes").sum()), findings.head(1).to_dict("records")[0]
    figures = f"{_side(best, 'fp')} against {_side(best, 'tn')}, q = {small(best['q_value'])}"
    return (
        f"{found or 'None'} of {counted(len(findings), 'feature')} set{'s' if found < 2 else ''} the "
        "unexplained false positives apart from the true negatives, at a false discovery rate of "
        f"{100 * fdr:g}%. The {'strongest' if found else 'nearest'} is {name_of(best)}: {figures}."
    )


def _side(row: dict, side: str) -> str:
    if row["kind"] == "measurement":
        return f"mean {row[f'{side}_mean']:.3g} (n = {row[f'{side}_assessed']:,})"
    return share(row[f"{side}_found"], row[f"{side}_assessed"])


def write_report(
    findings: pd.DataFrame, is_fp: pd.Series, lesions: Lesions, notes: list[str], folder: OutputFolder
) -> None:
    settings = folder.settings
    report = Report(
        "Discoveries in the false positives",
        answer(findings, settings["fdr"]),
        simulated=settings["simulated"],
    )
    counts = {"unexplained false positives": is_fp.sum(), "true negatives": (~is_fp).sum()}
    counts |= {"features tested": len(findings), "significant": folder.summary["significant"]}
    report.cards({name: f"{count:,}" for name, count in counts.items()})
    if "mutations" not in lesions.burden:
        report.warning("No mutations were given, so nothing is adjusted for mutation burden.")
    if len(findings):
        caption = (
            "Each dot is a feature; coloured ones are significant. To the right is more in false positives."
        )
        report.figure(_volcano(findings), caption, save_as=figure_path(folder, "volcano"))
        report.heading("Findings")
        report.text(
            f"The first {min(len(findings), _TABLE_ROWS):,}; findings.tsv has them all. These are leads to "
            "confirm in another cohort: an association can come from subtype, purity or hospital. Effects "
            "are odds ratios (OR) or, for measurements, shifts in percentile points, with 95% intervals."
        )
        report.table(_table(findings.head(_TABLE_ROWS)))
        _carriers(report, findings, is_fp, lesions)
    report.heading("Methods")
    report.text(_methods(findings, is_fp, lesions, settings))
    report.items(notes)
    report.save(folder.path("report.html"))


def _table(findings: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for row in findings.to_dict("records"):
        style = (
            "{:+.0f} points ({:+.0f} to {:+.0f})"
            if row["kind"] == "measurement"
            else "OR {:.3g} ({:.2g} to {:.3g})"
        )
        effect = style.format(row["effect"], row["low"], row["high"])
        kind = row["source"] or KINDS[row["kind"]]
        sides = _side(row, "fp"), _side(row, "tn")
        rows.append((row["rank"], row["feature"], kind, *sides, effect, row["p_value"], row["q_value"]))
    columns = ["Rank", "Feature", "From", "False positives", "True negatives", "Adjusted effect", "p", "q"]
    return pd.DataFrame(rows, columns=columns)


def _carriers(report: Report, findings: pd.DataFrame, is_fp: pd.Series, lesions: Lesions) -> None:
    leads = findings[
        (findings["significant"] == "yes")
        & (findings["direction"] == "enriched")
        & (findings["source"] == "")
    ]
    if leads.empty:
        return
    report.heading("The false positives that carry them")
    carriers = {}
    for row in leads.head(_MOST_CARRIERS).to_dict("records"):
        hits = lesions.hits[row["kind"]]
        carriers[name_of(row)] = listing(
            is_fp.index[is_fp].intersection(hits["sample_id"][hits["gene"] == row["feature"]]), 60
        )
    report.facts(carriers)


def _volcano(findings: pd.DataFrame) -> Figure:
    measured = findings["kind"] == "measurement"
    events, measurements = findings[~measured], findings[measured]
    panels = [
        (events, np.log2(events["effect"]), "Lesions and categories", "Adjusted odds ratio (log2)"),
        (measurements, measurements["effect"], "Measurements", "Adjusted shift (percentile points)"),
    ]
    panels = [panel for panel in panels if len(panel[0])]
    with plots.figure(3 + 3.5 * len(panels), 4.2, layout=None) as drawn:
        margins = {"left": 0.09, "right": 0.98, "bottom": 0.12, "top": 0.92}
        grid = drawn.subplots(1, len(panels), squeeze=False, gridspec_kw=margins)
        for axes, (rows, effects, title, x_label) in zip(grid[0], panels, strict=True):
            _draw_volcano(axes, rows, np.c_[effects, -np.log10(rows["p_value"])])
            axes.set(title=title, xlabel=x_label, ylabel="-log10 p")
    return drawn


def _draw_volcano(axes: Axes, rows: pd.DataFrame, points: np.ndarray) -> None:
    reach = np.maximum(np.abs(points).max(axis=0), 1) * [1.45, 1.1]
    significant, more = (rows["significant"] == "yes").to_numpy(), points[:, 0] > 0
    for chosen, colour, size in (
        (~significant, plots.GREY, 3),
        (significant & more, plots.RED, 5),
        (significant & ~more, plots.BLUE, 5),
    ):
        # Dots that would cover each other are drawn once, which keeps the file small.
        _, distinct = np.unique(np.round(150 * points[chosen] / reach) @ [1, 1j], return_index=True)
        axes.plot(
            *points[chosen][distinct].T, "o", color=colour, markersize=size, markeredgewidth=0, alpha=0.7
        )
    axes.axvline(0, color=plots.PALE, linewidth=1, zorder=0)
    axes.set(xlim=(-reach[0], reach[0]), ylim=(0, reach[1]))
    taken: list[np.ndarray] = []
    strongest = zip(
        rows.head(max(3, min(significant.sum(), _LABELLED))).to_dict("records"), points, strict=False
    )
    # Where labels compete for room, a gene comes before an annotation.
    for row, point in sorted(strongest, key=lambda pair: bool(pair[0]["source"])):
        # Labels point inwards, so two on one line can meet from anywhere.
        if all(abs(point[1] - other[1]) > 0.04 * reach[1] for other in taken):
            name = _clipped(row["feature"]) if row["source"] else name_of(row)
            inwards = -1 if point[0] > 0 else 1
            place = {
                "xytext": (6 * inwards, 0),
                "textcoords": "offset points",
                "ha": "right" if inwards < 0 else "left",
            }
            axes.annotate(plots.plain(name), tuple(point), fontsize=7.5, va="center", **place)  # type: ignore[arg-type]
            taken.append(point)


def _clipped(name: str) -> str:
    return name if len(name) <= 32 else name[:31].rstrip(" (") + "\u2026"


def _methods(findings: pd.DataFrame, is_fp: pd.Series, lesions: Lesions, settings: dict) -> str:
    adjusted = (
        ", adjusted for the number of protein-changing mutations" if "mutations" in lesions.burden else ""
    )
    adjusted += " and the gene panel" * (lesions.panels.nunique() > 1)
    own = "Deletions and structural variants were adjusted for their own number in each tumour. "
    return (
        f"{counted(is_fp.sum(), 'unexplained false positive')} were compared with "
        f"{counted((~is_fp).sum(), 'true negative')}, one tumour a patient. Each of {len(findings):,} "
        f"features present in at least {settings['min_carriers']} of them was tested, among the tumours "
        f"assessed for it, by a two-sided logistic score test with saddlepoint p-values{adjusted}. "
        f"{own if lesions.burden.keys() - {'mutations'} else ''}Measurements were ranked first. The false "
        f"discovery rate was held at {100 * settings['fdr']:g}% by the Benjamini-Hochberg procedure, run "
        "apart for each kind of lesion and each table at an equal share of that rate, and counting at each "
        "p-value only the genes with enough carriers to reach it."
    )
