"""Matrices of mutation classes: tumours' spectra, or a catalogue of signatures.

Classes are matched by label and never by position. They may name the rows, as in SigProfiler's and
PCAWG's files, or the columns, as in deconstructSigs'.
"""

import re
from collections.abc import Sequence
from itertools import takewhile

import numpy as np
import pandas as pd

from labels.core.errors import InputError, listing
from labels.core.files import Source
from labels.core.headers import column_key
from labels.core.tables import Table, open_table
from labels.signatures.channels import CHANNELS, ID83, SBS96, Kind

# PCAWG and COSMIC spread a class over several columns.
_LATER_LABEL_COLUMNS = {"trinucleotide", "subtype", "somaticmutationtype", "indelsize", "repeatmhsize"}
_TOTAL = r"(?i)(grand.?)?totals?|sum"
_WANTED = "Label the 96 substitution classes like A[C>A]A, or the 83 indel classes like 1:Del:C:0."


def _key(label: str) -> str:
    """A label without its punctuation, which R and spreadsheets rewrite."""
    return " ".join(re.findall(r"[A-Z0-9]+", label.upper()))


def _spellings() -> dict[str, str]:
    spellings = {}
    for name in SBS96:
        in_parts = f"{name[2:5]} {name[0]}{name[2]}{name[6]}"
        as_triplets = f"{name[0]}{name[2]}{name[6]}>{name[0]}{name[4]}{name[6]}"
        as_motif = f"{name[2]}{name[4]} {name[0]}.{name[6]}"  # SomaticSignatures
        spellings.update(dict.fromkeys([name, in_parts, f"{in_parts} {name}", as_triplets, as_motif], name))
    for name in ID83:
        size, event, context, repeats = name.split(":")
        pcawg = {"R": "repeats", "M": "MH"}.get(context, context)
        spellings.update(dict.fromkeys([name, f"X{name}", f"{event} {pcawg} {size} {repeats}"], name))
    return {_key(spelling): name for spelling, name in spellings.items()}


_CLASSES = _spellings()


def read_matrix(source: Source, what: str) -> tuple[pd.DataFrame, Kind]:
    """Return a row for each tumour or signature, with the classes as columns in SigProfiler's order."""
    table = open_table(source, what=what)
    label_columns = 1 + len(
        list(takewhile(_LATER_LABEL_COLUMNS.__contains__, map(column_key, table.columns[1:])))
    )
    first_class = next((n for n, name in enumerate(table.columns) if _key(name) in _CLASSES), 0)
    if first_class > label_columns:
        raise InputError(
            table.source,
            problem=f"{first_class} columns come before the classes ({listing(table.columns[:first_class])})",
            fix="Keep one column of names. A --samples sheet can hold the others.",
        )
    text, values = table.matrix(label_columns)
    # A spreadsheet's totals are neither a tumour nor a class.
    counted = ~text.iloc[:, 0].str.fullmatch(_TOTAL)
    text, values = text[counted], values.loc[counted, ~values.columns.str.fullmatch(_TOTAL)]
    if values.empty:
        raise InputError(table.source, problem=f"this {what} holds no values", fix=_WANTED)
    _check_values(table, values)
    row_labels = [" ".join(parts) for parts in text.to_numpy().tolist()]
    if any(_key(name) in _CLASSES for name in values.columns[:3]):
        classes = _classes(table, list(values.columns), None)
        matrix = pd.DataFrame(values.to_numpy(), table.filled(text.iloc[:, 0]).tolist(), classes)
    else:
        classes = _classes(table, row_labels, values.index.tolist())
        matrix = pd.DataFrame(values.to_numpy().T, values.columns, classes)
    if len(twice := matrix.index[matrix.index.duplicated()]):
        raise InputError(table.source, problem=f"{twice[0]} is named twice", fix="Rename or remove one.")
    kind: Kind = "SBS96" if classes[0] in SBS96 else "ID83"
    if missing := [name for name in CHANNELS[kind] if name not in classes]:
        raise InputError(
            table.source,
            problem=f"it lacks {len(missing)} of the {len(CHANNELS[kind])} classes: {listing(missing)}",
            fix="Add them, with 0 where there are no mutations.",
        )
    if len(classes) > len(CHANNELS[kind]):
        raise InputError(
            table.source, problem="it mixes substitutions and indels", fix="Give one kind a file."
        )
    return matrix[list(CHANNELS[kind])], kind


def _classes(table: Table, labels: Sequence[str], lines: Sequence[int] | None) -> list[str]:
    classes: list[str] = []
    for position, label in enumerate(labels):
        name = _CLASSES.get(_key(label))
        if name is None or name in classes:
            fault = "appears twice" if name else "is not a mutation class"
            line = lines[position] if lines else None
            raise InputError(
                table.source, line=line, problem=f"{label[:40] or 'an empty label'} {fault}", fix=_WANTED
            )
        classes.append(name)
    return classes


def _check_values(table: Table, values: pd.DataFrame) -> None:
    numbers = values.to_numpy()
    for bad, problem in ((~np.isfinite(numbers), "a number is needed here"), (numbers < 0, "it is negative")):
        if bad.any():
            row, column = np.argwhere(bad)[0]
            raise table.error(
                values.index[row], values.columns[column], problem, "Write a count, 0 for none."
            )
