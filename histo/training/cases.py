"""Which tumour a row of a table, or a slide, belongs to."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from labels.core import ids
from labels.core.headers import Names
from labels.core.numbers import MISSING
from labels.core.samples import SampleSheet, read_samples
from labels.core.tables import Table

ANY_ID = (*ids.PATIENT_COLUMNS, *ids.SAMPLE_COLUMNS, *ids.SLIDE_COLUMNS)
ID_COLUMNS = {
    "patient_id": ids.PATIENT_COLUMNS,
    "sample_id": ids.SAMPLE_COLUMNS,
    "slide_id": ids.SLIDE_COLUMNS,
}
#: Values of `patient_from`: a table gives the row's patient, or nothing mentions whose it is.
STATED, UNSTATED = "stated", "unstated"
KEYS = ["patient_id", "sample_id"]


def read_cases(
    table: Table, columns: Mapping[str, Names], sheet: SampleSheet
) -> tuple[pd.DataFrame, SampleSheet]:
    """Read `columns` with each row's patient_id, sample_id, site and `patient_from`.

    The sheet that comes back also knows what the table says of whose samples and slides are whose.
    """
    rows = table.read({**ID_COLUMNS, "site": "site", **columns})
    patients, samples, with_slide = rows["patient_id"], rows["sample_id"], rows["slide_id"] != ""
    _check_owners(table, patients, samples, sheet)
    named = {*sheet.named_patients, *patients.tolist()}
    for own in (rows[with_slide & (patients != "")], rows[with_slide & (patients == "")]):
        sheet = sheet.after(read_samples(own[list(ID_COLUMNS)]).rows) if len(own) else sheet
    slides = rows["slide_id"].map(ids.slide_id_of)
    names = samples
    for coarser in (slides.map(lambda slide: sheet.identity(slide).sample_id), patients, slides):
        names = names.where(names != "", coarser)
    table.filled(names.rename("patient_id"))
    whose = sheet.identify(names).loc[names].set_axis(rows.index)
    stated = sheet.identify(patients).loc[patients].set_axis(rows.index)
    unplaced = (whose["patient_id"] == names) & (patients != "")
    whose.loc[unplaced, ["patient_id", "site"]] = stated.loc[unplaced, ["patient_id", "site"]]
    rows["site"] = (
        rows["site"]
        .mask(rows["site"].isin(MISSING), whose["site"])
        .mask(_sheet_states_site(sheet, whose), whose["site"])
    )
    # `Bern` and `bern` are one hospital, which must not end up on both sides of a fold.
    rows["site"] = rows["site"].groupby(rows["site"].str.casefold()).transform("min")
    barcode, given = names.map(ids.parse_id).notna(), (patients != "") | whose["patient_id"].isin(named)
    rows["patient_from"] = np.select([barcode, given], ["barcode", STATED], UNSTATED)
    rows[KEYS] = whose[KEYS]
    pairs = rows.drop_duplicates(KEYS)["sample_id"]
    table.refuse(pairs, pairs.duplicated(), "{value} is listed under two patients", "Make the ids unique.")
    return rows.drop(columns="slide_id"), sheet.knowing(rows)


def _check_owners(table: Table, patients: pd.Series, samples: pd.Series, sheet: SampleSheet) -> None:
    """Either of two owners could be the true one, and the wrong one would split a patient between folds."""
    contested = [
        patient not in ("", sample, (owner := sheet.identity(sample).patient_id))
        and owner in sheet.named_patients
        and owner not in (sample, sheet.identity(patient).patient_id)
        and not ids.parse_id(sample)
        for patient, sample in zip(patients.tolist(), samples.tolist(), strict=True)
    ]
    problem = "{value} belongs to another patient in the sample sheet"
    table.refuse(samples, pd.Series(contested, samples.index, dtype=bool), problem, "Correct one of the two.")


def _sheet_states_site(sheet: SampleSheet, whose: pd.DataFrame) -> pd.Series:
    return whose["patient_id"].isin(sheet.rows.loc[sheet.rows["site"] != "", "patient_id"])


def cases_of_slides(
    slide_ids: Iterable[str], sheet: SampleSheet, include: str | Sequence[str] | None = None
) -> pd.DataFrame:
    """Group slides by tumour: patient_id, sample_id, site and `slides`, a tuple of ids."""
    whose = sheet.identify(sorted(slide_ids)).rename_axis("slides").reset_index()
    whose = whose[slides_meeting(whose, sheet, include)]
    return whose.groupby(KEYS, as_index=False).agg(site=("site", "first"), slides=("slides", tuple))


def slides_meeting(
    slides: pd.DataFrame, sheet: SampleSheet, include: str | Sequence[str] | None
) -> pd.Series:
    """Say which rows of patient_id, sample_id and `slides`, one id each, meet the conditions of --include."""
    if not include:
        return pd.Series(True, slides.index)
    pairs = zip(slides["slides"].tolist(), slides["sample_id"].tolist(), strict=True)
    samples = [sheet.identity(slide).sample_id or sample for slide, sample in pairs]
    return sheet.meeting(slides.assign(sample_id=samples, slide_id=slides["slides"]), include)


def disagreeing(rows: pd.DataFrame, key: str, column: str) -> pd.Series:
    """Say for each row whether the rows of its `key` hold more than one value in `column`."""
    return rows[column].replace("", None).groupby(rows[key]).transform("nunique") > 1
