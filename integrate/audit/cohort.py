"""The cases that an audit may count: labelled, called, and never seen by the model that called them."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from labels.core import stats
from labels.core.errors import UsageError, listing
from labels.core.files import Sources, as_list
from labels.core.numbers import MISSING
from labels.core.samples import Join, SampleSheet
from labels.core.stages import LABEL_NOTES, read_labels, read_predictions

SET_ASIDE = {
    "in_sample": "in-sample prediction",
    "no_call": "no call",
    "no_label": "no label",
    "indeterminate": "indeterminate label",
    "no_fold": "no fold, so not known to be out of fold",
}


@dataclass
class Cohort:
    """`cases` have an `outcome`; `set_aside` holds the other predictions, each with its `why`."""

    cases: pd.DataFrame
    set_aside: pd.DataFrame
    external: bool
    notes: list[str] = field(default_factory=list)


def _included(predictions: pd.DataFrame, sheet: SampleSheet, include: Any, notes: list[str]) -> pd.DataFrame:
    kept = predictions[sheet.include(predictions, include)]
    if conditions := ", ".join(as_list(include)):
        notes.append(f"Limited to {conditions}: {len(kept):,} of {len(predictions):,} predictions.")
    return kept.sort_values("sample_id", ignore_index=True)


def called_cases(predictions: Sources, sheet: SampleSheet, include: Any, notes: list[str]) -> pd.DataFrame:
    """The predictions that have a call and are not marked in-sample, labelled or not."""
    rows = _included(read_predictions(predictions, sheet), sheet, include, notes)
    why = _reasons_to_set_aside(rows, labels_given=True)
    why = why.where(why.isin(["in_sample", "no_call"]), "")
    return _kept(rows, why, notes)


def _kept(rows: pd.DataFrame, why: pd.Series, notes: list[str]) -> pd.DataFrame:
    if (why != "").all():
        raise UsageError(_nothing_left(why))
    notes += [f"Set aside, {words}: {n:,}." for key, words in SET_ASIDE.items() if (n := (why == key).sum())]
    return rows[why == ""].reset_index(drop=True)


def load_cohort(predictions: Sources, labels: Sources, sheet: SampleSheet, include: Any) -> Cohort:
    notes: list[str] = []
    rows = _included(read_predictions(predictions, sheet), sheet, include, notes)
    labels_given = bool(as_list(labels))
    if labels_given:
        rows = _relabelled(rows, read_labels(labels, sheet), sheet, notes)
    why = _reasons_to_set_aside(rows, labels_given)
    cases = _kept(rows, why, notes)
    cases["outcome"] = stats.outcomes(cases["label"] == "positive", cases["call"] == "positive")
    if repeated := len(cases) - cases["patient_id"].nunique():
        notes.append(f"Tumours beyond a patient's first: {repeated:,}. Tests treat them as independent.")
    return Cohort(cases, rows.assign(why=why)[why != ""], bool(_unfolded(cases).all()), notes)


def _relabelled(
    rows: pd.DataFrame, labels: pd.DataFrame, sheet: SampleSheet, notes: list[str]
) -> pd.DataFrame:
    join = sheet.join_agreeing(join_by_sample(rows, labels, sheet), labels, "label")
    notes.append(join.required("Predictions with a row in the labels"))
    columns = ["label", *LABEL_NOTES]
    given = labels.set_index("sample_id")[columns].reindex(rows["sample_id"].map(join.matched))
    given = given.fillna("").set_axis(rows.index)
    if changed := ((rows["label"] != "") & (given["label"] != "") & (rows["label"] != given["label"])).sum():
        notes.append(f"Labels that differ from those in the predictions, and replace them: {changed:,}.")
    return rows.assign(**{name: given[name] for name in columns})


def join_by_sample(rows: pd.DataFrame, cases: pd.DataFrame, sheet: SampleSheet) -> Join:
    """Join the sample ids of a table that also names patients, which spares the user a sample sheet."""
    pairs = rows[["patient_id", "sample_id"]][rows["patient_id"] != rows["sample_id"]].drop_duplicates()
    if len(shared := pairs["sample_id"][pairs["sample_id"].duplicated()]):
        patients = pairs["patient_id"][pairs["sample_id"] == shared.iloc[0]]
        raise UsageError(
            f"The sample_id {shared.iloc[0]} is given to several patients ({listing(patients, 3)}).\n"
            "Give each sample an id of its own, or leave the sample_id column out."
        )
    return sheet.knowing(pd.concat([cases, rows])).join(rows["sample_id"].unique().tolist(), cases)


def _unfolded(rows: pd.DataFrame) -> pd.Series:
    return rows["fold"].isin(MISSING)


def _reasons_to_set_aside(rows: pd.DataFrame, labels_given: bool) -> pd.Series:
    # With --labels the user vouches for an external cohort; otherwise the file itself must show it.
    unproven = _unfolded(rows) & (rows["out_of_fold"] == "") & (not labels_given)
    return pd.Series("", rows.index).case_when([
        (rows["out_of_fold"] == "no", "in_sample"),
        (rows["call"] == "", "no_call"),
        (rows["label"] == "", "no_label"),
        (rows["label"] == "indeterminate", "indeterminate"),
        (unproven, "no_fold"),
    ])  # fmt: skip


def _nothing_left(why: pd.Series) -> str:
    reasons = set(why)
    if "in_sample" in reasons:
        return (
            "These predictions are in-sample: the model was trained on the cases, so its errors on them "
            "mean nothing.\nAudit the out-of-fold predictions.tsv of `histo train`, or another cohort."
        )
    if "no_fold" in reasons:
        return (
            "These predictions name no fold, so they may be in-sample, which an audit refuses.\nGive each "
            "its test fold or, if the model never saw this cohort, pass the cohort's labels with --labels."
        )
    if "no_label" in reasons:
        return "These predictions carry no label.\nFor an external cohort, pass its labels with --labels."
    return "No case has both a call and a positive or negative label.\nCheck the labels and any --include."
