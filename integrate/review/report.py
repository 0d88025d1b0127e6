"""The report of `integrate review`."""

import pandas as pd

from integrate.audit.browser import OUTCOME_NAMES
from integrate.audit.wording import counted, sentence, without_empty_columns
from integrate.review.run import Review
from integrate.review.worklist import FILE, VERDICTS
from labels.core.outputs import OutputFolder
from labels.core.report import Report

_BLOCKS = {"as_labelled": "As labelled", "revised": "Revised by mechanisms", "reviewed": "After review"}


def answer(review: Review) -> str:
    if "reviewed" not in review.metrics:
        return f"{FILE} lists {counted(len(review.worklist), 'case')} to review."
    before, after = (review.metrics[key]["accuracy"]["value"] for key in ("as_labelled", "reviewed"))
    sources = review.labels["source"]
    return (
        f"{counted(len(review.worklist), 'case')} reviewed. The verdicts change "
        f"{counted((sources == 'review').sum(), 'label')} and mechanisms "
        f"{(sources == 'mechanism').sum():,}, which takes accuracy from {before:.2f} to {after:.2f}."
    )


def write_report(review: Review, folder: OutputFolder) -> None:
    report = Report("Pathology review", answer(review), simulated=folder.settings["simulated"])
    if "reviewed" in review.metrics:
        _verdicts(report, review)
    else:
        report.text(
            f"Choose a verdict for each case in {FILE} ({', '.join(VERDICTS)}), save it as .xlsx, .csv or "
            ".tsv, and run this command again with --worklist."
        )
        report.table(_readable(review.worklist))
    if folder.settings["blinded"]:
        report.text("This list is blinded and shuffled: nothing in its folder shows a label or a call.")
    else:
        _revision(report, review)
    report.save(folder.path("report.html"))


def _readable(rows: pd.DataFrame) -> pd.DataFrame:
    return without_empty_columns(rows).rename(columns=lambda name: sentence(name.replace("_", " ")))


def _verdicts(report: Report, review: Review) -> None:
    rows = review.worklist
    report.heading("Verdicts")
    counts = pd.crosstab(rows["outcome"].map(OUTCOME_NAMES), rows["verdict"]).reindex(
        columns=VERDICTS, fill_value=0
    )
    report.table(_readable(counts.reset_index()))
    report.text("Where reviewers differ, the majority stands, and a tie counts as unsure.")
    report.table(_readable(rows))


def _revision(report: Report, review: Review) -> None:
    report.heading("Metrics")
    report.metrics({name: review.metrics[key] for key, name in _BLOCKS.items() if key in review.metrics})
    report.warning(
        review.metrics.get("bias")
        or "Revised metrics flatter the model if its errors were looked at more closely than its other calls."
    )
    report.heading("Revised labels")
    changed = review.labels[review.labels["source"] != "original"]
    report.text(
        f"revised_labels.tsv has {counted(len(review.labels), 'tumour')}, of which {len(changed):,} "
        "changed. It can be given to histo train as its --labels. These labels depend on the model whose "
        "errors prompted them, so a model retrained on them needs a new cohort for a fair test, and its "
        "report says so."
    )
    if len(changed):
        report.table(_readable(changed[["sample_id", "original_label", "label", "source", "detail"]]))
    report.items(review.notes)
