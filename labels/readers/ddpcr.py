"""Droplet counts of methylation assays, as QuantaSoft and QX Manager export them or as a plain table."""

import re

import numpy as np
import pandas as pd

from labels.core.headers import Layouts
from labels.core.ids import PATIENT_COLUMNS, SAMPLE_COLUMNS
from labels.core.tables import Table

_SAMPLE = (*SAMPLE_COLUMNS, "Sample description 1", *PATIENT_COLUMNS)
_COUNTS = {
    "methylated": ("methylated", "methylated_droplets"),
    "unmethylated": ("unmethylated", "unmethylated_droplets"),
}
# The four quadrants differ only in punctuation, so they are found by their exact names.
_QUADRANTS = {"both": "Ch1+Ch2+", "1": "Ch1+Ch2-", "2": "Ch1-Ch2+"}
DIALECTS: Layouts = {
    "ddPCR counts": [_SAMPLE, *_COUNTS.values()],
    "QuantaSoft": ["Well", _SAMPLE, ("Positives", "Ch1+Ch2+")],
    "ddPCR targets": [_SAMPLE, "Target", "Positives"],
}

_WORD = r"(?<![a-z])(?:{})(?![a-z])"
_METHYL = "m|me|met|meth|methyl|methylated"
# A small letter before a symbol, as in mCDH1 and uCDH1.
_PREFIX = r"|(?<![a-z])(?-i:(?:{})(?=[A-Z]{{2}}))"
_UNMETHYLATED = re.compile(
    _WORD.format(rf"u|(u|un|non)({_METHYL})|(un|non)[-_ ]({_METHYL})") + _PREFIX.format("u|um"), re.I
)
_METHYLATED = re.compile(_WORD.format(_METHYL) + _PREFIX.format("m"), re.I)
_DYE = re.compile(_WORD.format("fam|hex|vic"), re.I)
_CONTROL = r" ?(c(on)?tro?l|dna|standard)"
_BEFORE = r"((c(on)?tro?l|cpg|universal|fully|human) )*"
# A short word with a number, such as "Met 1" or "POS2", may well be a tumour.
_CONTROLS = {
    "no template": rf"(ntc|no template|water|h2o|blank)({_CONTROL})*",
    "unmethylated": rf"{_BEFORE}((un|non) ?meth?(ylated)?|0 meth(ylated)?|negative|neg(?! ?\d))({_CONTROL})*",
    "methylated": rf"{_BEFORE}((100 )?meth(ylated)?|met{_CONTROL}|positive|pos(?! ?\d))({_CONTROL})*",
}
# Words that no tumour's name holds, whatever brand or remark stands beside them.
_SURE_CONTROLS = {
    "no template": r"\b(ntc|no template|water|h2o)\b",
    "unmethylated": rf"\b(un|non) ?methylated( \w+)?{_CONTROL}\b",
    "methylated": rf"\bmethylated( \w+)?{_CONTROL}\b",
}


def read_wells(table: Table, methylated_channel: int = 1) -> pd.DataFrame:
    """A row a well: sample, assay, control (empty for a tumour), methylated, unmethylated, accepted, plate.

    A droplet that holds both kinds of DNA counts once for each.
    """
    quadrants = {name: column for name, column in _QUADRANTS.items() if column in table.columns}
    rows = table.read(
        {
            "well": "Well",
            "sample": _SAMPLE,
            "target": ("Target", "Assay", "island"),
            "gene": "gene",
            "role": ("TargetType", "TypeAssay"),
            "dye": ("DyeName(s)", "dye"),
            "sample_type": "SampleType",
            "positives": "Positives",
            "accepted": "AcceptedDroplets",
            "merged": "MergedWells",
            "plate": "plate",
            **_COUNTS,
            **quadrants,
        }
    )
    if (rows["sample"] != "").any():
        rows = rows[(rows["sample"] != "") | (rows["well"] == "")]  # Unused wells are exported too.
    table.filled(rows["sample"])
    for name in ("positives", "accepted", *_COUNTS, *quadrants):
        rows[name] = table.numbers(rows[name], integer=True, low=0)
    table.refuse(
        rows["positives"],
        rows["positives"] > rows["accepted"],
        "there are more positive than accepted droplets",
        "Export the plate again.",
    )
    rows["assay"] = [
        _assay_name(f"{gene} {target}") for gene, target in zip(rows["gene"], rows["target"], strict=True)
    ]
    rows["control"] = [
        _control(*names) for names in zip(rows["sample"], rows["sample_type"], rows["role"], strict=True)
    ]
    rows["plate"] = table.source + " " + rows["plate"]
    if table.dialect == "ddPCR targets":  # Without wells, the nth rows of an island's two targets are one.
        replicate = rows.groupby(["plate", "sample", "target"]).cumcount() + 1
        rows["well"] = rows["sample"] + " " + rows["assay"].astype("str") + " #" + replicate.astype("str")
    if table.dialect != "ddPCR counts" and len(rows):
        rows = _pair_channels(table, _single_wells(rows), str(methylated_channel))
    return (
        rows[["sample", "assay", "control", *_COUNTS, "accepted", "plate"]]
        .astype({"assay": "str", "control": "str"})
        .reset_index(drop=True)
    )


def _assay_name(target: str) -> str:
    """What the two targets of one island share: ``CDH1 island 1`` for ``CDH1_island_1_Unmet``."""
    for words in (_UNMETHYLATED, _METHYLATED, _DYE):
        target = words.sub(" ", target)
    return " ".join(re.split(r"[\W_]+", target)).strip()


def _control(sample: str, sample_type: str, role: str) -> str:
    names = (sample, sample_type, re.sub(r"(?i)^ch\d", "", role))
    plain = [re.sub(r"[\W_]+", " ", name).strip().lower() for name in names]
    return next(
        (
            kind
            for name in plain
            for kind, words in _CONTROLS.items()
            if re.fullmatch(rf"({words})( ?\d+)?", name) or re.search(_SURE_CONTROLS[kind], name)
        ),
        "",
    )


def _single_wells(rows: pd.DataFrame) -> pd.DataFrame:
    """Leave out QuantaSoft's own sums of replicates where the wells themselves are there."""
    merged = rows["merged"].str.contains(r"\d\W+[A-H]\d") | rows["well"].str.fullmatch(r"M\d+")
    only_merged = merged.groupby([rows["plate"], rows["sample"], rows["assay"]]).transform("all")
    return rows[~merged | only_merged]


def _pair_channels(table: Table, rows: pd.DataFrame, methylated_channel: str) -> pd.DataFrame:
    """From a row for each well and dye to a row for each well."""
    channel = rows["role"].str.extract(r"(?i)^ch([12])")[0]
    channel = channel.fillna(rows["dye"].str.upper().map({"FAM": "1", "HEX": "2", "VIC": "2"}))
    named_unmethylated = rows["target"].map(lambda name: bool(_UNMETHYLATED.search(name))).astype(bool)
    named = named_unmethylated | rows["target"].map(lambda name: bool(_METHYLATED.search(name))).astype(bool)
    is_methylated = (~named_unmethylated).where(named, channel == methylated_channel)
    understood = named | channel.notna()
    counts = {
        "methylated": rows["positives"].where(understood & is_methylated),
        "unmethylated": rows["positives"].where(understood & ~is_methylated),
    }
    repeated = rows.assign(side=is_methylated).duplicated(["plate", "well", "sample", "side"]) & understood
    table.refuse(
        rows["well"],
        repeated,
        "well {value} has two rows for one target",
        "Give each plate its own file, or add a column `plate`.",
    )
    by_well = rows.assign(**counts).loc[is_methylated.sort_values(ascending=False, kind="stable").index]
    wells = (
        by_well.reset_index().groupby(["plate", "well", "sample"], as_index=False).first().set_index("line")
    )
    if set(_QUADRANTS) <= set(rows):
        # A row's own name and channel together say which dye marks methylated DNA.
        own = channel.where(is_methylated, channel.map({"1": "2", "2": "1"})).fillna(methylated_channel)[
            wells.index
        ]
        for name, on_first in (("methylated", own == "1"), ("unmethylated", own != "1")):
            wells[name] = wells[name].fillna(wells["both"] + np.where(on_first, wells["1"], wells["2"]))
    counted = rows["positives"].notna().groupby([rows["plate"], rows["well"]]).transform("any")[wells.index]
    table.refuse(
        wells["well"],
        counted & wells[list(_COUNTS)].isna().any(axis=1),
        "well {value} lacks a methylated or an unmethylated count for this sample",
        "Give both channels a count and the same sample name, "
        "with TargetType or with `methylated` and `unmethylated` in the targets.",
    )
    return wells
