"""The SBS96 and ID83 mutation classes, named and ordered as SigProfiler does."""

from itertools import product
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Kind = Literal["SBS96", "ID83"]

BASES = "ACGT"
CHANGES = ("C>A", "C>G", "C>T", "T>A", "T>C", "T>G")
SBS96 = tuple(f"{left}[{change}]{right}" for left, change, right in product(BASES, CHANGES, BASES))
ID83 = (
    *(f"1:{event}:{base}:{n}" for event, base, n in product(("Del", "Ins"), "CT", range(6))),
    *(f"{size}:{event}:R:{n}" for event, size, n in product(("Del", "Ins"), "2345", range(6))),
    *(f"{size}:Del:M:{n}" for size in (2, 3, 4) for n in range(1, size)),
    *(f"5:Del:M:{n}" for n in range(1, 6)),
)
CHANNELS: dict[Kind, tuple[str, ...]] = {"SBS96": SBS96, "ID83": ID83}
UNIT: dict[Kind, str] = {"SBS96": "substitutions", "ID83": "indels"}

NOT_A_BASE = 4
BASE_CODES = np.full(256, NOT_A_BASE, np.uint8)
BASE_CODES[list(b"ACGTacgt")] = [0, 1, 2, 3] * 2


def _substitution_table() -> NDArray[np.int16]:
    table = np.full((5, 5, 5, 5), -1, np.int16)
    for channel, name in enumerate(SBS96):
        left, ref, alt, right = (BASES.index(name[at]) for at in (0, 2, 4, 6))
        table[left, ref, alt, right] = channel
        table[3 - right, 3 - ref, 3 - alt, 3 - left] = channel  # the same change, other strand
    return table


# SUBSTITUTION_CHANNEL[5' base, reference, variant, 3' base], by base code; -1 where one is unknown.
SUBSTITUTION_CHANNEL = _substitution_table()

_ID_CHANNEL = {name: channel for channel, name in enumerate(ID83)}
MAX_REPEATS = 5


def indel_channel(bases: str, left: str, right: str, *, deleted: bool) -> int:
    """Class of an indel, given the reference on either side of the lost or gained bases.

    What counts is how far the indel can slide either way, which is the same wherever in a repeat the
    caller placed it. Each flank should be `MAX_REPEATS` times as long as the indel.
    """
    slide = _run(bases[::-1], left[::-1]) + _run(bases, right)
    size = len(bases)
    repeats = min(slide // size, MAX_REPEATS)
    event = "Del" if deleted else "Ins"
    if size == 1:
        return _ID_CHANNEL[f"1:{event}:{'C' if bases in 'CG' else 'T'}:{repeats}"]
    if deleted and not repeats and slide:
        return _ID_CHANNEL[f"{min(size, 5)}:Del:M:{min(slide, 5)}"]
    return _ID_CHANNEL[f"{min(size, 5)}:{event}:R:{repeats}"]


def _run(unit: str, flank: str) -> int:
    """How many of the flank's first bases continue a tandem repeat of the unit."""
    for at, base in enumerate(flank):
        if base != unit[at % len(unit)]:
            return at
    return len(flank)
