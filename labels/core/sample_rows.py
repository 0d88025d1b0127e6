"""Reads sample sheets into one table, whose rows complete each other's ids."""

import re

import pandas as pd

from labels.core import ids
from labels.core.files import Sources, expand
from labels.core.headers import column_key
from labels.core.ids import parse_id
from labels.core.numbers import MISSING
from labels.core.tables import YES_NO, Table, open_table

_COLUMNS = {
    "patient_id": ids.PATIENT_COLUMNS,
    "sample_id": ids.SAMPLE_COLUMNS,
    "slide_id": ids.SLIDE_COLUMNS,
    "site": ("site", "hospital", "tissue_source_site"),
    "sequenced": ("sequenced",),
}
IDS = ["patient_id", "sample_id", "slide_id"]
TUMOUR, NORMAL = "tumour", "normal"
_TISSUE_COLUMNS = {"sampletype", "tissuetype", "tissue", "tumornormal", "tumournormal"}
# The first that fits decides, as in "tumour-adjacent normal" and "blood derived cancer".
_ROLE_WORDS = (
    (NORMAL, r"(?:^|[^a-z])(?:normal|germline)(?:$|[^a-z])|non.?tumou?r"),
    (TUMOUR, r"tumou?r|cancer|primary|metasta|recurren|^t$"),
    (NORMAL, r"blood|buffy|pbmc|saliva|^n$"),
)
_SAREK_COLUMNS = {"fastq1", "bam", "cram"}


def read_rows(sources: Sources) -> pd.DataFrame:
    """The columns of `SampleSheet.rows`, with patient_id empty where no sheet gives it."""
    any_id = (*ids.PATIENT_COLUMNS, *ids.SAMPLE_COLUMNS, *ids.SLIDE_COLUMNS)
    tables = [open_table(source, [any_id], what="sample sheet") for source in expand(sources)]
    sheets: list[pd.DataFrame] = []
    for table in tables:
        sheets.append(_read_sheet(table))
        _check_ownership(table, pd.concat(sheets))
    if not sheets:
        return pd.DataFrame(columns=list(_COLUMNS), dtype="str")
    rows = linked(pd.concat(sheets, ignore_index=True).fillna(""))
    first = 0
    for table, sheet in zip(tables, sheets, strict=True):
        # Such a row would pass for a patient of its own, and be tested against the rest of its patient.
        unowned = rows["patient_id"].iloc[first : first + len(sheet)].set_axis(sheet.index) == ""
        partly = sheet["patient_id"].ne("").any() and table.find(*ids.PATIENT_COLUMNS) is not None
        fix = "Write the patient on each of their rows, also where cells were merged."
        table.refuse(sheet["patient_id"], unowned & partly, "this row names no patient", fix)
        first += len(sheet)
    return rows


def stated_roles(rows: pd.DataFrame) -> dict[str, str]:
    """`TUMOUR` or `NORMAL`, for each sample of which a sheet's column of tissue types says so."""
    keys = {column_key(name): name for name in rows}
    roles = pd.Series(index=rows.index, dtype="str")
    for words in (rows[name] for key, name in keys.items() if key in _TISSUE_COLUMNS):
        for role, pattern in _ROLE_WORDS:
            roles = roles.mask(roles.isna() & words.str.contains(pattern, case=False), role)
    if "status" in keys and keys.keys() & _SAREK_COLUMNS:
        roles = roles.fillna(rows[keys["status"]].map({"0": NORMAL, "1": TUMOUR}).astype("str"))
    stated = roles[roles.notna() & (rows["sample_id"] != "")]
    # A tumour may have a slide of normal tissue too.
    tumours = stated.eq(TUMOUR).groupby(rows["sample_id"]).any()
    return {str(sample): TUMOUR if tumour else NORMAL for sample, tumour in tumours.items()}


def linked(rows: pd.DataFrame) -> pd.DataFrame:
    """Fill in a row's sample and patient from other rows of its slide or sample."""
    slides, samples, patients = (rows[name].replace("", None) for name in reversed(IDS))
    samples = samples.fillna(samples.groupby(slides).transform("first"))
    # A patient who is named after the row's own sample or slide may only be a stand-in.
    known = patients.mask((patients == samples) | (patients == slides))
    for part in (slides, samples):
        known = known.fillna(known.groupby(part).transform("first"))
    stand_in = samples.fillna(patients).where(patients.notna())
    return rows.assign(sample_id=samples.fillna(""), patient_id=known.fillna(stand_in).fillna(""))


def with_patients(rows: pd.DataFrame) -> pd.DataFrame:
    """Where no patient is given, the sample or the slide stands for one."""
    finest = rows["sample_id"].mask(rows["sample_id"] == "", rows["slide_id"])
    return rows.assign(patient_id=rows["patient_id"].mask(rows["patient_id"] == "", finest))


def _read_sheet(table: Table) -> pd.DataFrame:
    used = {table.find(*names) for names in _COLUMNS.values()}
    others = {
        name: name for name in table.columns if name and name not in used and table.columns.count(name) == 1
    }
    rows = table.read({**_COLUMNS, **others})
    rows["sequenced"] = table.choices(rows["sequenced"], YES_NO)
    rows["site"] = rows["site"].mask(rows["site"].isin(MISSING), "")
    rows["slide_id"] = [
        ids.slide_id_of(re.sub(r".*[/\\](?=.*\.\w{3,7}$)", "", name)) for name in rows["slide_id"]
    ]
    patients, samples = [], []
    for patient, sample, slide in zip(*(rows[name].tolist() for name in IDS), strict=True):
        finest = parse_id(sample or slide or patient)
        own = parse_id(patient)
        patients.append(own.patient_id if own else patient or (finest.patient_id if finest else ""))
        samples.append(finest.sample_id if finest else sample)
    rows = rows.assign(patient_id=patients, sample_id=samples).astype("str")
    table.filled(with_patients(rows)["patient_id"])
    return rows


def _check_ownership(table: Table, rows: pd.DataFrame) -> None:
    for part, owner in (("sample_id", "patient_id"), ("slide_id", "patient_id"), ("slide_id", "sample_id")):
        pairs = rows[(rows[part] != "") & (rows[owner] != "")].drop_duplicates([part, owner])
        problem = f"{{value}} is listed under a second {owner}"
        table.refuse(
            pairs[part], pairs[part].duplicated(), problem, "Make the ids unique, or correct the row."
        )
