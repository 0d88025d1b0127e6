"""The spreadsheet that a pathologist fills in: choosing its cases, writing it, and reading it back."""

from datetime import datetime
from pathlib import Path

import pandas as pd
import xlsxwriter

from integrate.audit.cohort import join_by_sample
from labels.core.errors import InputError
from labels.core.files import Sources
from labels.core.samples import SampleSheet
from labels.core.stages import ANY_ID, CLASSES, read_with_ids, stage_files
from labels.core.tables import open_table

FILE = "worklist.xlsx"
VERDICTS = ("positive", "negative", "unsure", "exclude")
_TO_FILL = ["verdict", "reviewer", "comment"]
_REVEALING = ["outcome", "label", "call", "probability", "mechanisms"]
_MEANINGS = {**CLASSES, **dict.fromkeys(["unsure", "uncertain", "indeterminate", "equivocal"], "unsure")}
_MEANINGS |= {"exclude": "exclude", "excluded": "exclude"}
_INSTRUCTIONS = (
    "Look at each case's slides, then choose a verdict on the Worklist sheet.",
    "positive: the tumour has the phenotype in question.",
    "negative: it does not.",
    "unsure: you cannot tell; the label stays as it was.",
    "exclude: the slide cannot be judged (no tumour, wrong tissue, poor scan).",
    "Leave the verdict empty for a case that you have not seen. Rows may be sorted; do not change the ids.",
    "For research use only.",
)


def choose_cases(
    cases: pd.DataFrame, sheet: SampleSheet, blinded: bool, controls: int, seed: int
) -> pd.DataFrame:
    """Every discordant case and some concordant ones. A blinded list is shuffled, and shows only ids."""
    chosen = [cases[cases["outcome"] == "FP"].sort_values("probability", ascending=False)]
    chosen.append(cases[cases["outcome"] == "FN"].sort_values("probability"))
    positives, negatives = (
        cases[cases["outcome"] == o].sample(frac=1, random_state=seed) for o in ("TP", "TN")
    )
    from_positives = min(len(positives), max(controls // 2, controls - len(negatives)))
    rows = pd.concat([*chosen, positives.head(from_positives), negatives.head(controls - from_positives)])
    rows = rows.sample(frac=1, random_state=seed) if blinded else rows
    columns = ["patient_id", "sample_id"]
    if len(slides := sheet.rows["slide_id"][sheet.rows["slide_id"] != ""].unique()):
        owners = pd.Series(sheet.join(slides, cases).matched, dtype="str")
        rows = rows.assign(
            slides=rows["sample_id"].map(owners.index.to_series().groupby(owners).agg("; ".join)).fillna("")
        )
        columns.append("slides")
    shown = rows[columns if blinded else columns + _REVEALING]
    return shown.assign(**dict.fromkeys(_TO_FILL, "")).reset_index(drop=True)


def write_worklist(rows: pd.DataFrame, path: Path) -> None:
    """Every id is a text cell, so that `007` keeps its zeros and `=A1` is never a formula."""
    with xlsxwriter.Workbook(path, {"in_memory": True}) as book:
        # A fixed date, so that a rerun gives the same bytes.
        book.set_properties({"created": datetime(2000, 1, 1)})
        page = book.add_worksheet("Worklist")
        header = book.add_format({"bold": True, "bg_color": "#E3E7EB", "bottom": 1})
        text, number = book.add_format({"num_format": "@"}), book.add_format({"num_format": "0.00"})
        to_fill = book.add_format(
            {"num_format": "@", "bg_color": "#FFF7E6", "border": 1, "border_color": "#DDE2E7"}
        )
        for column, (name, values) in enumerate(rows.items()):
            page.write_string(0, column, name, header)
            for row, value in enumerate(values.tolist(), 1):
                if isinstance(value, str):
                    page.write_string(row, column, value, to_fill if name in _TO_FILL else text)
                elif pd.notna(value):
                    page.write_number(row, column, value, number)
            widest = (
                50
                if name == "comment"
                else max(10, len(str(name)), *values.astype("str").fillna("").str.len())
            )
            page.set_column(column, column, min(widest, 60) + 3)
        verdict = list(rows).index("verdict")
        page.data_validation(
            1, verdict, max(len(rows), 1), verdict, {"validate": "list", "source": list(VERDICTS)}
        )
        page.autofilter(0, 0, len(rows), rows.shape[1] - 1)
        page.freeze_panes(1, 2)
        book.add_worksheet("Instructions").write_column(0, 0, _INSTRUCTIONS)


def read_verdicts(sources: Sources, cases: pd.DataFrame, sheet: SampleSheet) -> pd.DataFrame:
    """The filled rows of each worklist: sample_id, verdict, reviewer and comment."""
    parts = []
    for source in stage_files(sources, FILE):
        table = open_table(source, [ANY_ID, "verdict"], what="worklist")
        rows = read_with_ids(table, sheet, _TO_FILL)
        rows["verdict"] = table.choices(
            rows["verdict"].replace(["?", "unknown", "Unknown"], "unsure"), _MEANINGS
        )
        rows = rows[rows["verdict"] != ""]
        if rows.empty:
            fix = f"Write {', '.join(VERDICTS[:-1])} or {VERDICTS[-1]} in its verdict column, and save it."
            raise InputError(table.source, problem="no verdict has been filled in", fix=fix)
        join = join_by_sample(rows, cases, sheet)
        for line, name in rows["sample_id"][rows["sample_id"].isin(join.unmatched)].head(1).items():
            problem = f"{name} is not an audited case ({join.unmatched[name]})"
            raise table.error(
                line,
                "sample_id",
                problem,
                "Restore the id, or give the --cases that this worklist came from.",
            )
        parts.append(rows.assign(sample_id=rows["sample_id"].map(join.matched)))
    return pd.concat(parts, ignore_index=True)[["sample_id", *_TO_FILL]]
