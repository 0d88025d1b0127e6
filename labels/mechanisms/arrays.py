"""Promoter methylation from array beta values."""

from collections.abc import Mapping, Sequence
from functools import partial

import pandas as pd

from labels.core.errors import InputError, UsageError, listing
from labels.core.files import Sources, expand
from labels.core.tables import Table, open_table
from labels.genes import Gene
from labels.genome import canonical_chroms
from labels.mechanisms.settings import ScreenSettings
from labels.readers.measurements import FEATURE_COLUMNS, genes_named, read_measurements

# Infinium probes in the promoter's CpG island that published studies have called silencing by.
PROBES = {
    "BRCA1": ["cg04658354", "cg08993267", "cg19088651", "cg19531713"],
    # The four within 60 bp upstream of the transcript: GRCh37 3:37,034,787-37,034,840 in Illumina's manifest.
    "MLH1": ["cg23658326", "cg11600697", "cg21490561", "cg00893636"],
    "RAD51C": ["cg02118635", "cg10487724", "cg24099023", "cg27221688"],
}


class PromoterProbes:
    """Tells which probes lie in each gene's promoter: by list, else by position, else by symbol."""

    def __init__(
        self, genes: Sequence[Gene], settings: ScreenSettings, manifests: Sources, build_known: bool
    ) -> None:
        self.genes, self.settings, self._build_known = genes, settings, build_known
        lists: Mapping[str, Sequence[str]] = PROBES | settings.probes
        self._listed = {probe: gene.symbol for gene in genes for probe in lists.get(gene.symbol, ())}
        self._named = {*self._listed}
        self._by_symbol_only: set[str] = set()
        for source in expand(manifests):
            table = open_table(source, [(*FEATURE_COLUMNS["feature"], "Name")], what="probe manifest")
            for chunk in table.chunks({**FEATURE_COLUMNS, "feature": (*FEATURE_COLUMNS["feature"], "Name")}):
                found = self._choose(table, chunk)
                self._listed |= dict(
                    zip(_plain(chunk["feature"][found != ""]), found[found != ""], strict=True)
                )

    def read(self, table: Table) -> pd.DataFrame:
        """sample, gene, feature and value of the promoter probes in a table of beta values."""
        fix = "Give beta values between 0 and 1, not M-values, z-scores or percentages."
        betas = read_measurements(table, partial(self._choose, table), low=0, high=1, fix=fix)
        if betas.empty:
            raise InputError(
                table.source,
                problem="it has neither ddPCR counts nor a beta value known to lie in the promoter of "
                + listing(gene.symbol for gene in self.genes),
                fix="Give the array's manifest as --probes, "
                "or list the probes under [screen.probes] in the biomarker file.",
            )
        # Positions and symbols serve a gene with a built-in list only where the table has none of the list.
        named = _plain(betas["feature"]).isin(self._named)
        return betas[named | ~betas["gene"].isin(betas.loc[named, "gene"])]

    def call(self, betas: pd.DataFrame) -> pd.DataFrame:
        """sample_id, gene, status and detail, from the median over each tumour's promoter probes."""
        threshold = self.settings.min_beta
        # A probe that is only known to belong to the gene may lie in its body, which is methylated in health.
        usual = betas.groupby("feature")["value"].transform("quantile", 0.25, interpolation="lower")
        telling = ~betas["feature"].isin(self._by_symbol_only) | (usual < threshold)
        values = betas.assign(value=betas["value"].where(telling))
        by_probe = values.groupby(["sample_id", "gene", "feature"])["value"].mean()
        summary = by_probe.groupby(["sample_id", "gene"]).agg(["median", "count"]).reset_index()
        rows = []
        for sample, gene, median, count in summary.itertuples(index=False):
            if count:
                status = "found" if median >= threshold else "absent"
                detail = f"array: median beta {median:.2f} of {count} probe(s), cut-off {threshold:g}"
            else:
                status, detail = (
                    "not_assessed",
                    "array: the gene's probes are methylated in most tumours; give --probes",
                )
            rows.append((sample, gene, status, detail))
        return pd.DataFrame(rows, columns=["sample_id", "gene", "status", "detail"])

    def _choose(self, table: Table, features: pd.DataFrame) -> pd.Series:
        chosen = _plain(features["feature"]).map(self._listed).astype("str").fillna("")
        unlisted = [gene for gene in self.genes if gene.symbol not in self.settings.probes]
        if (features["pos"] != "").any():
            if not self._build_known:
                raise UsageError(f"{table.source} has positions. Give --genome GRCh37 or --genome GRCh38.")
            chroms = canonical_chroms(features["chrom"])
            for gene in unlisted:
                positions = table.numbers(features.loc[chroms == gene.chrom, "pos"], integer=True)
                chosen[positions.index[(positions - gene.tss).abs() <= self.settings.probe_distance_bp]] = (
                    gene.symbol
                )
            return chosen
        placed = {symbol for probe, symbol in self._listed.items() if probe not in self._named}
        unplaced = [gene for gene in unlisted if gene.symbol not in placed]
        named = genes_named(features["symbol"], unplaced)
        named = named.mask(named == "", genes_named(features["feature"], self.genes))
        self._by_symbol_only.update(features["feature"][(named != "") & (chosen == "")])
        return chosen.mask(chosen == "", named)


def _plain(probes: pd.Series) -> pd.Series:
    """Without the suffix that EPIC v2 adds."""
    return probes.str.replace(r"_[TB][CO]\d+$", "", regex=True)
