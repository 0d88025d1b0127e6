"""A few genes' values from a table of expression, protein or methylation, whichever way it is laid out."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from labels.core.errors import InputError
from labels.core.headers import Names, column_key
from labels.core.ids import PATIENT_COLUMNS, SAMPLE_COLUMNS
from labels.core.numbers import MISSING
from labels.core.tables import Table
from labels.genes import Gene
from labels.readers.naming import sample_from_path

Select = Callable[[pd.DataFrame], pd.Series]
"""From features (the columns of ``FEATURE_COLUMNS``, as text) to the gene of each, or an empty string."""

FEATURE_COLUMNS = {
    "feature": (
        "probe",
        "probe_id",
        "IlmnID",
        "ID_REF",
        "Composite Element REF",
        "ENTITY_STABLE_ID",
        "cpg",
        "TargetID",
    ),
    "symbol": (
        "gene",
        "Hugo_Symbol",
        "Gene_Symbol",
        "gene_name",
        "symbol",
        "UCSC_RefGene_Name",
        "NAME",
        "gene_id",
    ),
    "chrom": ("chromosome", "chrom", "chr", "CpG_chrm"),
    "pos": ("Genomic_Coordinate", "MAPINFO", "position", "pos", "start", "CpG_beg"),
}
_SAMPLE = (*SAMPLE_COLUMNS, *PATIENT_COLUMNS)
_VALUE = ("value", "beta", "beta_value", "expression", "zscore", "tpm", "fpkm", "protein", "tpm_unstranded")
_NOT_SAMPLES = (
    "Entrez_Gene_Id gene_type description end strand Gene_Type Transcript_ID Position_to_TSS"
    " CGI_Coordinate Feature_Type UCSC_RefGene_Group"
)
# GenomeStudio writes several columns for each sample.
_BETA_ENDING = re.compile(r"(?<=.)[._ ]AVG[._ ]Beta$", re.IGNORECASE)


def read_measurements(table: Table, select: Select, **limits: Any) -> pd.DataFrame:
    """sample, gene, feature and value, from one tumour's table, a long one, or a wide one either way round.

    ``limits`` are those of ``Table.numbers``.
    """
    # pandas and R leave the column of row names unnamed.
    table.columns[0] = table.columns[0] or "row name"
    names = (*FEATURE_COLUMNS["feature"], *FEATURE_COLUMNS["symbol"])
    if table.find(*_VALUE) and table.find(*names):
        rows = _selected_rows(table, {"feature": names, "sample": _SAMPLE, "value": _VALUE}, select)
        samples = (
            table.filled(rows["sample"]) if table.find(*_SAMPLE) else _named_by_file(table, rows["feature"])
        )
        found = rows.assign(sample=samples, value=table.numbers(rows["value"], **limits))
    else:
        features = pd.DataFrame({"feature": table.columns, "symbol": "", "chrom": "", "pos": ""}, dtype="str")
        wanted = {name: gene for name, gene in zip(table.columns, select(features), strict=True) if gene}
        found = (
            _samples_in_rows(table, wanted, limits) if wanted else _samples_in_columns(table, select, limits)
        )
    return found.loc[found["value"].notna(), ["sample", "gene", "feature", "value"]].reset_index(drop=True)


def lone_value_column(table: Table) -> str | None:
    """The column of values, if the table is one tumour's."""
    return None if table.find(*_SAMPLE) else table.find(*_VALUE)


def _named_by_file(table: Table, features: pd.Series) -> str:
    """A feature that comes twice suggests several tumours, in a column whose name is not known."""
    problem = "{value} appears twice, and there is no column sample_id"
    table.refuse(features, features.duplicated(), problem, "Name the column of tumours sample_id.")
    if not Path(table.source).is_file():
        raise InputError(table.source, problem="it has no column sample_id", fix="Add one.")
    return sample_from_path(Path(table.source))


def genes_named(names: pd.Series, genes: Iterable[Gene]) -> pd.Series:
    """The gene that each name such as ``CDH1``, ``mRNA_CDH1`` or ``CDH1|E-Cadherin`` mentions, if any."""
    found = pd.Series("", names.index, dtype="str")
    for gene in genes:
        words = "|".join(re.escape(name) for name in (gene.symbol, *gene.aliases) if name)
        found = found.mask(
            names.str.contains(rf"(?:^|[|_;,:( ])(?:{words})(?:$|[|_;,:.) ])", case=False), gene.symbol
        )
    return found


def _selected_rows(table: Table, columns: Mapping[str, Names], select: Select) -> pd.DataFrame:
    """Only the wanted rows are kept, so that memory does not grow with the size of an array."""
    kept = []
    for chunk in table.chunks({**FEATURE_COLUMNS, **columns}):
        genes = select(chunk)
        kept.append(chunk[genes != ""].assign(gene=genes[genes != ""]))
    return pd.concat(kept)


def _samples_in_rows(table: Table, wanted: Mapping[str, str], limits: Mapping[str, Any]) -> pd.DataFrame:
    rows = table.read({"": table.find(*_SAMPLE) or [table.columns[0]], **{name: name for name in wanted}})
    samples = table.filled(rows[""])
    return pd.concat(
        pd.DataFrame(
            {"sample": samples, "gene": gene, "feature": name, "value": table.numbers(rows[name], **limits)}
        )
        for name, gene in wanted.items()
    )


def _samples_in_columns(table: Table, select: Select, limits: Mapping[str, Any]) -> pd.DataFrame:
    described = [*_NOT_SAMPLES.split(), *(name for names in FEATURE_COLUMNS.values() for name in names)]
    skipped = {"", *map(column_key, described)}
    betas = [name for name in table.columns if _BETA_ENDING.search(name)]
    columns = {f"sample {name}": name for name in betas or table.columns if column_key(name) not in skipped}
    columns = {key: name for key, name in columns.items() if "detectionp" not in column_key(name)}
    feature = table.find(*FEATURE_COLUMNS["feature"]) or table.columns[0]
    rows = _selected_rows(table, {"feature": [feature], **columns}, select)
    # A column of words, such as the features' own names or notes on them, is not a sample.
    columns = {key: name for key, name in columns.items() if not _is_words(rows[key].tolist())}
    features = rows["symbol" if feature in columns.values() else "feature"]
    values = [table.numbers(rows[key], **limits).to_numpy() for key in columns]
    return pd.DataFrame(
        {
            "sample": pd.Index([_BETA_ENDING.sub("", name) for name in columns.values()], dtype="str").repeat(
                len(rows)
            ),
            "gene": rows["gene"].tolist() * len(columns),
            "feature": features.tolist() * len(columns),
            "value": [value for column in values for value in column],
        }
    )


def _is_words(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell not in MISSING]
    return bool(filled) and all(cell[0].isalpha() for cell in filled)
