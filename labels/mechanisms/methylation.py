"""Promoter methylation from ddPCR plates and arrays together."""

import re
from collections.abc import Sequence

import pandas as pd

from labels.core.errors import InputError
from labels.core.files import Source, expand
from labels.core.tables import Table, open_table
from labels.genes import Gene
from labels.mechanisms import droplets
from labels.mechanisms.arrays import PromoterProbes
from labels.mechanisms.assays import Assays, Roster
from labels.mechanisms.settings import ScreenSettings
from labels.readers import ddpcr

CALL_COLUMNS = ["sample_id", "gene", "status", "detail"]


def call_methylation(
    assays: Assays, genes: Sequence[Gene], settings: ScreenSettings, roster: Roster, build_known: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A call for each island or array of each tumour, and the table of ddPCR controls."""
    probes = PromoterProbes(genes, settings, assays.probes, build_known)
    plates, arrays = [], []
    sources = expand(assays.methylation)
    for source in sources:
        if len(sources) > 1 and getattr(source, "name", "").endswith("_Amplitude.csv"):
            continue  # QuantaSoft writes each well's raw droplets beside the counts.
        table = _open(source)
        if table.dialect:
            plates.append(
                droplets.assign_genes(
                    ddpcr.read_wells(table, settings.methylated_channel), genes, table.source
                )
            )
        else:
            arrays.append(probes.read(table))
    calls, controls = [pd.DataFrame(columns=CALL_COLUMNS)], pd.DataFrame()
    if plates:
        wells = pd.concat(plates, ignore_index=True)
        controls = droplets.check_controls(wells, settings)
        calls.append(
            droplets.pool_islands(
                _identified(wells[wells["control"] == ""], "ddPCR", roster), controls, settings
            )
        )
    if arrays:
        calls.append(
            probes.call(_identified(pd.concat(arrays, ignore_index=True), "Methylation arrays", roster))
        )
    return pd.concat(calls, ignore_index=True), controls


def _open(source: Source) -> Table:
    try:
        return open_table(source, dialects=ddpcr.DIALECTS, what="ddPCR table")
    except InputError:
        table = open_table(source, what="methylation table")
        if table.find("Well", "Positives", "unmethylated"):
            raise
    if len(table.columns) == 2 and re.fullmatch(r"cg\d{8}(_\w+)?", table.columns[0]):
        return open_table(source, names=["probe", "beta"])  # The GDC's file of one tumour has no header.
    return table


def _identified(rows: pd.DataFrame, kind: str, roster: Roster) -> pd.DataFrame:
    return rows.assign(sample_id=rows["sample"].map(roster.add(kind, rows["sample"]))).dropna(
        subset="sample_id"
    )
