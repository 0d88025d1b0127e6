"""Read the labels, and give each labelled tumour its slides."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from histo.training.cases import (
    ANY_ID,
    KEYS,
    STATED,
    UNSTATED,
    cases_of_slides,
    disagreeing,
    read_cases,
    slides_meeting,
)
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
NOT_INCLUDED = "left out by --include"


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
    with_slide = tumours["sample_id"].isin(join.matched.values())
    of_tumours = Join(
        dict.fromkeys(tumours["sample_id"][with_slide], ""),
        dict.fromkeys(tumours["sample_id"][~with_slide], NO_SLIDE),
    )
    notes = [join.summary("Slides"), of_tumours.summary("Tumours in the labels")]
    excluded = _excluded(join, tumours, sheet, include)
    slides = defaultdict(list)
    for slide, sample in join.matched.items():
        if slide not in excluded:
            slides[sample].append(slide)
    cases = tumours[tumours["sample_id"].isin(list(slides))]
    cases = cases.assign(slides=[tuple(slides[sample]) for sample in cases["sample_id"]])
    cases["sample_id"] = pd.Series(_samples_shown(cases, sheet), cases.index, dtype="str")
    if include:
        notes.append(
            f"--include keeps {len(cases):,} of {with_slide.sum():,} tumours, "
            f"with {len(join.matched) - len(excluded):,} of {len(join.matched):,} slides."
        )
    if len(mixed := _mixed_patients(cases)):
        conflicts.append(
            f"These patients have a positive and a negative sample; each keeps its own label, and both "
            f"share a fold: {listing(mixed, 20)}."
        )
    failures = [join.failures(), of_tumours.failures(), Join({}, excluded).failures()]
    unmatched = pd.concat(failures, ignore_index=True)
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


def _excluded(
    join: Join, tumours: pd.DataFrame, sheet: SampleSheet, include: str | Sequence[str] | None
) -> dict[str, str]:
    """The slides that `include` leaves out. A tumour keeps those of its slides that meet it."""
    slides = pd.DataFrame(list(join.matched.items()), columns=["slides", "sample_id"]).merge(tumours[KEYS])
    return dict.fromkeys(slides["slides"][~slides_meeting(slides, sheet, include)], NOT_INCLUDED)


def _samples_shown(cases: pd.DataFrame, sheet: SampleSheet) -> list[str]:
    """Where a patient with several samples is labelled as a whole, name the one that all their slides show.

    An audit then weighs that tumour's evidence, and not another's.
    """
    listed = sheet.rows[sheet.rows["sample_id"] != ""].drop_duplicates("sample_id")["patient_id"]
    several = set(listed[listed.duplicated()])
    names = []
    for patient, name, slides in zip(*(cases[column].tolist() for column in (*KEYS, "slides")), strict=True):
        shown = {sheet.identity(slide).sample_id for slide in slides}
        names.append(min(shown) or name if name == patient and name in several and len(shown) == 1 else name)
    return names


def check_patients(cases: pd.DataFrame) -> list[str]:
    """Folds keep a patient together only if it is known whose each tumour is. Gives the warnings."""
    unknown = cases["sample_id"][cases["patient_from"] == UNSTATED]
    if (cases["patient_from"] == STATED).any() and len(unknown):
        raise UsageError(
            f"No patient is given for {len(unknown):,} of {len(cases):,} tumours ({listing(unknown, 3)}), so "
            "a patient could be trained and tested on.\nWrite a patient_id on every row of the labels, also "
            "where cells were merged, or list these in --samples."
        )
    alone = (
        f"No patient is given, so each of {len(unknown):,} tumours counts as a patient of its own. If any "
        "share a patient, the results are too good: add a patient_id column."
    )
    return [alone] if len(unknown) else []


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
