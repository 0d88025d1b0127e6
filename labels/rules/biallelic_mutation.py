"""Positive when a somatic loss-of-function (LoF) variant lies in LOH, or a gene has two of them."""

from collections import defaultdict
from typing import Any, NamedTuple

import pandas as pd

from labels.cohort import Cohort, load_cohort
from labels.consequences import PROTEIN_CHANGING
from labels.copy_number import MIN_PURITY, copy_number_doubt
from labels.core.errors import UsageError
from labels.core.files import as_list
from labels.inputs import Inputs
from labels.mechanisms.settings import Fraction
from labels.rules.base import INDETERMINATE, NEGATIVE, POSITIVE, GeneSettings, Result

# A tumour with several genes takes the first of these reasons that any gene gives.
REASONS = {
    "lof_loh": (POSITIVE, "A loss-of-function variant with loss of heterozygosity (LOH)."),
    "two_lof": (POSITIVE, "Two separate loss-of-function variants."),
    "loh_unknown": (INDETERMINATE, "One loss-of-function variant, where LOH is not known."),
    "not_sequenced": (INDETERMINATE, "No calls for this tumour, or the assay does not cover the gene."),
    "low_purity": (INDETERMINATE, "Too few tumour cells to trust that a hit is absent."),
    "monoallelic": (NEGATIVE, "One loss-of-function variant, and both parents' copies remain."),
    "no_lof": (NEGATIVE, "No loss-of-function variant."),
}
HIT_COLUMNS = [
    *(
        "patient_id",
        "sample_id",
        "gene",
        "chrom",
        "start",
        "end",
        "ref",
        "alt",
        "consequence",
        "hgvs_c",
        "hgvs_p",
    ),
    *("counted", "note", "loh", "total_cn", "minor_cn", "cn_detail", "depth", "alt_count", "vaf", "purity"),
    *("ccf", "ccf_low", "ccf_high", "clonality", "mutant_copies", "lost_allele", "origin", "filter"),
]
_SHOWN = ("sample_id", "gene", "hgvs_c", "hgvs_p", "consequence", "counted", "note", "loh", "vaf", "ccf")


class Settings(GeneSettings):
    min_purity_monoallelic: Fraction = MIN_PURITY
    min_purity_no_lof: Fraction = 0.15


class Hit(NamedTuple):
    """One event that inactivates an allele."""

    name: str
    loh: bool | None
    copies: str


class Call(NamedTuple):
    """``score`` is the number of alleles shown to be lost; unknown for a tumour that was not sequenced."""

    reason: str
    score: float
    detail: str


def call(settings: Settings, inputs: Inputs) -> Result:
    if not as_list(inputs.mutations):
        raise UsageError(f"The biomarker {settings.name} needs --mutations, and --segments to see LOH.")
    cohort = load_cohort(inputs, settings)
    variants = cohort.variants.assign(note=_why_not_counted(cohort.variants))
    hits = _hits(variants[variants["note"] == ""])
    unread = variants[variants["passed"] & (variants["consequence"] == "unknown")]
    doubts = dict.fromkeys(
        zip(unread["sample_id"], unread["gene"], strict=True), "a call does not match the FASTA"
    )
    order = list(REASONS)
    calls = []
    for tumour in cohort.samples.itertuples():
        own = []
        for gene in settings.genes:
            key = (tumour.sample_id, gene)
            unseen = cohort.coverage.gap(str(tumour.sample_id), gene).why or doubts.get(key)
            own.append(call_gene(hits.get(key, []), tumour, unseen, settings))
        calls.append(min(own, key=lambda call: order.index(call.reason)))
    found = pd.DataFrame(calls, columns=list(Call._fields))
    labels = cohort.samples[["patient_id", "sample_id"]].assign(
        label=[REASONS[reason][0] for reason in found["reason"]], **found, purity=cohort.samples["purity"]
    )
    no_segments = ["No --segments were given, so LOH is unknown in every tumour."] * (
        not as_list(inputs.segments)
    )
    return Result(
        labels,
        _hit_table(variants, cohort),
        notes=[*cohort.notes, _left_out(variants), *inputs.unused("evidence", "sv", "spectra")],
        warnings=[*cohort.warnings, *no_segments],
        joins=cohort.joins,
        facts=cohort.facts,
        shown_hit_columns=_SHOWN,
        reasons={reason: words for reason, (_, words) in REASONS.items()},
    )


def call_gene(hits: list[Hit], tumour: Any, unseen: str | None, settings: Settings) -> Call:
    """One gene of one row of ``Cohort.samples``. ``unseen`` says why a hit could have been missed."""
    described = "; ".join(f"{hit.name}, {hit.copies}" for hit in hits)
    if any(hit.loh for hit in hits):
        return Call("lof_loh", 2, described)
    if len(hits) > 1:
        return Call("two_lof", 2, described)
    if hits and hits[0].loh is None:
        return Call("loh_unknown", 1, described)
    if unseen or not tumour.sequenced:
        why = unseen if tumour.sequenced else "not in the mutation files"
        return Call("not_sequenced", len(hits) or float("nan"), "; ".join(filter(None, [described, why])))
    if hits:
        doubt = copy_number_doubt(
            tumour.purity, tumour.purity_failed, tumour.flat, settings.min_purity_monoallelic
        )
    else:
        doubt = copy_number_doubt(tumour.purity, False, False, settings.min_purity_no_lof)
    reason = "low_purity" if doubt else "monoallelic" if hits else "no_lof"
    return Call(reason, len(hits), "; ".join(filter(None, [described, doubt])))


def _why_not_counted(variants: pd.DataFrame) -> pd.Series:
    note = pd.Series("", variants.index, dtype="str")
    note = note.mask(~variants["lof"], "not loss of function")
    note = note.mask(variants["origin"] == "germline", "germline")
    return note.mask(~variants["passed"], "failed the caller's filter")


def _hits(counted: pd.DataFrame) -> dict[tuple[Any, Any], list[Hit]]:
    """By sample and gene, a hit for each event. An event with any record in LOH is in LOH."""
    events: dict[tuple[Any, Any], dict[Any, Hit]] = defaultdict(dict)
    for row in counted.itertuples():
        change = row.hgvs_p or row.hgvs_c or f"{row.chrom}:{row.start} {row.ref}>{row.alt}"
        own = events[row.sample_id, row.gene]
        if row.event not in own or (row.loh and not own[row.event].loh):
            own[row.event] = Hit(f"{row.gene} {change} ({row.consequence})", row.loh, str(row.cn_detail))
    return {key: list(own.values()) for key, own in events.items()}


def _hit_table(variants: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    """Every variant that changes the protein or may change splicing, and whether it counted."""
    rows = variants[
        variants["lof"] | variants["consequence"].isin([*PROTEIN_CHANGING, "splice_region", "unknown"])
    ]
    again = (rows["note"] == "") & rows.duplicated(["event", "note"])
    note = rows["note"].mask(again, "same event or allele as another record")
    rows = rows.assign(
        counted=(note == "").map({True: "yes", False: "no"}),
        note=note.mask((note == "") & rows["listed"], "on the pathogenic list"),
        loh=rows["loh"].map({True: "yes", False: "no", None: "unknown"}),
        vaf=rows["vaf"].round(4),
    )
    return rows.merge(cohort.samples[["patient_id", "sample_id", "purity"]], on="sample_id")[HIT_COLUMNS]


def _left_out(variants: pd.DataFrame) -> str:
    why = variants["note"].mask(variants["note"] == "not loss of function", variants["consequence"])
    counts = why[why != ""].value_counts().sort_index()
    others = ", ".join(f"{count:,} {reason}" for reason, count in counts.items()) or "none"
    return (
        f"Of {len(variants):,} variant(s) at the gene(s), {(why == '').sum():,} are loss of function. "
        f"Left out: {others}."
    )
