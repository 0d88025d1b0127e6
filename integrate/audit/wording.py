"""Numbers, names and tables as the reports show them."""

import math
import re

import pandas as pd


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def share(found: int, of: int) -> str:
    """`25 of 34 (74%)`."""
    if not of:
        return "none assessed"
    percent = "<1%" if 0 < found < of / 200 else f"{found / of:.0%}"
    return f"{found:,} of {of:,} ({percent})"


def small(value: float) -> str:
    """A p- or q-value."""
    if math.isnan(value):
        return ""
    return f"{value:.2g}" if value >= 0.001 else f"{value:.0e}".replace("e-0", "e-") if value else "<1e-300"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def finding(column: str, value: str) -> str:
    """`low E-cadherin`, or `lobular (histology)`."""
    if value == "yes":
        return column.replace("_", " ")
    if value in ("low", "high"):
        return f"{value} {column}"
    return (f"{value} ({column})" if re.search("[A-Za-z]{6}", value) else f"{column}: {value}").replace(
        "_", " "
    )


def without_empty_columns(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.loc[:, (frame.notna() & (frame != "")).any()] if len(frame) else frame


def joined(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
