"""The audit's report: the answer, the cases, then the reasons."""

import pandas as pd
from markupsafe import Markup

from integrate.audit import figures, findings
from integrate.audit.annotations import Annotations
from integrate.audit.browser import CaseBrowser
from integrate.audit.contrasts import FP_TN_COLUMNS
from integrate.audit.figures import figure_path
from integrate.audit.followup import ASSAYS, CHECKS
from integrate.audit.mechanisms import VERDICTS
from integrate.audit.pictures import Pictures
from integrate.audit.result import Audit
from integrate.audit.wording import counted, finding, joined, sentence, share, small, without_empty_columns
from labels.core.outputs import OutputFolder
from labels.core.plots import GREEN, ORANGE
from labels.core.report import Report, templates

_GROUPS = ("False positives", "True negatives")
_MOST_BARS, _MOST_VECTOR_COLUMNS = 10, 150
_GREENS = (GREEN, "#00664a", "#35b8a6", "#1b7f8c", "#6aa84f", "#3d6b2c")


def write_report(
    audit: Audit, folder: OutputFolder, tables: list[Annotations], pictures: Pictures, external: bool
) -> None:
    biomarker = audit.cases["biomarker"].iloc[0] or ", ".join(audit.genes[:4])
    title = f"Audit of the {biomarker} model" if biomarker else "Audit of the model"
    report = Report(title, findings.answer(audit), simulated=folder.settings["simulated"])
    browser = CaseBrowser(audit, tables, pictures)
    _summary(report, audit)
    report.heading("Cases")
    report.text(f"Click a case for its evidence{', heatmap and top tiles' if pictures else ''}.")
    browser.table(report, "cases", browser.all_cases())
    _mechanisms(report, audit, folder)
    _unexplained(report, audit, browser)
    _annotations(report, audit, folder)
    _false_negatives(report, audit, browser)
    _metrics(report, audit, folder)
    report.heading("Methods")
    report.text(findings.methods(audit, external, folder.settings["include"]))
    report.items(audit.notes)
    report.html(browser.panel())
    report.save(folder.path("report.html"))


def _summary(report: Report, audit: Audit) -> None:
    page = templates("integrate.audit").get_template("summary.html")
    parts = _false_positive_parts(audit)
    report.html(
        Markup(
            page.render(
                parts=parts,
                counts=audit.metrics["counts"],
                consequences=findings.consequences(audit),
                marks=findings.marks(audit),
                share=share,
            )
        )
    )
    if audit.metrics["bias"]:
        report.warning(audit.metrics["bias"])
    if in_sample := (audit.set_aside["why"] == "in_sample").sum():
        report.warning(f"Refused and left out: {counted(in_sample, 'in-sample prediction')}.")
    if audit.cases["derived_from_model"].str.lower().eq("yes").any():
        report.warning(
            "Some labels were revised from an earlier model's errors, so they are not independent truth."
        )


def _false_positive_parts(audit: Audit) -> list[tuple[str, int, str]]:
    """The false positives, each counted once under its first mechanism: name, count and colour."""
    hits = audit.evidence[audit.evidence["state"] == "explains"]
    hits = hits[hits["sample_id"].isin(audit.having("FP")["sample_id"])].drop_duplicates("sample_id")
    counts = hits["route"].value_counts()
    parts = [
        (sentence(str(route)), n, _GREENS[i % len(_GREENS)]) for i, (route, n) in enumerate(counts.items())
    ]
    candidates = audit.candidates["sample_id"].nunique()
    parts += [
        ("Candidate hit", candidates, ORANGE),
        ("Unexplained", len(audit.next_assays) - candidates, "#aab2ba"),
    ]
    return [part for part in parts if part[1]]


def _rate_columns(rows: pd.DataFrame) -> dict[str, object]:
    counts = rows[FP_TN_COLUMNS].to_numpy().tolist()
    return {
        _GROUPS[0]: [share(*row[:2]) for row in counts],
        _GROUPS[1]: [share(*row[2:]) for row in counts],
        "Odds ratio": rows["odds_ratio"],
        "p": rows["p_value"].map(lambda p: float(f"{p:.2g}")),
    }


def _mechanisms(report: Report, audit: Audit, folder: OutputFolder) -> None:
    report.heading("Mechanisms")
    if oncoprint := figures.oncoprint(audit):
        caption = "A column is a tumour. White was never assessed, which is not the same as absent."
        report.figure(
            oncoprint,
            caption,
            raster=len(audit.having("FP")) > _MOST_VECTOR_COLUMNS,
            save_as=figure_path(folder, "oncoprint"),
        )
    report.text(
        "A mechanism matters only if it is rarer in true negatives. Rates are among the tumours assessed for "
        "it; an inactivating event counts when it hits both alleles."
    )
    rates = audit.mechanisms
    roles = rates["role"].map({"inactivating": "Explanation", "candidate": "Candidate", "support": "Support"})
    columns = {"Mechanism": rates["route"].map(sentence), "Counts as": roles, **_rate_columns(rates)}
    columns["Verdict"] = rates["verdict"].map(VERDICTS)
    columns["Found, not bi-allelic"] = [
        f"{fp:,} FP, {tn:,} TN" if fp or tn else ""
        for fp, tn in zip(rates["fp_one_allele"], rates["tn_one_allele"], strict=True)
    ]
    assessed = rates[["fp_assessed", "tn_assessed"]].any(axis=1)
    if assessed.any():
        report.table(without_empty_columns(pd.DataFrame(columns)[assessed]))
    if not assessed.all():
        report.text(
            "Never assessed in a false positive or a true negative: "
            f"{joined(rates['route'][~assessed].tolist())}."
        )


def _unexplained(report: Report, audit: Audit, browser: CaseBrowser) -> None:
    if not (candidates := audit.candidates).empty:
        report.heading("Candidates")
        report.text(
            "Hits in unexplained false positives that fall short of proof: a missense or in-frame change "
            "with LOH, or an inactivating event not shown to hit both alleles. None is counted as explained."
        )
        names = {"sample_id": "Case", "probability": "Probability", "route": "Finding", "detail": "Detail"}
        browser.table(report, "candidates", candidates[list(names)].rename(columns=names))
    if not (assays := audit.next_assays).empty:
        report.heading("What to test next")
        report.text(
            "Methylation first, then the whole genome. Within an assay, tumours with more signs of loss "
            "lead, then those with a higher probability."
        )
        names = {"rank": "Rank", "sample_id": "Case", "probability": "Probability", "assay": "Order"}
        names |= {"signs": "Signs so far", "why": "Why"}
        shown = assays.assign(assay=assays["assay"].map(ASSAYS))
        browser.table(report, "next-assays", shown[list(names)].rename(columns=names))


def _annotations(report: Report, audit: Audit, folder: OutputFolder) -> None:
    if (rows := audit.enrichment).empty:
        return
    report.heading("What else marks them")
    report.text(
        "Every annotation was compared between false positives and true negatives. At a false discovery rate "
        f"of 5%, {counted(len(rows), 'test')} gave {counted(len(audit.enriched), 'distinct enrichment')}. "
        "Low and high are the outer fifths of a measurement."
    )
    if not (best := audit.enriched.head(_MOST_BARS)).empty:
        names = list(map(finding, best["column"], best["value"]))
        remarks = [f"q = {small(q)}" for q in best["q_value"]]
        chart = figures.rate_chart(names, best[FP_TN_COLUMNS].to_numpy(), remarks, _GROUPS)
        report.figure(chart, "The strongest enrichments.", save_as=figure_path(folder, "enrichment"))
    columns = {"Table": rows["table"], "Finding": list(map(finding, rows["column"], rows["value"]))}
    report.table(pd.DataFrame({**columns, **_rate_columns(rows), "q": rows["q_value"]}))


def _false_negatives(report: Report, audit: Audit, browser: CaseBrowser) -> None:
    if (rows := audit.false_negatives).empty:
        return
    report.heading("False negatives")
    report.text(
        "Where the label holds, the model missed the tumour. Where it is doubtful, the model may be right."
    )
    names = {"sample_id": "Case", "probability": "Probability", "purity": "Purity", "ccf": "CCF"}
    names |= {"clonality": "Clonality", "allele_lost": "Allele lost", "check": "Verdict", "why": "Why"}
    shown = rows.assign(
        check=rows["check"].map(CHECKS), allele_lost=rows["allele_lost"].str.replace("_", " ")
    )
    browser.table(report, "false-negatives", shown[list(names)].rename(columns=names))


def _metrics(report: Report, audit: Audit, folder: OutputFolder) -> None:
    metrics = audit.metrics
    report.heading("Metrics")
    blocks = {"As labelled": metrics["as_labelled"], "Revised": metrics["revised"]}
    if missed := metrics["counts"]["as_labelled"]["TN"] - metrics["counts"]["revised"]["TN"]:
        blocks["Revising false positives only"] = metrics["revised_false_positives_only"]
        report.text(
            f"The revision cuts both ways: {counted(missed, 'true negative')} also had a mechanism, and "
            f"now count{'s' if missed == 1 else ''} against the model."
        )
    report.metrics(blocks)
    report.text(
        "The revised row is biased upwards; see the note at the top."
        if metrics["bias"]
        else "Intervals are 95%."
    )
    caption = "Lines are medians."
    if pd.notna((compared := metrics["probabilities"])["p_value"]):
        caption = (
            f"Lines are medians: {compared['explained_median']:.2f} for explained false positives and "
            f"{compared['true_positive_median']:.2f} for true positives, compared by the Mann-Whitney test."
        )
    report.figure(figures.probabilities(audit), caption, save_as=figure_path(folder, "probabilities"))
