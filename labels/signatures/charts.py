"""The report's charts of spectra and activities. The page draws them itself, from the data given here."""

from typing import Any

import numpy as np
import pandas as pd

from labels.core.report import Report, json_script, templates
from labels.signatures.catalogue import Catalogue
from labels.signatures.channels import CHANNELS, UNIT, Kind
from labels.signatures.fit import Fit
from labels.signatures.likelihood import Floats

_SCALE = 10_000  # whole numbers keep the page small
# The colours by which the field knows each class.
_CLASS_COLOURS = {
    "SBS96": ["#03bcee", "#333333", "#e32926", "#b5b4b4", "#a1ce63", "#ebc6c4"],
    "ID83": [
        *("#fdbe6f", "#ff8001", "#b0dd8b", "#36a12e", "#fdcab5", "#fc8a6a", "#f14432", "#bc141a"),
        *("#d0e1f2", "#94c4df", "#4a98c9", "#1764ab", "#e2e2ef", "#b6b6d8", "#8683bd", "#61409b"),
    ],
}
_SIGNATURE_COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#f0e442", "#332288"),
    *("#882255", "#999933", "#44aa99", "#661100", "#bbccee", "#ffcccc", "#ccddaa"),
)
_RARE_COLOUR = "#b8bec4"


def add_charts(report: Report, tumours: pd.DataFrame, counts: Floats, catalogue: Catalogue, fit: Fit) -> None:
    """Add the cohort's activities, and a table of `tumours` whose rows open each spectrum and its fit."""
    parts: Any = templates("labels.signatures").get_template("spectra.html").module
    report.heading("Activities across the cohort")
    report.html(parts.cohort())
    report.heading("Each tumour against its fit")
    report.text("Bars are the mutations seen and circles those fitted. Click a row below for another tumour.")
    report.html(parts.tumour())
    report.table(tumours, "tumours")
    has_intervals = not np.isnan(fit.low).all()
    groups, order = _groups(catalogue.kind)
    data = {
        "unit": UNIT[catalogue.kind],
        "groups": groups,
        "names": catalogue.signatures.index.tolist(),
        "colours": _colours(fit.fractions),
        "signatures": catalogue.signatures.to_numpy()[:, order].round(6).tolist(),
        "tumours": tumours["sample_id"].tolist(),
        "counts": _whole(counts[:, order]),
        "cosines": np.nan_to_num(fit.cosine).round(2).tolist(),
        "scale": _SCALE,
        "fractions": _whole(fit.fractions * _SCALE),
        "low": _whole(fit.low * _SCALE) if has_intervals else None,
        "high": _whole(fit.high * _SCALE) if has_intervals else None,
    }
    report.html(parts.script(json_script("spectra-data", data)))


def _whole(values: Floats) -> list[list[int]]:
    return values.round().astype(np.int64).tolist()


def _colours(fractions: Floats) -> list[str]:
    """Distinct colours for the cohort's commonest signatures, and grey for the rest."""
    ranks = np.argsort(np.argsort(-fractions.sum(axis=0)))
    return [_SIGNATURE_COLOURS[rank] if rank < len(_SIGNATURE_COLOURS) else _RARE_COLOUR for rank in ranks]


def _groups(kind: Kind) -> tuple[list[dict[str, Any]], list[int]]:
    """The blocks of a spectrum plot, and the order of the classes along it."""
    blocks: dict[str, dict[int, str]] = {}
    for channel, name in enumerate(CHANNELS[kind]):
        if kind == "SBS96":
            block, tick = name[2:5], name[0] + name[2] + name[6]
        else:
            size, event, context, tick = name.split(":")
            block = f"M{size}" if context == "M" else f"{event} {context if size == '1' else size}"
        blocks.setdefault(block, {})[channel] = tick
    groups = [
        {"name": block, "colour": colour, "ticks": list(ticks.values())}
        for (block, ticks), colour in zip(blocks.items(), _CLASS_COLOURS[kind], strict=True)
    ]
    return groups, [channel for ticks in blocks.values() for channel in ticks]
