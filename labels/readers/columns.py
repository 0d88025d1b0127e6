"""What the table readers share: the user's own names for columns, and quick work on text columns."""

from collections.abc import Callable, Collection, Mapping, Sequence

import pandas as pd

from labels.core.errors import UsageError, listing
from labels.core.files import as_list

ColumnNames = Mapping[str, str] | Sequence[str] | None
"""``{"chrom": "Chr"}``, or ``["chrom=Chr"]`` as on the command line."""

CHROM = ("chrom", "chromosome", "chr", "seqnames", "contig")


def column_names(given: ColumnNames, allowed: Collection[str], option: str) -> dict[str, str]:
    pairs = given.items() if isinstance(given, Mapping) else (t.partition("=")[::2] for t in as_list(given))
    names = {name.strip(): column.strip() for name, column in pairs}
    for name, column in names.items():
        if name not in allowed or not column:
            raise UsageError(f"{option} takes NAME=COLUMN, where NAME is one of {listing(allowed, 30)}.")
    return names


def map_distinct(text: pd.Series, function: Callable[[str], object], dtype: str = "str") -> pd.Series:
    """Apply a function once for each distinct value."""
    codes, distinct = pd.factorize(text)
    values = pd.array([function(value) for value in distinct.tolist()], dtype=dtype)
    return pd.Series(values.take(codes), index=text.index, name=text.name)
