"""Numbers as people write them: decimal commas, grouped digits, percentages and words for missing."""

import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_MISSING_WORDS = ["", ".", "-", "?", "NA", "N/A", "#N/A", "<NA>", "NaN", "null", "none", "unknown"]
_MISSING_WORDS += ["[Not Available]", "[Not Applicable]", "[Not Evaluated]", "[Unknown]"]
MISSING = sorted(
    {form for word in _MISSING_WORDS for form in (word, word.lower(), word.upper(), word.title())}
)
_MISSING = pa.array(MISSING, pa.large_string())
_NULL = pa.scalar(None, pa.large_string())

Fault = Callable[[int, str, str], Exception]
"""Makes the error for the value at a position, from a problem and a fix."""


def parse_numbers(text: pa.Array, integer: bool, separator: str, fault: Fault) -> np.ndarray:
    """Floats, with NaN where a value is missing."""
    known = pc.if_else(pc.is_in(text, _MISSING), _NULL, text)
    with suppress(pa.ArrowInvalid):
        values = known.cast(pa.int64() if integer else pa.float64()).to_numpy(zero_copy_only=False)
        if not np.isinf(values).any():
            return values.astype(np.float64)
    encoded = known.dictionary_encode()
    words = encoded.dictionary.to_pylist()
    codes = encoded.indices.fill_null(len(words)).to_numpy()
    values = _by_convention(
        words, integer, separator, lambda n, *why: fault(int((codes == n).argmax()), *why)
    )
    return np.append(values, np.nan)[codes]


def _by_convention(words: list[str], integer: bool, separator: str, fault: Fault) -> np.ndarray:
    """Read a whole column with a decimal point or with a decimal comma, never a mix."""
    if integer:
        for n, word in enumerate(words):
            rounded = re.fullmatch(r"\d[.,](\d+)E\+(\d\d)", word)
            if rounded and len(rounded[1]) < int(rounded[2]):
                fix = "Format the column as whole numbers in the original, and save it again."
                raise fault(n, f"{word} was rounded by a spreadsheet", fix)
    # A lone 1.234 is a decimal unless something else shows that points group digits here.
    points_group = separator == ";" or any(word.count(".") > 1 for word in words)
    point = _read(words, ".", ",", integer)
    comma = _read(words, ",", "." if points_group else "", integer)
    if np.isnan(point).any() or np.isnan(comma).any():
        best = min(point, comma, key=lambda values: np.isnan(values).sum())
        if np.isnan(best).any():
            n = int(np.isnan(best).argmax())
            kind = "a whole number" if integer else "a number"
            raise fault(
                n, f"{words[n][:60]!r} is not {kind}", "Correct it, or leave it empty if it is unknown."
            )
        return best
    if integer and separator == ",":  # Where commas part the cells, they are not decimal marks.
        return point
    if separator != ";" and (point != comma).any():
        n = int((point != comma).argmax())
        raise fault(
            n, f"{words[n]} could be {point[n]:g} or {comma[n]:g}", "Write it with a decimal point only."
        )
    return comma


def _read(words: list[str], decimal: str, group: str, integer: bool) -> np.ndarray:
    """Each word's value under one convention, NaN where it does not fit."""
    gaps = f"[{group}' \u00a0\u202f\u2019]"
    pattern = re.compile(
        rf"([-+]?)([1-9]\d{{0,2}}(?:{gaps}\d{{3}})+|\d*)(?:[{decimal}](\d*))?([eE][-+]?\d+)?\s*(%?)", re.ASCII
    )
    values = np.full(len(words), np.nan)
    for n, word in enumerate(words):
        found = pattern.fullmatch(word.replace("\u2212", "-").replace("\u00a0%", "%"))
        if found and (found[2] or found[3]):
            value = float(f"{found[1]}{re.sub(gaps, '', found[2])}.{found[3] or 0}{found[4] or ''}")
            value /= 100 if found[5] else 1
            if np.isfinite(value) and (not integer or value.is_integer()):
                values[n] = value
    return values
