"""Low RNA or protein. It supports a loss, and never explains one."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from labels.core.errors import InputError, listing
from labels.core.files import Sources, expand
from labels.core.headers import column_key
from labels.core.tables import open_table
from labels.genes import Gene
from labels.mechanisms.settings import ScreenSettings
from labels.readers.measurements import genes_named, lone_value_column, read_measurements


def read_expression(sources: Sources, genes: Sequence[Gene], columns: Sequence[str] = ()) -> pd.DataFrame:
    """sample, gene, feature and value. ``columns`` are ``NAME`` or ``GENE=NAME``."""
    pairs = (text.rpartition("=") for text in columns)
    chosen = {column_key(name): gene or genes[0].symbol for gene, _, name in pairs}

    def select(features: pd.DataFrame) -> pd.Series:
        if chosen:
            return features["feature"].map(lambda name: chosen.get(column_key(name), "")).astype("str")
        named = genes_named(features["symbol"], genes)
        return named.mask(named == "", genes_named(features["feature"], genes))

    parts: list[pd.DataFrame] = []
    for source in expand(sources):
        table = open_table(source, what="expression table")
        values = read_measurements(table, select)
        if values.empty:
            raise InputError(
                table.source,
                problem=f"no row or column holds {listing(columns or [gene.symbol for gene in genes])}",
                fix="Name it after the gene, or give its name as --expression-column.",
            )
        # Files are on scales of their own, so each is ranked apart, unless they hold a tumour each.
        name = source.name if isinstance(source, Path) else f"table {len(parts) + 1}"
        name = lone_value_column(table) or name
        parts.append(values.assign(feature=values["feature"] + f" in {name}"))
    return pd.concat(parts, ignore_index=True)


def call_low(values: pd.DataFrame, settings: ScreenSettings) -> pd.DataFrame:
    """sample_id, gene, status and detail of each value, ranked among all the tumours in its table."""
    values = values.groupby(["gene", "feature", "sample_id"], as_index=False)["value"].mean()
    by_feature = values.groupby(["gene", "feature"])["value"]
    values = values.assign(
        cut_off=by_feature.transform("quantile", settings.low_expression_quantile),
        tumours=by_feature.transform("size"),
        median=by_feature.transform("median"),
    )
    rows = []
    for row in values.to_dict("records"):
        detail = f"{row['feature']}: {row['value']:.3g}"
        if row["tumours"] < settings.min_expression_samples:
            status, detail = (
                "not_assessed",
                f"{detail}, but {row['tumours']} tumours are too few to say what is low",
            )
        else:
            # Ties at the cut-off, such as zero counts, are low unless most tumours share them.
            status = "found" if row["value"] <= row["cut_off"] and row["value"] < row["median"] else "absent"
            lowest = f"{settings.low_expression_quantile:.0%} of {row['tumours']:,} tumours"
            detail += f"; the lowest {lowest} reach {row['cut_off']:.3g}"
        rows.append((row["sample_id"], row["gene"], status, detail))
    return pd.DataFrame(rows, columns=["sample_id", "gene", "status", "detail"])
