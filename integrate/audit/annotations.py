"""Any table about tumours, such as histology, protein or expression, read with no hint of its layout."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from labels.core import ids
from labels.core.errors import InputError, listing
from labels.core.files import Source, Sources, expand
from labels.core.numbers import MISSING
from labels.core.samples import SEVERAL_SAMPLES, Join, SampleSheet
from labels.core.tables import YES_NO, Table, open_table

MAX_LEVELS = 60
# A column with so few distinct numbers is a code, such as a grade or 0 and 1.
_MAX_CODES = 4
# Past this width a table is read as one block of numbers, after its leading columns of text.
_WIDE, _LEADING = 500, 20
_SYMBOLS = ("gene", "Hugo_Symbol", "gene_symbol", "gene_name", "symbol")
_LONG_KEYS = (*_SYMBOLS, "signature", "feature", "probe", "marker")
_LONG_VALUES = ("value", "beta", "expression", "tpm", "fpkm", "zscore", "fraction", "score")
_UNKNOWN = [word for word in MISSING if word.lower() != "none"]


@dataclass(frozen=True)
class Annotations:
    """One table's columns, indexed by the cases' sample_id; NaN where a value is missing."""

    name: str
    numbers: pd.DataFrame
    categories: pd.DataFrame

    def levels(self) -> Iterator[tuple[str, str, pd.Series]]:
        """Each category as (column, value, who has it). Of a yes and a no, only the yes is worth a test."""
        for column in self.categories:
            values = self.categories[column].dropna()
            meanings = {name: YES_NO.get(name.lower()) for name in sorted(values.unique())}
            if set(meanings.values()) == {"yes", "no"}:
                yield str(column), "yes", values.map(meanings) == "yes"
            elif len(meanings) > 1:
                yield from ((str(column), name, values == name) for name in meanings)


def read_annotations(
    sources: Sources, cases: pd.DataFrame, sheet: SampleSheet, notes: list[str]
) -> list[Annotations]:
    """Read tables with a row or a column for each tumour."""
    files = expand(sources)
    names = [Path(file).name if not isinstance(file, pd.DataFrame) else "table" for file in files]
    names = [name if names.count(name) == 1 else f"{name} ({n})" for n, name in enumerate(names, 1)]
    return [_read(file, name, cases, sheet, notes) for file, name in zip(files, names, strict=True)]


def sheet_annotations(cases: pd.DataFrame, sheet: SampleSheet) -> Annotations:
    """The sample sheet's own columns and the site: errors that cluster in a hospital are no biology."""
    ids_and_flags = ("patient_id", "sample_id", "slide_id", "sequenced")
    columns = {name: sheet.column(cases, name) for name in sheet.rows if name not in ids_and_flags}
    columns["site"] = columns["site"].mask(columns["site"] == "", cases["site"])
    table = open_table(pd.DataFrame(columns).assign(sample_id=cases["sample_id"]))
    rows = table.read()
    return _typed(
        table,
        "sample sheet" if len(sheet.rows) else "predictions",
        rows.drop(columns="sample_id"),
        rows["sample_id"],
        [],
    )


def _read(
    source: Source, name: str, cases: pd.DataFrame, sheet: SampleSheet, notes: list[str]
) -> Annotations:
    table = open_table(source, what="annotation table")
    in_header = sheet.join([column for column in table.columns[1:] if column], cases)
    _name_every_column(table)
    if len(table.columns) > _WIDE:
        leading = next(table.chunks({column: column for column in table.columns[:_LEADING]}))
    else:
        leading = table.read()
    if leading.empty:
        raise InputError(
            table.source, problem="it has a header and no rows", fix="Check that it is the right file."
        )
    column, in_rows = _id_column(table, leading, cases, sheet)
    if not in_header.matched and not _names_a_case(in_rows):
        raise InputError(
            table.source,
            problem=(
                f"neither a column nor the header holds a case's id, such as {listing(cases['sample_id'], 2)}"
            ),
            fix="Use the same ids in both inputs, or give a --samples sheet that links them.",
        )
    if len(in_header.matched) > len(in_rows.matched):
        notes.append(in_header.summary(f"Tumours in {name}"))
        return _tumours_in_columns(table, name, leading, in_header)
    if len(table.columns) <= _WIDE:
        leading, owners, in_rows = _for_each_tumour(leading, column, in_rows, cases, sheet)
        notes.append(in_rows.required(f"Tumours in {name}"))
        key = table.find(*_LONG_KEYS)
        if key and owners.dropna().duplicated().any() and leading[key].nunique() > 1:
            return _long(table, name, leading.drop(columns=column), owners, key)
        return _typed(table, name, leading.drop(columns=column), owners, notes)
    text, numbers = table.matrix(max(_text_columns(leading), table.columns.index(column) + 1))
    in_rows = sheet.join(text[column].tolist(), cases)
    notes.append(in_rows.required(f"Tumours in {name}"))
    owners = text[column].map(in_rows.matched)
    categories = _typed(table, name, text.drop(columns=column), owners, notes).categories
    return Annotations(name, _mean_by(numbers, owners), categories)


def _names_a_case(join: Join) -> bool:
    return bool(join.matched) or SEVERAL_SAMPLES in join.unmatched.values()


def _for_each_tumour(
    rows: pd.DataFrame, column: str, join: Join, cases: pd.DataFrame, sheet: SampleSheet
) -> tuple[pd.DataFrame, pd.Series, Join]:
    """The rows and their cases. A row that names a patient with several tumours holds for each of them."""
    several = cases[cases["patient_id"].duplicated(keep=False)]
    tumours = several.groupby("patient_id")["sample_id"].agg(list)
    shared = {
        name: tumours[patient]
        for name, why in join.unmatched.items()
        if why == SEVERAL_SAMPLES and (patient := sheet.identity(name).patient_id) in tumours
    }
    owners = rows[column].map(join.matched | shared).explode().astype("str")
    joined = Join(
        join.matched | {name: own[0] for name, own in shared.items()},
        {name: why for name, why in join.unmatched.items() if name not in shared},
    )
    return rows.loc[owners.index], owners, joined


def _name_every_column(table: Table) -> None:
    """R leaves the column of row names unnamed, and exports often repeat a name."""
    table.columns[0] = table.columns[0] or "row name"
    seen: Counter[str] = Counter()
    for position, column in enumerate(table.columns):
        seen[column] += 1
        if column and seen[column] > 1:
            table.columns[position] = f"{column} ({seen[column]})"


def _id_column(table: Table, rows: pd.DataFrame, cases: pd.DataFrame, sheet: SampleSheet) -> tuple[str, Join]:
    """The column that names most cases. One named as an id wins, a sample's before a patient's."""
    for names in (ids.SAMPLE_COLUMNS, ids.PATIENT_COLUMNS):
        column = table.find(*names)
        if (
            column
            and column in rows
            and _names_a_case(join := sheet.join(rows[column][rows[column] != ""].tolist(), cases))
        ):
            return column, join
    # Numbers could match ids such as 1, 2, 3 by accident, so only a first column may hold numeric ids.
    worded = [c for n, c in enumerate(rows) if n == 0 or rows[c].str.contains("[A-Za-z].*[0-9]").any()]
    known = sheet.join(pd.concat([rows[c] for c in worded]).unique().tolist(), cases).matched
    best = str(max(worded, key=lambda c: rows[c].map(known).nunique()))
    return best, sheet.join(rows[best][rows[best] != ""].tolist(), cases)


def _text_columns(leading: pd.DataFrame) -> int:
    """How many columns come before the numbers."""
    for position, column in enumerate(leading):
        if position and leading[column].str.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?").mean() > 0.5:
            return position
    return 1


def _tumours_in_columns(table: Table, name: str, leading: pd.DataFrame, join: Join) -> Annotations:
    first_tumour = min(n for n, column in enumerate(table.columns) if column in join.matched and n)
    labels = min(_text_columns(leading), first_tumour)
    # The reader passes over columns without a name, so other tumours and remarks are never parsed.
    table.columns[labels:] = [column if column in join.matched else "" for column in table.columns[labels:]]
    text, numbers = table.matrix(labels)
    features = text.iloc[:, 0]
    if (symbol := table.find(*_SYMBOLS)) in text.columns[1:]:
        features = (text[symbol] + "|" + features).str.lstrip("|")
    by_tumour = _mean_by(numbers.T, pd.Series(numbers.columns.map(join.matched), numbers.columns))
    again = features.groupby(features, sort=False).cumcount()
    features = features.mask(again > 0, features + " (" + (again + 1).astype("str") + ")")
    by_tumour = by_tumour.set_axis(features.tolist(), axis=1).drop(columns="", errors="ignore")
    return Annotations(name, by_tumour, by_tumour.iloc[:, :0])


def _long(table: Table, name: str, rows: pd.DataFrame, owners: pd.Series, key: str) -> Annotations:
    """A table with a row for each tumour and gene, or tumour and signature."""
    if not (column := table.find(*_LONG_VALUES)):
        problem = f"it has a row for each tumour and {key}, but no column of values"
        raise InputError(table.source, problem=problem, fix="Name the column of numbers `value`.")
    values = table.numbers(rows[column]).groupby([owners, rows[key]]).mean().unstack()
    values = values.rename_axis(index=None, columns=None)
    return Annotations(name, values, values.iloc[:, :0])


def _mean_by(numbers: pd.DataFrame, owners: pd.Series) -> pd.DataFrame:
    """A row a case; aliquots and replicates are averaged."""
    kept = owners.notna().to_numpy()
    rows = pd.DataFrame(
        numbers.to_numpy(np.float64)[kept], owners[kept].tolist(), numbers.columns, copy=False
    )
    return rows.groupby(level=0).mean() if rows.index.has_duplicates else rows


def _typed(table: Table, name: str, rows: pd.DataFrame, owners: pd.Series, notes: list[str]) -> Annotations:
    rows = rows[owners.notna()]
    numbers, categories, skipped = {}, {}, []
    for column in map(str, rows):
        text = rows[column]
        try:
            values = table.numbers(text)
        except InputError as fault:
            words = _one_spelling(text)
            if _mostly_numbers(words):
                notes.append(f"Not tested: {name}, line {fault.line}, column {column}: {fault.problem}.")
            elif words.nunique() > MAX_LEVELS:
                skipped.append(column)
            else:
                categories[column] = words
            continue
        if values.nunique() > _MAX_CODES or (values.dropna() % 1).any():
            numbers[column] = values
        else:
            categories[column] = values.map("{:g}".format, na_action="ignore")
    if skipped:
        notes.append(f"Not tested, as they are ids or free text: {listing(skipped)} in {name}.")
    owners = owners.dropna()
    measured = _mean_by(pd.DataFrame(numbers, rows.index), owners)
    return Annotations(name, measured, _agreed(pd.DataFrame(categories, rows.index), owners))


def _one_spelling(text: pd.Series) -> pd.Series:
    """Categories whatever their letter case. A dash is a missing value, unless it stands beside a plus."""
    words = sorted(text.unique(), reverse=True)
    keys = {word: unicodedata.normalize("NFKC", word).casefold().rstrip(".") for word in words}
    spelling = {key: word for word, key in keys.items()}
    known = [word for word in words if word not in _UNKNOWN or (word == "-" and "+" in words)]
    return text.map({word: spelling[keys[word]] for word in known})


def _mostly_numbers(words: pd.Series) -> bool:
    distinct: Sequence[str] = words.dropna().unique().tolist()
    numeric = pd.Series(distinct, dtype="str").str.fullmatch(r"[-+]?[\d.,]+").sum()
    return numeric > max(_MAX_CODES, len(distinct) / 2)


def _agreed(categories: pd.DataFrame, owners: pd.Series) -> pd.DataFrame:
    """A row a case; a category on which its rows disagree is missing."""
    rows = categories.set_axis(owners.tolist())
    if not rows.index.has_duplicates:
        return rows
    groups = rows.groupby(level=0)
    return groups.first().where(groups.nunique() == 1)
