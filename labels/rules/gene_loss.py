"""Positive when both alleles of a gene are lost, by any mechanism that ``labels screen`` knows."""

from collections import defaultdict
from collections.abc import Sequence
from math import nan
from typing import Annotated, Any

import pandas as pd
from pydantic import AfterValidator, Field, model_validator

from labels.core.errors import UsageError, listing
from labels.core.files import as_list
from labels.core.samples import read_samples
from labels.core.stages import read_evidence
from labels.inputs import Inputs
from labels.mechanisms.assays import Assays, Roster
from labels.mechanisms.findings import INACTIVATING
from labels.mechanisms.screening import Screening, screen_cohort
from labels.rules import biallelic_mutation
from labels.rules.base import INDETERMINATE, NEGATIVE, POSITIVE, GeneSettings, Result
from labels.rules.biallelic_mutation import Call

_METHYLATION = "promoter_methylation"
REASONS = {
    **{
        name: (
            POSITIVE,
            f"Both alleles are lost: {name.replace('_', ' ').replace('lof', 'loss of function')}.",
        )
        for name in INACTIVATING
    },
    "second_hit_unknown": (INDETERMINATE, "One hit, and nothing shows whether the other allele works."),
    "not_sequenced": (INDETERMINATE, "No calls for this tumour, or the assay does not cover a gene."),
    "not_assessed": (INDETERMINATE, "A mechanism that the biomarker requires was not assessed."),
    "low_purity": (INDETERMINATE, "Too few tumour cells to trust that a hit is absent."),
    "monoallelic": (NEGATIVE, "One allele is hit and the other remains."),
    "no_hit": (NEGATIVE, "No hit by any mechanism that was assessed."),
}


def _inactivating(name: str) -> str:
    if name not in INACTIVATING:
        raise ValueError(f"{name} is not one of {', '.join(INACTIVATING)}")
    return name


Mechanisms = list[Annotated[str, AfterValidator(_inactivating)]]


class Settings(biallelic_mutation.Settings):
    """``required`` must have been assessed for a negative. ``silenced`` are the genes for which promoter
    methylation counts; all, if left out.
    """

    mechanisms: Mechanisms = Field(default_factory=lambda: list(INACTIVATING), min_length=1)
    required: Mechanisms = Field(default_factory=lambda: ["somatic_lof"])
    silenced: list[str] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> "Settings":
        if strays := {*(self.silenced or ())} - {*self.genes}:
            raise ValueError(f"{min(strays)} is under silenced but not among the genes")
        if strays := {*self.required} - {*self.mechanisms}:
            raise ValueError(f"{min(strays)} is required but not among the mechanisms")
        return self


def call(settings: Settings, inputs: Inputs) -> Result:
    screening = None
    if any(as_list(given) for given in (inputs.mutations, inputs.germline, inputs.segments, inputs.sv)):
        screening = screen_cohort(settings, inputs, Assays())
    elif not as_list(inputs.evidence):
        raise UsageError(
            f"The biomarker {settings.name} needs --evidence from `labels screen`, or --mutations."
        )
    evidence = _combined(settings, inputs, screening)
    counted = evidence["mechanism"].isin(settings.mechanisms) & (
        (evidence["mechanism"] != _METHYLATION)
        | evidence["gene"].isin(settings.genes if settings.silenced is None else settings.silenced)
    )
    by_sample: dict[str, list[Any]] = defaultdict(list)
    for row in evidence[counted].itertuples():
        by_sample[str(row.sample_id)].append(row)
    samples = evidence.groupby(["patient_id", "sample_id"], as_index=False)["purity"].first()
    calls = pd.DataFrame(
        [
            _call_tumour(by_sample[sample], purity, settings)
            for sample, purity in zip(samples["sample_id"], samples["purity"], strict=True)
        ],
        columns=list(Call._fields),
    )
    labels = samples.drop(columns="purity").assign(
        label=[REASONS[reason][0] for reason in calls["reason"]],
        **calls,
        purity=samples["purity"],
        defined_by=",".join(settings.mechanisms),
    )
    assessed = set(evidence.loc[counted & (evidence["status"] != "not_assessed"), "mechanism"])
    unseen = [name for name in settings.mechanisms if name not in assessed]
    warnings = [
        f"No tumour was assessed for {listing(unseen, 8)}; a negative label does not rule these out."
    ] * bool(unseen)
    return Result(
        labels,
        evidence[counted & (evidence["status"] == "found")].drop(columns=["status", "role"], errors="ignore"),
        notes=screening.notes if screening else (),
        warnings=[*(screening.warnings if screening else ()), *warnings],
        joins=screening.joins if screening else {},
        facts=screening.facts if screening else {},
        reasons={reason: words for reason, (_, words) in REASONS.items()},
    )


def saved_evidence(
    inputs: Inputs, settings: GeneSettings, genes: Sequence[str], mechanisms: Sequence[str]
) -> pd.DataFrame:
    """The rows of --evidence that are about a biomarker's genes."""
    evidence = read_evidence(inputs.evidence, read_samples(inputs.samples))
    spellings = {gene.upper(): gene for gene in genes} | ({"": genes[0]} if len(genes) == 1 else {})
    evidence["gene"] = evidence["gene"].str.upper().map(spellings).astype("str")
    own = evidence[evidence["gene"].isin(genes) & evidence["mechanism"].isin(mechanisms)]
    if own.empty:
        raise UsageError(
            f"The evidence has no row about {listing(genes)}.\n"
            f"Make it with: labels screen --biomarker {settings.name}"
        )
    return own


def _combined(settings: Settings, inputs: Inputs, screening: Screening | None) -> pd.DataFrame:
    """Saved evidence comes before what is screened here, since it may also have had reads and databases."""
    if not as_list(inputs.evidence) and screening:
        return screening.evidence
    saved = saved_evidence(inputs, settings, settings.genes, INACTIVATING)
    if screening is None:
        return saved
    roster = Roster(read_samples(inputs.samples), screening.samples)
    ids = roster.add("Evidence", saved["sample_id"])
    screening.joins |= roster.joins
    saved = roster.samples().merge(
        saved.drop(columns="patient_id").assign(sample_id=saved["sample_id"].map(ids)), on="sample_id"
    )
    key = ["sample_id", "gene", "mechanism"]
    answered = pd.MultiIndex.from_frame(saved.loc[saved["status"] != "not_assessed", key])
    fresh = screening.evidence[~pd.MultiIndex.from_frame(screening.evidence[key]).isin(answered)]
    return pd.concat([saved, _beside_saved_hits(fresh, saved)], ignore_index=True)


def _beside_saved_hits(fresh: pd.DataFrame, saved: pd.DataFrame) -> pd.DataFrame:
    """A hit from each of two screens may be a hit on each allele, which neither screen could see."""
    key = ["sample_id", "gene"]
    hit_before = pd.MultiIndex.from_frame(saved.loc[saved["status"] == "found", key])
    unweighed = (
        (fresh["status"] == "found")
        & (fresh["biallelic"] == "no")
        & pd.MultiIndex.from_frame(fresh[key]).isin(hit_before)
    )
    advice = "; --evidence has another hit, so give both inputs to one `labels screen`"
    return fresh.assign(
        biallelic=fresh["biallelic"].mask(unweighed, "unknown"),
        detail=fresh["detail"].mask(unweighed, fresh["detail"] + advice),
    )


def _call_tumour(rows: Sequence[Any], purity: float, settings: Settings) -> Call:
    found = [row for row in rows if row.status == "found"]
    lost = [row for row in found if row.biallelic == "yes" or row.mechanism == _METHYLATION]
    if lost:
        return Call(min((row.mechanism for row in lost), key=INACTIVATING.index), 2, _described(lost))
    if open_hits := [row for row in found if row.biallelic == "unknown"]:
        return Call("second_hit_unknown", 1, _described(open_hits))
    assessed = {(row.gene, row.mechanism) for row in rows if row.status != "not_assessed"}
    for mechanism in settings.required:
        silenced = (
            settings.silenced
            if mechanism == _METHYLATION and settings.silenced is not None
            else settings.genes
        )
        if genes := [gene for gene in silenced if (gene, mechanism) not in assessed]:
            reason = "not_sequenced" if mechanism == "somatic_lof" else "not_assessed"
            return Call(reason, len(found[:1]) or nan, f"{mechanism} was not assessed in {listing(genes)}")
    if purity < settings.min_purity_no_lof:
        return Call(
            "low_purity", len(found[:1]), f"purity {purity:g} is under {settings.min_purity_no_lof:g}"
        )
    unseen = [
        name for name in settings.mechanisms if not any((gene, name) in assessed for gene in settings.genes)
    ]
    detail = "; ".join(filter(None, [_described(found), f"not assessed: {', '.join(unseen)}" * bool(unseen)]))
    return Call("monoallelic" if found else "no_hit", len(found[:1]), detail)


def _described(rows: Sequence[Any]) -> str:
    return " | ".join(f"{row.gene} {row.mechanism}: {row.detail}" for row in rows)
