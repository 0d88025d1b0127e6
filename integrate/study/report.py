"""A study's front page: each stage's answer, with a link to its report."""

from itertools import groupby
from pathlib import Path

from integrate.study.file import Study
from integrate.study.runner import Step
from integrate.study.stages import STAGES
from labels.core.errors import listing
from labels.core.report import Report, lead_of

_NAMES = {
    "audit": "Audit of the errors",
    "discover": "Other genes and features",
    "profile": "Profile of the predicted classes",
    "train": "The model",
    "evaluate": "Against the labels",
    "predict": "Predictions",
    "explain": "What the model looked at",
    "labels": "Labels",
    "screen": "Other ways of losing the gene",
    "embed": "Slide quality",
}


def answer(steps: list[Step]) -> tuple[str, Path]:
    """The training cohort's main finding, and the report that it comes from."""
    last = [step for step in steps if step.stage in ("train", "audit") and not step.cohort][-1]
    return lead_of(last.folder / "report.html"), last.folder / "report.html"


def study_report(study: Study, root: Path, steps: list[Step], failed_slides: list[str]) -> Report:
    report = Report(study.name, answer(steps)[0], simulated=study.shared["simulated"])
    if failed_slides:
        report.warning(f"These slides could not be used: {listing(failed_slides, 20)}.")
    for cohort, own in groupby(steps, lambda step: step.cohort):
        report.heading(f"External cohort: {cohort}" if cohort else "Training cohort")
        for step in sorted(own, key=lambda step: list(_NAMES).index(step.stage)):
            page = step.folder / "report.html"
            target = page if page.exists() else step.folder / "predictions.tsv"
            said = lead_of(page) if page.exists() else ""
            report.link(_NAMES[step.stage], target.relative_to(root), STAGES[step.stage].title, said)
    return report
