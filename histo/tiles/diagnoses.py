"""Slide-level diagnoses, from which the extractor learns."""

import numpy as np
import pandas as pd

from labels.core import ids
from labels.core.files import Source
from labels.core.tables import YES_NO, Table, open_table

# In order of severity.
CLASSES = ("premalignant", "in_situ", "invasive")
_COLUMNS = {"premalignant": ("premalignant", "pre_malignant"), "in_situ": "in_situ", "invasive": "invasive"}
_DIAGNOSES = {
    **dict.fromkeys(["benign", "normal"], "benign"),
    **dict.fromkeys(["premalignant", "pre-malignant", "atypia"], "premalignant"),
    **dict.fromkeys(["in_situ", "in situ carcinoma", "dcis", "lcis"], "in_situ"),
    **dict.fromkeys(["invasive", "invasive carcinoma", "idc", "ilc"], "invasive"),
}


def read_diagnoses(source: Source) -> pd.DataFrame:
    """A column for each class, indexed by slide id: 1 present, 0 absent, NaN unknown.

    The table has either a yes-or-no column for each class, or the slide's worst `diagnosis`.
    """
    dialects = {"columns": [ids.SLIDE_COLUMNS, "invasive"], "worst": [ids.SLIDE_COLUMNS, "diagnosis"]}
    table = open_table(source, dialects=dialects, what="table of diagnoses")
    rows = table.read({"slide_id": ids.SLIDE_COLUMNS, "diagnosis": "diagnosis", **_COLUMNS})
    targets = _from_columns(table, rows) if table.dialect == "columns" else _from_worst(table, rows)
    targets["slide_id"] = table.filled(rows["slide_id"]).map(ids.slide_id_of)
    targets = targets.drop_duplicates()
    slides = targets["slide_id"]
    table.refuse(slides, slides.duplicated(), "{value} has a second, different diagnosis", "Keep one row.")
    return targets.set_index("slide_id").dropna(how="all").sort_index()


def _from_columns(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    answers = {name: table.choices(rows[name], YES_NO).map({"yes": 1, "no": 0}) for name in CLASSES}
    return pd.DataFrame(answers, dtype=float)


def _from_worst(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    """A worst diagnosis rules out what is worse, and says nothing of lesser lesions."""
    ranks = {name: rank for rank, name in enumerate(["benign", *CLASSES])}
    worst = table.choices(rows["diagnosis"], _DIAGNOSES).map(ranks).to_numpy(float)
    targets = {name: np.where(worst <= ranks[name], worst == ranks[name], np.nan) for name in CLASSES}
    return pd.DataFrame(targets, rows.index)
