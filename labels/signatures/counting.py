"""Mutation calls sorted into SBS96 or ID83 classes, with a reason for each call that is left out."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from labels.signatures.channels import (
    CHANNELS,
    MAX_REPEATS,
    NOT_A_BASE,
    SUBSTITUTION_CHANNEL,
    Kind,
    indel_channel,
)
from labels.signatures.contexts import ContextReference, central_bases

# A call's fate is its class, or below zero one of these, counting down from -1.
LEFT_OUT = (
    *("no_context", "reference_mismatch", "failed_filter", "germline", "mitochondrial"),
    *("repeated", "substitution", "indel", "multi_base"),
)
FATE = {reason: -1 - position for position, reason in enumerate(LEFT_OUT)}
_PENDING = 1000
_LONGEST_FLANK = 100_000


@dataclass(frozen=True)
class Calls:
    """What a spectrum needs of each call, in about 30 bytes, so that millions fit in memory.

    `rows` has sample and chrom (positions in `samples` and `chroms`), start, fate, and for SBS96 the
    codes ref, alt and the file's own left, middle and right bases; for ID83 the alleles as text.
    """

    kind: Kind
    rows: pd.DataFrame
    samples: list[str]
    chroms: list[str]


def collect_calls(chunks: Iterable[pd.DataFrame], kind: Kind) -> Calls:
    samples: dict[str, int] = {}
    chroms: dict[str, int] = {}
    parts = []
    for chunk in chunks:
        part = _substitution_columns(chunk) if kind == "SBS96" else _indel_columns(chunk)
        part["sample"], part["chrom"] = _coded(chunk["sample_id"], samples), _coded(chunk["chrom"], chroms)
        parts.append(part.assign(start=chunk["start"].to_numpy(), fate=_first_fate(chunk, kind)))
    return Calls(kind, pd.concat(parts, ignore_index=True), list(samples), list(chroms))


def _coded(names: pd.Series, known: dict[str, int]) -> NDArray[np.int32]:
    codes, distinct = pd.factorize(names)
    return np.array([known.setdefault(name, len(known)) for name in distinct.tolist()], np.int32)[codes]


def _substitution_columns(chunk: pd.DataFrame) -> pd.DataFrame:
    codes = [central_bases(chunk[name], reach) for name, reach in (("ref", 0), ("alt", 0), ("context", 1))]
    return pd.DataFrame(np.hstack(codes), columns=["ref", "alt", "left", "middle", "right"])


def _indel_columns(chunk: pd.DataFrame) -> pd.DataFrame:
    return chunk[["ref", "alt"]].reset_index(drop=True)


def _first_fate(chunk: pd.DataFrame, kind: Kind) -> NDArray[np.int16]:
    indel = (chunk["ref"] == "-") != (chunk["alt"] == "-")
    single = ~indel & (chunk["ref"].str.len() == 1) & (chunk["alt"].str.len() == 1)
    reasons = {
        "failed_filter": ~chunk["passed"] | (chunk["ref"] == chunk["alt"]),
        "germline": chunk["origin"] == "germline",
        "mitochondrial": chunk["chrom"] == "MT",
        "multi_base": ~indel & ~single,
        **({"indel": indel} if kind == "SBS96" else {"substitution": single}),
    }
    applies = [rows.to_numpy(bool) for rows in reasons.values()]
    return np.select(applies, [FATE[reason] for reason in reasons], _PENDING).astype(np.int16)


def count_calls(
    calls: Calls, tumour_of: NDArray[np.intp], tumours: int, reference: ContextReference | None
) -> tuple[NDArray[np.float64], pd.DataFrame]:
    """Each tumour's spectrum, and its calls left out by reason.

    `tumour_of` gives the tumour of each of `calls.samples`, or -1. Aliquots of a tumour share their calls.
    """
    rows = calls.rows.assign(sample=tumour_of[calls.rows["sample"].to_numpy()])
    fate = rows["fate"].to_numpy().copy()
    pending = np.flatnonzero((fate == _PENDING) & (rows["sample"].to_numpy() >= 0))
    fate[pending] = FATE["repeated"]
    pending = _distinct(rows, pending, tumours)
    classify = _substitution_fates if calls.kind == "SBS96" else _indel_fates
    fate[pending] = classify(rows.take(pending), calls.chroms, reference)

    width = len(LEFT_OUT) + len(CHANNELS[calls.kind])
    cells = (rows["sample"].to_numpy() * width + fate + len(LEFT_OUT))[rows["sample"].to_numpy() >= 0]
    table = np.bincount(cells, minlength=tumours * width).reshape(tumours, width)
    left_out = pd.DataFrame(table[:, : len(LEFT_OUT)][:, ::-1], columns=LEFT_OUT)
    return table[:, len(LEFT_OUT) :].astype(float), left_out


def _distinct(rows: pd.DataFrame, chosen: NDArray[np.intp], tumours: int) -> NDArray[np.intp]:
    """One of each tumour's records of a variant, by chromosome: one with a context, if any has."""
    chrom, start, sample = (rows[name].to_numpy()[chosen] for name in ("chrom", "start", "sample"))
    # Sorting bare numbers is quick, and leaves few records to compare in full.
    places = ((chrom.astype(np.int64) << 31) + start) * tumours + sample
    ordered = np.sort(places)
    shared = pd.Index(places).isin(ordered[1:][np.diff(ordered) == 0])
    rivals = rows.take(chosen[shared]).sort_values("middle" if "middle" in rows else "start")
    kept = np.ones(len(rows), bool)
    kept[rivals.index[rivals.duplicated(["sample", "chrom", "start", "ref", "alt"])]] = False
    by_chrom = chosen[np.argsort(chrom.astype(np.min_scalar_type(chrom.max(initial=0))), kind="stable")]
    return by_chrom[kept[by_chrom]]


def _substitution_fates(
    rows: pd.DataFrame, chroms: list[str], reference: ContextReference | None
) -> NDArray[np.int16]:
    """The FASTA gives the context where it has the position, and the file's own column elsewhere."""
    context = rows[["left", "middle", "right"]].to_numpy(copy=True)
    if reference:
        chrom, start = rows["chrom"].to_numpy(), rows["start"].to_numpy()
        for code, name in enumerate(chroms):
            on_chrom = slice(*np.searchsorted(chrom, [code, code + 1]))
            found = reference.trinucleotides(name, start[on_chrom])
            context[on_chrom] = np.where(found[:, 1:2] != NOT_A_BASE, found, context[on_chrom])
    left, middle, right = context.T
    ref, alt = rows["ref"].to_numpy(), rows["alt"].to_numpy()
    channel = SUBSTITUTION_CHANNEL[left, ref, alt, right]
    return np.select(
        [channel < 0, middle != ref], [FATE["no_context"], FATE["reference_mismatch"]], channel
    ).astype(np.int16)


def _indel_fates(
    rows: pd.DataFrame, chroms: list[str], reference: ContextReference | None
) -> NDArray[np.int16]:
    variants = zip(*(rows[name].tolist() for name in ("chrom", "start", "ref", "alt")), strict=True)
    fates = [
        _indel_fate(reference, chroms[chrom], start, ref, alt) if reference else FATE["no_context"]
        for chrom, start, ref, alt in variants
    ]
    return np.array(fates, np.int16)


def _indel_fate(reference: ContextReference, chrom: str, start: int, ref: str, alt: str) -> int:
    deleted = alt == "-"
    bases, before, after = (ref, start - 1, start + len(ref)) if deleted else (alt, start, start + 1)
    left, right = reference.flanks(chrom, before, after, min(MAX_REPEATS * len(bases), _LONGEST_FLANK))
    if not left or bases.strip("ACGT") or "N" in (left[-1], right[0]):
        return FATE["no_context"]
    if deleted and reference.fetch(chrom, start, after - 1) != ref:
        return FATE["reference_mismatch"]
    return indel_channel(bases, left, right, deleted=deleted)
