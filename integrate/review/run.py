"""`integrate review`: a worklist out, verdicts back, and revised labels."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import pandas as pd

from integrate.audit.metrics import metrics_for
from integrate.audit.saved import has_mechanism, read_cases
from integrate.review import worklist as sheets
from integrate.review.revision import CARRIED, consensus, revise, with_unaudited
from labels.core.errors import UsageError
from labels.core.files import PathLike, Sources, as_list, fingerprint, read_json
from labels.core.outputs import FORMAT_VERSION, RUN_FILE, OutputFolder
from labels.core.progress import note
from labels.core.samples import read_samples
from labels.core.stages import read_labels


@dataclass(frozen=True)
class Review:
    """`worklist` holds the cases to review or, once read back, the reviewed ones with their verdicts."""

    worklist: pd.DataFrame
    labels: pd.DataFrame
    metrics: dict[str, Any]
    notes: list[str]


def review_cases(
    cases: Sources,
    *,
    worklist: Sources = None,
    labels: Sources = None,
    samples: Sources = None,
    blinded: bool = False,
    controls: int = 0,
    seed: int = 0,
    simulated: bool = False,
    out: PathLike | None = None,
) -> Review:
    """Write a worklist of an audit's discordant cases or, given the filled `worklist`, read it back.

    Both write labels revised by the audit's mechanisms and any verdicts; `labels` adds the tumours that were
    not audited. `controls` is the number of concordant cases to mix in.
    """
    reading = bool(as_list(worklist))
    if reading and (blinded or controls):
        raise UsageError(
            "--blinded and --controls shape a new worklist.\n"
            "Leave them out when reading one back with --worklist."
        )
    settings = {"blinded": blinded, "controls": controls, "seed": seed, "simulated": simulated}
    inputs = {"cases": cases, "worklist": worklist, "labels": labels, "samples": samples}
    with (
        OutputFolder(out, "integrate review", settings=settings, inputs=inputs)
        if out
        else nullcontext() as folder
    ):
        if folder:
            _protect_verdicts(folder, reading)
        sheet = read_samples(samples)
        audited = read_cases(cases, sheet)
        if reading:
            audited = audited.merge(consensus(sheets.read_verdicts(worklist, audited, sheet)), how="left")
            listed = audited.dropna(subset="verdict")[
                ["patient_id", "sample_id", "outcome", "probability", "mechanisms", "verdict", "reviews"]
            ]
        else:
            listed = sheets.choose_cases(audited, sheet, blinded, controls, seed)
        audited = audited.assign(
            **{name: audited[name].fillna("") if reading else "" for name in ("verdict", "reviews")}
        )
        revised, notes = revise(audited), []
        metrics = _metrics(audited, revised["label"], reading)
        if as_list(labels):
            revised, summary = with_unaudited(revised, read_labels(labels, sheet, CARRIED), sheet)
            notes.append(summary)
        review = Review(listed.reset_index(drop=True), revised, metrics, notes)
        if folder:
            _write(review, folder, reading)
    for line in notes:
        note(line)
    return review


def _protect_verdicts(folder: OutputFolder, reading: bool) -> None:
    """A worklist filled in where it was written is days of someone's work, so no run may replace it."""
    path, record = folder.root / sheets.FILE, folder.root / RUN_FILE
    blank = read_json(record).get("summary", {}).get("blank_worklist") if record.exists() else None
    if not path.exists() or fingerprint(path) == blank:
        return
    if reading:
        # An output folder never removes one of its run's inputs.
        folder.inputs["kept_worklist"] = path
    else:
        raise UsageError(
            f"{path} has been changed since it was written, and this run would replace it.\n"
            f"To read it back, pass --worklist {path}; otherwise choose another --out."
        )


def _metrics(cases: pd.DataFrame, revised: pd.Series, reading: bool) -> dict[str, Any]:
    labelled = cases["label"] == "positive"
    metrics: dict[str, Any] = {"format_version": FORMAT_VERSION, "as_labelled": metrics_for(cases, labelled)}
    metrics["revised"] = metrics_for(cases, labelled | has_mechanism(cases))
    if reading:
        kept = revised != "indeterminate"
        metrics["reviewed"] = metrics_for(cases[kept], revised[kept] == "positive")
        seen, concordant = cases["verdict"] != "", cases["label"] == cases["call"]
        metrics["bias"] = None if seen[concordant].all() else (
            f"The metrics after review are biased upwards: {(seen & ~concordant).sum():,} of "
            f"{(~concordant).sum():,} discordant cases were reviewed, but {(seen & concordant).sum():,} of "
            f"{concordant.sum():,} concordant ones. Where the label and the model are wrong together, "
            "nobody looked."
        )  # fmt: skip
    return metrics


def _write(review: Review, folder: OutputFolder, reading: bool) -> None:
    from integrate.review.report import write_report

    if reading:
        folder.table("verdicts.tsv", review.worklist)
    else:
        sheets.write_worklist(review.worklist, folder.path(sheets.FILE))
        folder.summary["blank_worklist"] = fingerprint(folder.path(sheets.FILE))
    # A blinded folder can be handed to the reviewer whole, so it holds nothing that gives a case away.
    if not folder.settings["blinded"]:
        folder.table("revised_labels.tsv", review.labels)
        folder.json("metrics.json", review.metrics)
    write_report(review, folder)
