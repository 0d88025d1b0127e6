"""Positive when some signatures together are active, by count, fraction or rank."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, model_validator

from labels.core.errors import UsageError
from labels.inputs import Inputs
from labels.mechanisms.settings import Fraction
from labels.rules.base import INDETERMINATE, NEGATIVE, POSITIVE, NearbyFile, Result, RuleSettings
from labels.signatures.activities import remark_on_fit
from labels.signatures.catalogue import Catalogue, Normalisation, catalogue_kind, is_cosmic, load_catalogue
from labels.signatures.charts import add_charts
from labels.signatures.fit import Method, fit_spectra
from labels.signatures.spectra import Spectra, load_spectra
from labels.signatures.tissues import hypermutators, tissue_name

REASONS = {
    "not_sequenced": (INDETERMINATE, "No spectrum or calls for this tumour."),
    "too_few_mutations": (INDETERMINATE, "Too few mutations to tell."),
    "inactive": (NEGATIVE, "The activity is under the cut-off."),
    "other_cause": (NEGATIVE, "APOBEC, POLE or a mutagen explains what looked like activity."),
    "active": (POSITIVE, "The activity reaches the cut-off."),
}
_OTHER_CAUSE_SHARE = 0.3
_LEAST_FRACTION = 0.1


def _known_tissue(name: str) -> str:
    try:
        tissue_name(name)
    except UsageError as error:
        raise ValueError(str(error)) from None
    return name


class Settings(RuleSettings):
    signatures: list[str] = Field(min_length=1)
    tissue: Annotated[str, AfterValidator(_known_tissue)] = "all"
    catalogue: str = Field(default="v2", coerce_numbers_to_str=True)
    catalogue_file: NearbyFile | None = None
    catalogue_assay: Normalisation | None = None
    method: Method = "likelihood"
    score: Literal["count", "fraction"] = "count"
    min_burden: int = Field(default=30, ge=1)
    min_count: float | None = Field(default=None, ge=0)
    min_fraction: Fraction | None = None
    min_quantile: Fraction | None = None

    @model_validator(mode="after")
    def _complete(self) -> "Settings":
        if {self.min_count, self.min_fraction, self.min_quantile} == {None}:
            raise ValueError("set at least one of min_count, min_fraction and min_quantile")
        if not is_cosmic(self.catalogue):
            raise ValueError(
                "catalogue takes a COSMIC version such as v2 or v3.4; a path goes in catalogue_file"
            )
        return self


def call(settings: Settings, inputs: Inputs) -> Result:
    source: Path | str = settings.catalogue_file or settings.catalogue
    tissue = tissue_name(inputs.tissue or settings.tissue)
    indels = all(name.upper().startswith("ID") for name in settings.signatures)
    cohort = load_spectra(inputs, catalogue_kind(source) or ("ID83" if indels else "SBS96"))
    whole = load_catalogue(source, cohort.kind, cohort.build, cohort.assay, settings.catalogue_assay)
    targets = whole.named(settings.signatures)
    catalogue = whole.only([*targets, *whole.of_tissue(tissue)])
    remark_on_fit(cohort, catalogue, tissue, settings.method)
    fit = fit_spectra(cohort.counts, catalogue, cohort.build, settings.method, intervals=len(targets) == 1)

    tumours = cohort.burdens()
    mine = catalogue.signatures.index.isin(targets)
    fraction = fit.fractions[:, mine].sum(axis=1)
    tumours["count"] = (fraction * tumours["burden"]).round(3)
    tumours["fraction"] = pd.Series(fraction.round(6)).where(tumours["burden"] > 0)
    if not np.isnan(fit.low).all():
        for name, bounds in (("low", fit.low), ("high", fit.high)):
            tumours[name] = (bounds[:, mine].sum(axis=1) * tumours["burden"]).round(3)
    tumours["cosine"] = fit.cosine.round(4)

    enough = (tumours["burden"] >= settings.min_burden).to_numpy()
    active = enough & _reaches_cut_offs(tumours, enough, settings)
    applies = {
        "not_sequenced": ~cohort.tumours["sequenced"].to_numpy(),
        "too_few_mutations": ~enough | _large_share_of_few(tumours, settings),
        "inactive": ~active,
        "other_cause": _explained_otherwise(cohort, active, whole, catalogue, settings),
    }
    reasons = np.select(list(applies.values()), list(applies), "active").tolist()
    labels = tumours.assign(
        label=[REASONS[r][0] for r in reasons], reason=reasons, score=tumours[settings.score]
    )
    shown = labels[["sample_id", "label", "count", "fraction", "burden", "cosine"]]
    return Result(
        labels,
        notes=cohort.notes,
        warnings=cohort.cautions(),
        facts=cohort.facts,
        reasons={reason: words for reason, (_, words) in REASONS.items()},
        sections=lambda report: add_charts(report, shown, cohort.counts, catalogue, fit),
    )


def _reaches_cut_offs(
    tumours: pd.DataFrame, enough: NDArray[np.bool_], settings: Settings
) -> NDArray[np.bool_]:
    # Under one mutation is no activity, however many tumours have less.
    reaches = (tumours["count"] >= max(settings.min_count or 0, 1)) & (
        tumours["fraction"] >= (settings.min_fraction or 0)
    )
    if settings.min_quantile is not None:
        scores = tumours[settings.score]
        reaches &= scores >= scores[enough].quantile(settings.min_quantile)
    return reaches.to_numpy()


def _large_share_of_few(tumours: pd.DataFrame, settings: Settings) -> NDArray[np.bool_]:
    """Twice the fraction asked for, yet short of the count: that is no ground for a negative."""
    large = tumours["fraction"] >= 2 * (settings.min_fraction or np.inf)
    return (large & (tumours["count"] < (settings.min_count or 0))).to_numpy()


def _explained_otherwise(
    cohort: Spectra, active: NDArray[np.bool_], whole: Catalogue, fitted: Catalogue, settings: Settings
) -> NDArray[np.bool_]:
    """Which of the active tumours lose their activity to the causes of hypermutation, once all are fitted."""
    targets = whole.named(settings.signatures)
    causes = [name for name in whole.among(hypermutators()) if name not in targets]
    wider = whole.only([*fitted.signatures.index, *causes])
    fit = fit_spectra(cohort.counts[active], wider, cohort.build, intervals=False)
    own, others = (fit.fractions[:, wider.signatures.index.isin(n)].sum(axis=1) for n in (targets, causes))
    explained = np.zeros_like(active)
    explained[active] = (others >= _OTHER_CAUSE_SHARE) & (own < (settings.min_fraction or _LEAST_FRACTION))
    return explained
