"""Promoter methylation by ddPCR: replicates pooled, controls checked, either island enough."""

from collections.abc import Sequence

import pandas as pd

from labels.core.errors import InputError, listing
from labels.core.progress import warn
from labels.genes import Gene, builtin_genes
from labels.mechanisms.settings import ScreenSettings
from labels.readers.measurements import genes_named

_COUNTS = ["methylated", "unmethylated"]
_PLACE_WORDS = r"(?i)\b(?:island|isl|cpg|cgi|promoter|region|assay|target|probe|set|msp|ch|i+|[a-z])\d*\b"
_SYMBOL = r"\b[A-Z]{2}[A-Z\d]"


def assign_genes(wells: pd.DataFrame, genes: Sequence[Gene], source: str) -> pd.DataFrame:
    """The wells of one file that assay these genes. Targets need not name the gene if there is only one."""
    named = genes_named(wells["assay"], genes)
    unnamed = (named == "") & (genes_named(wells["assay"], builtin_genes("GRCh37").values()) == "")
    if len(genes) == 1:
        named = named.mask(_presumed(wells["assay"], unnamed, named != ""), genes[0].symbol)
    if len(wells) and (named == "").all():
        raise InputError(
            source,
            problem=f"no target ({listing(wells['assay'].unique())}) "
            f"names {listing(gene.symbol for gene in genes)}",
            fix="Put the gene's symbol in each target's name, or add a column `gene`.",
        )
    if len(unused := wells["assay"][unnamed & (named == "")].unique()):
        warn(f"{source}: left aside the targets {listing(unused)}, which name no gene that is screened.")
    return wells.assign(gene=named)[named != ""]


def _presumed(assays: pd.Series, unnamed: pd.Series, own: pd.Series) -> pd.Series:
    """Which targets are the one gene's without naming it: `Island 2` is, and `RASSF1A` is not."""
    words = assays.str.replace(_PLACE_WORDS, "", regex=True).str.replace(r"[\W\d]", "", regex=True)
    plain = unnamed & (words == "")
    if own.any():
        return plain & (own | plain).all()
    lone_nickname = words[unnamed].nunique() == 1 and not assays[unnamed & ~plain].str.contains(_SYMBOL).any()
    return unnamed if lone_nickname else plain


def check_controls(wells: pd.DataFrame, settings: ScreenSettings) -> pd.DataFrame:
    """Each control of each plate and assay, pooled, with its methylation frequency and whether it passed."""
    keys = ["plate", "gene", "assay", "control"]
    controls = wells[wells["control"] != ""].groupby(keys, as_index=False)[_COUNTS].sum()
    percent = 100 * controls["methylated"] / controls[_COUNTS].sum(axis=1)
    passes = {
        "methylated": percent >= settings.min_control_percent,
        "unmethylated": percent < settings.min_methylation_percent,
        "no template": (controls["methylated"] < settings.min_methylated_droplets)
        & (controls["unmethylated"] < settings.min_informative_droplets),
    }
    passed = [bool(passes[kind].iloc[row]) for row, kind in enumerate(controls["control"])]
    return controls.assign(percent=percent, passed=pd.array(passed, dtype=bool))


def pool_islands(wells: pd.DataFrame, controls: pd.DataFrame, settings: ScreenSettings) -> pd.DataFrame:
    """sample_id, gene, status and detail for each island of each tumour."""
    checks: dict[tuple[str, str], list[str]] = {}
    for plate, assay, kind, passed in controls[["plate", "assay", "control", "passed"]].itertuples(
        index=False
    ):
        checks.setdefault((plate, assay), []).extend([] if passed else [f"the plate's {kind} control failed"])
    islands: dict[tuple[str, str, str], _Island] = {}
    for well in wells.to_dict("records"):
        failed = checks.get((well["plate"], well["assay"]))
        island = islands.setdefault((well["sample_id"], well["gene"], well["assay"]), _Island())
        if pd.isna(well["methylated"] + well["unmethylated"]):
            island.left_out.append("the export has no counts")
        elif well["accepted"] < settings.min_accepted_droplets:
            island.left_out.append(f"under {settings.min_accepted_droplets:,} droplets were accepted")
        elif failed:
            island.left_out.append(failed[0])
        else:
            island.add(int(well["methylated"]), int(well["unmethylated"]), controlled=failed is not None)
    rows = [
        (sample, gene, island.status(settings), f"ddPCR {assay or gene}: {island.detail(settings)}")
        for (sample, gene, assay), island in sorted(islands.items())
    ]
    return pd.DataFrame(rows, columns=["sample_id", "gene", "status", "detail"])


class _Island:
    """The pooled wells of one assay of one tumour."""

    def __init__(self) -> None:
        self.methylated = self.informative = self.wells = 0
        self.controlled = True
        self.left_out: list[str] = []

    def add(self, methylated: int, unmethylated: int, controlled: bool) -> None:
        self.methylated += methylated
        self.informative += methylated + unmethylated
        self.wells += 1
        self.controlled &= controlled

    def status(self, settings: ScreenSettings) -> str:
        positive = (
            self.methylated > 0
            and 100 * self.methylated >= settings.min_methylation_percent * self.informative
        )
        if self.informative and self.informative >= settings.min_informative_droplets:
            return "found" if positive else "absent"
        return "found" if positive and self.methylated >= settings.min_methylated_droplets else "not_assessed"

    def detail(self, settings: ScreenSettings) -> str:
        facts = []
        if self.informative:
            wells = f"{self.wells} wells" if self.wells > 1 else "1 well"
            percent = 100 * self.methylated / self.informative
            facts.append(f"MF {percent:.2f}% ({self.methylated:,} of {self.informative:,} droplets, {wells})")
        if self.wells and self.status(settings) == "not_assessed":
            facts.append("too little DNA")
        if self.wells:
            facts.append("controls passed" if self.controlled else "no controls on the plate")
        if self.left_out:
            facts.append(
                f"{len(self.left_out)} well(s) left out as {' and '.join(sorted(set(self.left_out)))}"
            )
        return ", ".join(facts)
