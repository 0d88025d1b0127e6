"""Purity and ploidy, from a table or from each caller's own small file.

The frame has a row a sample: sample_id, purity, ploidy, and ``fitted``, which is false where the
caller gave no purity.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from math import isnan, nan
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from labels.core.errors import InputError
from labels.core.files import TABLE_SUFFIXES, Source, Sources, as_list, expand
from labels.core.headers import Names
from labels.core.ids import PATIENT_COLUMNS, SAMPLE_COLUMNS
from labels.core.tables import open_table
from labels.readers.columns import ColumnNames, column_names
from labels.readers.naming import sample_from_path, tumour_of_pair
from labels.readers.stack import Stack
from labels.readers.text import read_lines
from labels.readers.vcf import is_vcf

SAMPLE = (*SAMPLE_COLUMNS, "ID", "sid", "name", "array", "GDC_Aliquot", *PATIENT_COLUMNS)
COLUMNS: dict[str, Names] = {
    "sample_id": SAMPLE,
    "purity": ("purity", "cellularity", "rho", "tumor_purity", "tumour_purity", "ACF"),
    "ploidy": ("ploidy", "ploidy.estimate", "psi"),
}
PURITY_FILE = re.compile(r"(\.out|purple\.purity\.tsv|samplestatistics\.\w+|confints_cp\.txt)(\.gz)?$", re.I)

_KEYED_FILE = re.compile(r"(\.out|samplestatistics\.\w+)(\.gz)?$", re.I)
_KEYED_LINE = re.compile(r"#*\s*(purity|rho|ploidy)\s*[=\s]\s*(\S*)\s*$", re.I)
_FRACTION = "Give a fraction (0.65 for 65%), or NA if the caller fitted none."


class Estimate(NamedTuple):
    sample_id: str
    purity: float
    ploidy: float
    source: str


def read_purity(source: Sources, *, columns: ColumnNames = None) -> pd.DataFrame:
    """Read purity tables (ASCAT, ABSOLUTE, PURPLE, Sequenza, your own), FACETS ``.out`` files,
    ascatNgs statistics, cnv_facets VCFs, or folders of them.
    """
    names = column_names(columns, COLUMNS, "--purity-column")
    files = []
    for item in as_list(source):
        found = expand(item, (".out", *TABLE_SUFFIXES))
        callers = [file for file in found if len(found) > 1 and PURITY_FILE.search(file.name)]
        files += callers or found
    return purity_frame(estimate for file in files for estimate in read_estimates(file, names))


def read_estimates(source: Source, names: dict[str, str]) -> Iterator[Estimate]:
    if isinstance(source, Path) and (_KEYED_FILE.search(source.name) or is_vcf(source)):
        yield from keyed_estimates(islice(read_lines(source), 5000), source)
        return
    wanted = COLUMNS | names
    opened = open_table(
        source, [wanted["purity"], *names.values()], what="purity table (see --purity-column)"
    )
    table = Stack([(source, opened)])
    rows = table.read({**wanted, "status": "status"})
    rows["purity"] = rows["purity"].mask(rows["status"] == "NO_TUMOR", "")
    if table.find("ploidy.estimate") and len(rows) == 3:  # Sequenza: low bound, estimate, high bound
        rows = rows.iloc[[1]]
    elif table.find("SLPP"):  # Sequenza's solutions, best first
        rows = rows.iloc[:1]
    yield from table_estimates(table, rows, sample_ids(table, rows["sample_id"], "--purity-column"))


def sample_ids(table: Stack, text: pd.Series, option: str) -> pd.Series:
    """The sample column; for a file that has none, or an empty one, the file's name."""
    if (filled := text != "").all():
        return text
    files = table.files(text.index)
    names = text.where(np.isin(files, files[filled]), table.file_samples(text.index))
    table.refuse(text, names == "", "this row names no sample", f"Fill it in, or see {option}.")
    return names


def table_estimates(table: Stack, rows: pd.DataFrame, samples: pd.Series) -> Iterator[Estimate]:
    purity = table.numbers(rows["purity"], low=0, high=1, fix=_FRACTION)
    ploidy = table.numbers(rows["ploidy"], low=0)
    columns = (samples, purity, ploidy, table.sources(rows.index))
    for name, fraction, copies, source in zip(*(column.tolist() for column in columns), strict=True):
        run = " (hisens run)" if name.endswith("_hisens") else ""
        yield Estimate(tumour_of_pair(name), fraction, copies, source + run)


def keyed_estimates(lines: Iterable[str], path: Path) -> Iterator[Estimate]:
    """From lines such as ``# Purity = 0.6`` (FACETS), ``##purity=0.6`` or ``rho 0.6`` (ascatNgs)."""
    values = {}
    for line in lines:
        if found := _KEYED_LINE.match(line):
            number = re.fullmatch(r"\d*\.?\d+(e-?\d+)?", found[2])
            values[found[1].lower().replace("rho", "purity")] = float(found[2]) if number else nan
    if values.get("purity", 0) > 1:
        raise InputError(path, problem=f"the purity {values['purity']:g} is above 1", fix=_FRACTION)
    if "purity" in values:
        yield Estimate(sample_from_path(path), values["purity"], values.get("ploidy", nan), str(path))


def purity_frame(estimates: Iterable[Estimate]) -> pd.DataFrame:
    """One row a sample. FACETS' purity run outranks its hisens run; other disagreements are errors."""
    chosen: dict[str, Estimate] = {}
    for estimate in sorted(estimates, key=_from_hisens):
        first = chosen.setdefault(estimate.sample_id, estimate)
        agree = abs(first.purity - estimate.purity) < 0.011 or (
            isnan(first.purity) and isnan(estimate.purity)
        )
        if not agree and _from_hisens(first) == _from_hisens(estimate):
            raise InputError(
                estimate.source,
                problem=f"{first.sample_id} has purity {estimate.purity:g} here "
                f"and {first.purity:g} in {first.source}",
                fix="Give one purity for each tumour.",
            )
    types: dict[str, Any] = {"sample_id": "str", "purity": "float64", "ploidy": "float64"}
    frame = pd.DataFrame(list(chosen.values()), columns=list(Estimate._fields))[list(types)].astype(types)
    fitted = frame["purity"] > 0
    return frame.assign(purity=frame["purity"].where(fitted), fitted=fitted)


def _from_hisens(estimate: Estimate) -> bool:
    return "hisens" in estimate.source.rpartition("/")[2]
