"""Which gene panel each tumour was sequenced on, and which genes that may have missed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from labels.core.headers import column_key
from labels.core.numbers import MISSING
from labels.core.samples import SampleSheet
from labels.genes import Gene, builtin_models
from labels.genome import Assay
from labels.readers.cbioportal import GenePanels
from labels.readers.panel import Panel
from labels.rules.base import GeneSettings

_SHEET_COLUMNS = [column_key(name) for name in ("panel", "gene_panel", "seq_assay_id")]
_MSK_VERSION = r"^P-\d{7}-T\d\d-([A-Z]{2}\d+)$"
# The panels for solid tumours, as ids, cBioPortal and GENIE name them. Each has the built-in genes.
_MSK_IMPACT = re.compile(r"IM\d|(MSK.?)?IMPACT.?(341|410|468|505)?", re.IGNORECASE)
_NO_PANEL = re.compile(r"(WES|WXS|WGS)([^A-Z].*)?|.*(exome|genome).*", re.IGNORECASE)


class Gap(NamedTuple):
    """Why a gene may not have been read; ``certain`` if the panel's own description leaves it out."""

    why: str = ""
    certain: bool = False


@dataclass(frozen=True)
class Coverage:
    """``gaps`` is by gene and panel. A tumour that ``panels`` lacks has the panel of no name."""

    panels: Mapping[str, str]
    gaps: Mapping[tuple[str, str], Gap]

    def gap(self, sample_id: str, symbol: str) -> Gap:
        return self.gaps.get((symbol, self.panels.get(sample_id, "")), Gap())


def tumour_panels(cases: pd.DataFrame, sheet: SampleSheet, study: GenePanels) -> pd.Series:
    """By sample_id, the panel that the sheet names, else the study, else an MSK id; empty for none."""
    names = cases["sample_id"]
    joined = sheet.join(study.of_sample, cases).matched if study.of_sample else {}
    stated = [
        *(sheet.column(cases, name) for name in sheet.rows if column_key(name) in _SHEET_COLUMNS),
        names.map({sample: study.of_sample[name] for name, sample in joined.items()}),
        names.str.extract(_MSK_VERSION, expand=False),
    ]
    panels = pd.Series(index=cases.index, dtype="str")
    for source in stated:
        panels = panels.fillna(source.astype("str").mask(source.isin(MISSING)))
    panels = panels.fillna("")
    spelling = panels.groupby(panels.str.casefold()).transform("min")
    return spelling.mask(panels.str.fullmatch(_NO_PANEL), "").set_axis(names.tolist())


def find_coverage(
    panels: pd.Series,
    variants: pd.DataFrame,
    settings: GeneSettings,
    genes: Mapping[str, Gene],
    *,
    assay: Assay | None,
    targets: Panel | None,
    listed: Mapping[str, frozenset[str]],
) -> Coverage:
    """A panel covers a gene by its BED ``targets`` or its ``listed`` genes; else by a call in the gene."""
    called = set(zip(variants["gene"].tolist(), variants["sample_id"].map(panels).tolist(), strict=True))
    gaps = {}
    for symbol in settings.genes:
        share = _coding_share(targets, genes[symbol]) if targets and symbol in genes else None
        for panel in sorted(set(panels)):
            own = listed.get(panel.casefold())
            if own is not None and symbol.upper() not in own:
                gaps[symbol, panel] = Gap(f"the panel {panel} does not include {symbol}", True)
            elif share is not None and share < settings.min_panel_coverage:
                why = f"the panel covers {share:.0%} of the coding sequence of {symbol}"
                gaps[symbol, panel] = Gap(why, True)
            elif own is None and share is None and (panel or assay == "panel"):
                on_impact = _MSK_IMPACT.fullmatch(panel) and builtin_models(symbol)
                if not on_impact and (symbol, panel) not in called:
                    tumour = f"tumour on {panel}" if panel else "tumour"
                    why = f"no {tumour} has a call in {symbol}, and no --panel BED shows that it was read"
                    gaps[symbol, panel] = Gap(why)
    return Coverage(panels.to_dict(), gaps)


def _coding_share(targets: Panel, gene: Gene) -> float:
    covered = sum(targets.covered_bases(gene.chrom, *exon) for exon in gene.coding_exons)
    return covered / sum(high - low + 1 for low, high in gene.coding_exons)
