"""Typed cells, from spreadsheets and DataFrames, as the text that a saved table would hold."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa

from labels.core.errors import InputError

SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_UNPACKED_BYTES = 1 << 30


def cell_text(value: object) -> str:
    """An id typed as 1234 is stored as a float, and must not come back as 1234.0."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def read_sheets(path: Path) -> Iterator[list[list[str]]]:
    """Each sheet's rows, from its first."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise InputError(
                        path, problem="it unpacks to over 1 GiB", fix="Save it as tab-separated text."
                    )
        with CalamineWorkbook.from_path(path) as book:
            for name in book.sheet_names:
                rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                yield [[cell_text(value) for value in row] for row in rows]
    except (CalamineError, OSError, zipfile.BadZipFile) as error:
        raise InputError(
            path, problem=f"it cannot be read as a spreadsheet ({error})", fix="Open it and save it again."
        ) from error


def frame_columns(frame: pd.DataFrame, wanted: list[int]) -> list[pa.Array]:
    columns = []
    for position in wanted:
        column = frame.iloc[:, position]
        text = column if column.dtype == "str" else column.astype(object).map(cell_text, na_action="ignore")
        cells = pa.chunked_array(pa.array(text, pa.large_string(), from_pandas=True))
        columns.append(cells.combine_chunks().fill_null(""))
    return columns
