"""Read the labels, and give each labelled tumour its slides."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from histo.training.cases import ANY_ID, cases_of_slides, disagreeing, read_cases
from labels.core import stages
from labels.core.errors import InputError, UsageError, listing
from labels.core.files import Sources
from labels.core.samples import SEVERAL_SAMPLES, Join, SampleSheet, read_samples
from labels.core.stages import LABEL_NOTES
from labels.core.tables import YES_NO, open_table

POSITIVE, NEGATIVE, INDETERMINATE = "positive", "negative", "indeterminate"
CLASSES = {POSITIVE: 1.0, NEGATIVE: 0.0}
LABEL_WORDS = stages.CLASSES | {"unknown": INDETERMINATE}
CONFLICT = "conflicting_labels"
NO_SLIDE = "no slide"


@dataclass(frozen=True)
class Labelled:
    """The tumours that have a slide, and an account of the joins."""

    #: patient_id, sample_id, site, label, target, slides and the carried columns, in order of id.
    cases: pd.DataFrame
    notes: list[str]
    conflicts: list[str]
    #: id and reason, for each slide or tumour that was left out.
    unmatched: pd.DataFrame
    sheet: SampleSheet


def label_slides(
    labels: Sources,
    slide_ids: Iterable[str],
    *,
    samples: "Sources | SampleSheet" = None,
    include: str | Sequence[str] | None = None,
    target: str | None = None,
) -> Labelled:
    """Join slides to labels. `target` names a column of numbers to learn in place of the label."""
    rows, sheet = _read_labels(labels, read_samples(samples), target)
    tumours, conflicts = _merge_rows(rows, "sample_id")
    join = sheet.join(sorted(slide_ids), tumours)
    tumours, join, unplaced = _add_whole_patients(tumours, join, sheet)
    if not join.matched:
        raise UsageError(
            f"No slide matches a label. {join.summary('Slides')} The labels are for "
            f"{listing(tumours['sample_id'], 3)}.\nGive a --samples sheet with slide_id and patient_id."
        )
    slides = defaultdict(list)
    for slide, sample in join.matched.items():
        slides[sample].append(slide)
    tumours["slides"] = [tuple(slides[sample]) for sample in tumours["sample_id"]]
    with_slide = tumours["slides"].map(len) > 0
    of_tumours = Join(
        dict.fromkeys(tumours["sample_id"][with_slide], ""),
        dict.fromkeys(tumours["sample_id"][~with_slide], NO_SLIDE),
    )
    notes = [join.summary("Slides"), of_tumours.summary("Tumours in the labels")]
    cases = _included(tumours[with_slide], sheet, include, notes)
    if len(mixed := _mixed_patients(cases)):
        conflicts.append(
            f"These patients have a positive and a negative sample; each keeps its own label, and both "
            f"share a fold: {listing(mixed, 20)}."
        )
    unmatched = pd.concat([join.failures(), of_tumours.failures()], ignore_index=True)
    cases = cases.sort_values(["patient_id", "sample_id"], ignore_index=True)
    return Labelled(cases, notes, conflicts + unplaced, unmatched, sheet)


def _read_labels(labels: Sources, sheet: SampleSheet, target: str | None) -> tuple[pd.DataFrame, SampleSheet]:
    frames = []
    for source in stages.stage_files(labels, "labels.tsv"):
        table = open_table(source, [ANY_ID, target or "label"], what="table of labels")
        columns = {name: name for name in ("label", *LABEL_NOTES) if name == "label" or table.find(name)}
        rows, sheet = read_cases(table, columns | {"target": target or "label"}, sheet)
        if rows.empty:
            raise InputError(table.source, problem="it has no labels", fix="Check that it is the right file.")
        rows["label"] = table.choices(rows["label"], LABEL_WORDS)
        rows["target"] = table.numbers(rows["target"]) if target else np.nan
        frames.append(rows)
    rows = pd.concat(frames, ignore_index=True)
    rows = rows.fillna({name: "" for name in LABEL_NOTES if name in rows})
    if "biomarker" in rows and len(biomarkers := set(rows["biomarker"]) - {""}) > 1:
        problem = f"the labels mix the biomarkers {listing(sorted(biomarkers))}"
        raise InputError(table.source, problem=problem, fix="Train one model for each.")
    return rows, sheet


def _merge_rows(rows: pd.DataFrame, key: str) -> tuple[pd.DataFrame, list[str]]:
    """Leave one row for each `key`. Where its rows disagree, it is scored but never trained on."""
    conflict = disagreeing(rows, key, "label") | disagreeing(rows, key, "target")
    rows = rows.assign(
        label=rows["label"].mask(conflict, INDETERMINATE),
        target=rows["target"].mask(conflict).groupby(rows[key]).transform("first"),
        site=rows["site"].groupby(rows[key]).transform("max").mask(disagreeing(rows, key, "site"), ""),
    )
    if "reason" in rows:
        rows["reason"] = rows["reason"].mask(conflict, CONFLICT)
    names = sorted(set(rows[key][conflict]))
    notes = [f"Labels disagree, so these are not trained on: {listing(names, 20)}."] if names else []
    text = ["label", *(name for name in LABEL_NOTES if name in rows)]
    return rows.sort_values(text, ascending=False).drop_duplicates(key).sort_values(key), notes


def _add_whole_patients(
    tumours: pd.DataFrame, join: Join, sheet: SampleSheet
) -> tuple[pd.DataFrame, Join, list[str]]:
    """Slides of an unknown sample form a case of their own, labelled if the patient's samples agree."""
    loose = [slide for slide, reason in join.unmatched.items() if reason == SEVERAL_SAMPLES]
    if not loose:
        return tumours, join, []
    whole = cases_of_slides(loose, sheet)
    added, notes = _merge_rows(tumours[tumours["patient_id"].isin(whole["patient_id"])], "patient_id")
    matched = {slide: case.patient_id for case in whole.itertuples() for slide in case.slides}
    unmatched = {slide: reason for slide, reason in join.unmatched.items() if slide not in matched}
    tumours = pd.concat([tumours, added.assign(sample_id=added["patient_id"])], ignore_index=True)
    return tumours, Join(join.matched | matched, unmatched), notes


def _included(
    cases: pd.DataFrame, sheet: SampleSheet, include: str | Sequence[str] | None, notes: list[str]
) -> pd.DataFrame:
    if not include:
        return cases
    kept = sheet.include(cases, include)
    notes.append(f"--include keeps {kept.sum():,} of {len(cases):,} tumours.")
    return cases[kept]


def _mixed_patients(cases: pd.DataFrame) -> list[str]:
    definite = cases[cases["label"].isin(CLASSES)]
    return sorted(set(definite["patient_id"][disagreeing(definite, "patient_id", "label")]))


def learning_targets(cases: pd.DataFrame, continuous: bool) -> pd.Series:
    """Give what each case teaches: 1 or 0, or its continuous target; NaN if it is only scored."""
    if continuous:
        return cases["target"].mask(cases["label"] == INDETERMINATE)
    return cases["label"].map(CLASSES).astype(float)


def depends_on_model(cases: pd.DataFrame) -> bool:
    """Say whether any label was revised after looking at an earlier model's calls."""
    marks = set(cases.get("derived_from_model", ()))
    return any(mark and YES_NO.get(mark.casefold()) != "no" for mark in marks)
