"""Readers of the files that one stage leaves for the next, whether we wrote them or someone else did."""

import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from labels.core import ids
from labels.core.errors import InputError
from labels.core.files import Source, Sources, as_list, expand
from labels.core.samples import SampleSheet
from labels.core.tables import YES_NO, Table, open_table

ANY_ID = (*ids.PATIENT_COLUMNS, *ids.SAMPLE_COLUMNS)
ID_COLUMNS = {"patient_id": ids.PATIENT_COLUMNS, "sample_id": ids.SAMPLE_COLUMNS}
CLASSES = {
    **{word: "positive" if meaning == "yes" else "negative" for word, meaning in YES_NO.items()},
    **{"positive": "positive", "pos": "positive", "negative": "negative", "neg": "negative"},
    "indeterminate": "indeterminate",
}
LABEL_NOTES = ("biomarker", "reason", "defined_by", "derived_from_model")
_TRAINING_FOLDS = r"train(ing)?|tune|in[-_ ]?sample"
_STATUSES = {"found": "found", "absent": "absent", "not_assessed": "not_assessed"}
_MECHANISM_SPELLINGS = {
    "non_coding": "noncoding",
    "methylation": "promoter_methylation",
    "promoter_hypermethylation": "promoter_methylation",
}
_VARIANT_FACTS = ("purity", "ccf", "clonality", "allele_lost")


def stage_files(sources: Sources, name: str) -> list[Source]:
    """As `expand`, but a command's output folder stands for its one file called `name`."""
    return expand([_file_in(source, name) for source in as_list(sources)])


def _file_in(source: Source, name: str) -> Source:
    if not isinstance(source, str | os.PathLike):
        return source
    return next(filter(Path.is_file, (Path(source, name), Path(source, f"revised_{name}"))), source)


def read_with_ids(table: Table, sheet: SampleSheet, columns: Sequence[str]) -> pd.DataFrame:
    """patient_id, sample_id and `columns`, as text. A row that names only its patient repeats that id."""
    rows = table.read({**ID_COLUMNS, "slide": ids.SLIDE_COLUMNS, **{name: name for name in columns}})
    if rows.empty:
        raise InputError(
            table.source, problem="it has a header and no rows", fix="Check that it is the right file."
        )
    slides = rows.pop("slide")
    samples = rows["sample_id"].mask(rows["sample_id"] == "", rows["patient_id"])
    samples = table.filled(
        samples.mask(samples == "", slides[samples == ""].map(ids.slide_id_of).astype("str"))
    )
    # A row that is known by a slide alone, as predictions made without a sheet are, is its tumour's.
    by_slide = samples.isin(sheet.rows["slide_id"]) & (
        (rows["patient_id"] == samples) | (rows["patient_id"] == "")
    )
    if by_slide.any():
        whose = sheet.identify(samples[by_slide])
        rows.loc[by_slide, "patient_id"] = samples[by_slide].map(whose["patient_id"])
        samples = samples.mask(by_slide, samples.map(whose["sample_id"]))
    unnamed = samples[rows["patient_id"] == ""]
    owners = unnamed.map({name: sheet.identity(name).patient_id for name in unnamed.unique()})
    patients = rows["patient_id"].mask(rows["patient_id"] == "", owners.astype("str"))
    return rows.assign(patient_id=patients, sample_id=samples)


def one_row_each(parts: Sequence[tuple[Table, pd.DataFrame]]) -> pd.DataFrame:
    """The rows of several files. An exact repeat counts once; two rows that differ are an error."""
    rows = pd.concat([part for _, part in parts], keys=range(len(parts))).drop_duplicates()
    if (again := rows["sample_id"].duplicated()).any():
        file, line = again.idxmax()
        problem = f"{rows['sample_id'][again].iloc[0]} has a second, different row"
        fix = "Keep one row a tumour (`histo predict --samples` pools slides), or give each a sample_id."
        raise parts[int(file)][0].error(int(line), None, problem, fix)
    return rows.reset_index(drop=True)


def read_labels(sources: Sources, sheet: SampleSheet, more: Sequence[str] = ()) -> pd.DataFrame:
    """The ids, `label` (indeterminate if missing), the `LABEL_NOTES` and `more`; empty where missing."""
    parts = []
    for source in stage_files(sources, "labels.tsv"):
        table = open_table(source, [(*ANY_ID, *ids.SLIDE_COLUMNS), "label"], what="table of labels")
        rows = read_with_ids(table, sheet, ["label", *LABEL_NOTES, *more])
        for name in more:
            rows[name] = rows[name].groupby(rows["sample_id"]).transform("first")
        rows["label"] = table.choices(rows["label"], CLASSES).replace("", "indeterminate")
        parts.append((table, rows))
    return one_row_each(parts)


def read_predictions(sources: Sources, sheet: SampleSheet, fractions: Sequence[str] = ()) -> pd.DataFrame:
    """The ids, label, probability, call, fold, out_of_fold, site and the `LABEL_NOTES`; empty where missing.

    `fractions` names further columns of probabilities.
    """
    parts = []
    for source in stage_files(sources, "predictions.tsv"):
        table = open_table(source, [ANY_ID, "probability", "call"], what="table of predictions")
        columns = ["label", "probability", "call", "fold", "out_of_fold", "site", *LABEL_NOTES, *fractions]
        rows = read_with_ids(table, sheet, columns)
        _choose(table, rows, {"label": CLASSES, "call": CLASSES, "out_of_fold": YES_NO})
        rows["call"] = rows["call"].replace("indeterminate", "")
        rows["out_of_fold"] = rows["out_of_fold"].mask(
            rows["fold"].str.fullmatch(_TRAINING_FOLDS, case=False), "no"
        )
        written = rows["probability"]
        for name in ("probability", *fractions):
            rows[name] = table.numbers(rows[name], low=0, high=1, fix="Give a fraction: 0.65 for 65%.")
        lacking = rows["probability"].isna() & (rows["call"] != "")
        table.refuse(
            written, lacking, "a case with a call needs a probability", "Fill it in, or remove the row."
        )
        parts.append((table, rows))
    return one_row_each(parts)


def read_evidence(sources: Sources, sheet: SampleSheet) -> pd.DataFrame:
    """The columns of evidence.tsv, with purity, ccf, clonality and allele_lost. Rows may repeat."""
    parts = []
    for source in stage_files(sources, "evidence.tsv"):
        table = open_table(source, [ANY_ID, "mechanism", "status"], what="table of evidence")
        rows = read_with_ids(
            table, sheet, ["gene", "mechanism", "status", "biallelic", "detail", *_VARIANT_FACTS]
        )
        _choose(table, rows, {"status": _STATUSES, "biallelic": {**YES_NO, "unknown": "unknown"}})
        table.filled(rows["mechanism"])
        for name in ("mechanism", "clonality", "allele_lost"):
            rows[name] = rows[name].map({word: _keyword(word) for word in rows[name].unique()}).astype("str")
        rows["mechanism"] = rows["mechanism"].replace(_MECHANISM_SPELLINGS)
        rows["status"] = rows["status"].replace("", "not_assessed")
        rows["biallelic"] = rows["biallelic"].replace("", "unknown")
        for name in ("purity", "ccf"):
            rows[name] = table.numbers(rows[name], low=0, high=1, fix="Give a fraction: 0.65 for 65%.")
        parts.append(rows)
    return pd.concat(parts, ignore_index=True)


def _keyword(text: str) -> str:
    return re.sub(r"\W+", "_", unicodedata.normalize("NFKC", text).lower()).strip("_")


def _choose(table: Table, rows: pd.DataFrame, meanings: Mapping[str, Mapping[str, str]]) -> None:
    for name, words in meanings.items():
        rows[name] = table.choices(rows[name], words)
