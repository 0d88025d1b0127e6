"""The report of ``labels screen``."""

from collections.abc import Sequence

import pandas as pd

from labels.core.report import Report
from labels.inputs import Inputs
from labels.mechanisms.findings import ROLES
from labels.mechanisms.screening import Screening
from labels.rules.base import GeneSettings

_MOST_ROWS = 20_000


def mechanism_counts(evidence: pd.DataFrame) -> pd.DataFrame:
    """Tumours by mechanism. Of several genes, those at which nobody was assessed are left aside."""
    rank = evidence["status"].map({"found": 0, "not_assessed": 1, "absent": 2})
    flags = evidence[["mechanism", "sample_id"]].assign(rank=rank, single=evidence["biallelic"] != "yes")
    ever = (rank != 1).groupby([evidence["mechanism"], evidence["gene"]]).transform("any")
    flags = flags[ever | ~ever.groupby(evidence["mechanism"]).transform("any")]
    tumours = flags.groupby(["mechanism", "sample_id"]).min()
    columns = {
        "found": tumours["rank"] == 0,
        "biallelic": ~tumours["single"],
        "absent": tumours["rank"] == 2,
        "not_assessed": tumours["rank"] == 1,
    }
    counts = pd.DataFrame(columns).groupby("mechanism").sum()
    return counts.reindex(pd.Index(evidence["mechanism"].unique(), name="mechanism")).reset_index()


def _lost(evidence: pd.DataFrame) -> pd.DataFrame:
    """The rows that show a gene to be lost."""
    silenced = (evidence["mechanism"] == "promoter_methylation") & (evidence["status"] == "found")
    return evidence[(evidence["biallelic"] == "yes") | silenced]


def summary_line(screening: Screening) -> str:
    evidence, tumours = screening.evidence, len(screening.samples)
    genes = " or ".join(evidence["gene"].unique())
    if screening.cohort is None:
        return f"{(evidence['status'] == 'found').sum():,} of {tumours:,} tumours have a {genes} fusion."
    lost = _lost(evidence)
    unsettled = (evidence["status"] == "found") & (evidence["biallelic"] == "unknown")
    open_hits = set(evidence.loc[unsettled & (evidence["role"] == "inactivating"), "sample_id"])
    everyone, by_mutation = (
        set(lost["sample_id"]),
        set(lost.loc[lost["mechanism"] == "somatic_lof", "sample_id"]),
    )
    unknown = len(open_hits - everyone)
    return (
        f"{len(everyone):,} of {tumours:,} tumours have lost {genes}: {len(by_mutation):,} with a somatic "
        f"loss-of-function variant and {len(everyone - by_mutation):,} by another route."
    ) + f" In {unknown:,} more, a hit was found and the other allele's state is unknown." * bool(unknown)


def fill_report(
    report: Report,
    screening: Screening,
    findings: pd.DataFrame,
    settings: GeneSettings,
    inputs: Inputs,
    show: Sequence[str],
    pictures: int,
) -> None:
    from labels.pictures.gallery import add_gene_pictures, add_tumour_pictures

    evidence = screening.evidence

    for line in screening.warnings:
        report.warning(line)
    report.heading("Mechanisms")
    counts = mechanism_counts(evidence)

    counts.insert(1, "role", [ROLES.get(name, "defining") for name in counts["mechanism"]])
    report.table(counts)
    report.text(
        "Counts are of tumours. Absent means that an assay covered the gene and showed nothing; "
        "not assessed is not negative. Candidates and support never count as a loss."
    )
    add_gene_pictures(report, screening)

    _add_findings(report, findings)
    add_tumour_pictures(report, screening, settings, inputs, show, pictures)

    if len(screening.controls):
        report.heading("ddPCR controls")
        report.table(
            screening.controls.assign(passed=screening.controls["passed"].map({True: "yes", False: "no"}))
        )
    if len(screening.coverage):
        report.heading("Coverage by exon")
        report.table(screening.coverage.sort_values("covered", kind="stable").head(_MOST_ROWS))
    report.heading("Inputs")
    report.facts({name.capitalize(): value for name, value in screening.facts.items()})
    report.items(screening.remarks)
    report.heading("Thresholds")
    report.facts({name: value for name, value in settings.screen if value != {}})


def _add_findings(report: Report, findings: pd.DataFrame) -> None:
    """Losses by an unusual route come first. A canonical splice variant is listed only once."""
    ordinary = findings["mechanism"] == "somatic_lof"
    again = (findings["mechanism"] == "splice") & findings.duplicated(["sample_id", "gene", "alteration"])
    support = findings["mechanism"].map(ROLES) == "support"
    order = pd.DataFrame({"ordinary": ordinary, "weak": findings["biallelic"] != "yes"})
    order = order[~(again | support | (findings["verdict"] == "set_aside"))]
    shown = findings.loc[order.sort_values(["ordinary", "weak"], kind="stable").index].head(_MOST_ROWS)
    report.heading("Findings")
    report.text(
        f"{len(shown):,} of the {len(findings):,} rows of findings.tsv, "
        "which also has LOH, low expression and whatever was set aside."
    )
    if len(shown):
        shown = shown.assign(detail=shown["alteration"] + ": " + shown["detail"])
        report.table(shown[["sample_id", "gene", "mechanism", "verdict", "biallelic", "detail"]])
