"""Read predictions, and any table of truth to score them against."""

import operator
import re
from collections.abc import Sequence

import pandas as pd

from histo.training.cases import ANY_ID, KEYS, disagreeing, read_cases
from histo.training.labelled import POSITIVE
from labels.core import stages
from labels.core.errors import UsageError, listing
from labels.core.files import Sources
from labels.core.numbers import MISSING
from labels.core.samples import SampleSheet
from labels.core.tables import Table, open_table

#: Words for a truth that was not established, which is never a negative.
_UNKNOWN = re.compile(
    r"#[A-Z/0]+[!?]?|indeterminate|equivocal|uncertain|unsure|inconclusive|discrepancy|pending|missing|failed|n\.?d\.?"
    r"|not.(assessed|available|applicable|evaluated|evaluable|done|tested|performed|reported|determined)",
    re.IGNORECASE,
)
COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_COMPARISON = re.compile(r"(>=|<=|>|<)\s*(-?\d+(?:\.\d+)?)\s*(%?)")


def read_predictions(sources: Sources, sheet: SampleSheet) -> tuple[pd.DataFrame, SampleSheet]:
    """Give a row for each tumour: its ids, site, probabilities, `called` and `in_sample`."""
    rows = stages.read_predictions(sources, sheet, ["baseline_probability"]).sort_values(
        KEYS, ignore_index=True
    )
    sheet = sheet.knowing(rows)
    sites = [sheet.identity(sample).site for sample in rows["sample_id"]]
    rows["site"] = rows["site"].mask(rows["site"].isin(MISSING), pd.Series(sites, dtype="str"))
    rows["probability"] = rows["probability"].mask(rows["call"] == "")
    return rows.assign(called=rows["call"] == POSITIVE, in_sample=rows["out_of_fold"] == "no"), sheet


def read_truth(
    sources: Sources,
    sheet: SampleSheet,
    column: str,
    sides: tuple[Sequence[str], Sequence[str]],
    subgroups: Sequence[str],
) -> tuple[pd.DataFrame, SampleSheet, list[str]]:
    """Give a row for each tumour whose truth is known, and the ids whose rows disagree.

    `sides` are the positive values and the negative ones; with no negative, every other known
    value is one. Rows have `truth`, the `value` as written and any subgroups that the table has.
    """
    frames = []
    for source in stages.stage_files(sources, "labels.tsv"):
        table = open_table(source, [ANY_ID, column], what="table of truth")
        groups = {f"group:{name}": name for name in subgroups if table.find(name)}
        rows, sheet = read_cases(table, {"value": column, **groups}, sheet)
        rows = rows.loc[[_is_known(value, [*sides[0], *sides[1]]) for value in rows["value"].tolist()]]
        positive = _is_any(table, rows["value"], sides[0])
        negative = _is_any(table, rows["value"], sides[1]) if sides[1] else ~positive
        table.refuse(
            rows["value"], positive & negative, "{value} is positive and negative", "Change the options."
        )
        frames.append(rows.assign(truth=positive.astype(float).where(positive | negative)))
    rows = pd.concat(frames, ignore_index=True)
    if not (rows["truth"] == 1).any():
        raise UsageError(
            f"--positive {listing(sides[0])} matches no row of {column}.\n"
            f"The values there are {listing(rows['value'].value_counts().index, 12) or 'all empty'}."
        )
    rows = rows[rows["truth"].notna()].sort_values([*KEYS, "value"])
    conflict = disagreeing(rows, "sample_id", "truth")
    return rows[~conflict].drop_duplicates("sample_id"), sheet, sorted(set(rows["sample_id"][conflict]))


def _is_known(value: str, named: Sequence[str]) -> bool:
    """A word such as `equivocal` counts only if an option names it."""
    unknown = value in MISSING or value.lower() in MISSING or _UNKNOWN.fullmatch(value.strip("[]"))
    return not unknown or (value != "" and _canonical(value) in map(_canonical, named))


def _is_any(table: Table, values: pd.Series, wanted: Sequence[str]) -> pd.Series:
    """Match words whatever their case, 1 with 1.0 or TRUE, and numbers against `>=42` and the like."""
    found = pd.Series(False, values.index)
    for word in wanted:
        if comparison := _COMPARISON.fullmatch(word.strip()):
            written = values.str.casefold() == word.strip().casefold()
            found |= written if written.any() else _compared(table, values, *comparison.groups())
        else:
            found |= values.map(_canonical) == _canonical(word)
    return found


def _compared(table: Table, values: pd.Series, sign: str, bound: str, percent: str) -> pd.Series:
    """10 and 10% differ a hundredfold, so a rule must be written as its column is."""
    numbers, in_percent = table.numbers(values), values.str.contains("%").any()
    if len(values) and in_percent != bool(percent):
        raise UsageError(
            f"{sign}{bound}{percent} cannot be compared with values such as {listing(values.unique(), 3)}.\n"
            f"Write the rule {'with' if in_percent else 'without'} a % sign, as they are."
        )
    return COMPARISONS[sign](numbers.mul(100).round(9) if percent else numbers, float(bound))


def _canonical(word: str) -> str:
    word = re.sub(r"^(-?\d+)[.,]0+$", r"\1", word.strip().casefold())
    return {"true": "1", "false": "0"}.get(word, word)
