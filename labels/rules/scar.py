"""Positive when LOH, large-scale transitions and telomeric allelic imbalances reach a total."""

import numpy as np
import pandas as pd
from pydantic import Field

from labels.copy_number import MIN_PURITY, copy_number_doubt
from labels.inputs import Inputs
from labels.mechanisms.settings import Fraction
from labels.rules.base import INDETERMINATE, NEGATIVE, POSITIVE, Result, RuleSettings
from labels.signatures.scars import MIN_ASSESSED, add_score_chart, load_scars

REASONS = {
    "high_score": (POSITIVE, "The HRD score reaches the cut-off."),
    "no_segments": (INDETERMINATE, "No copy-number profile for this tumour."),
    "incomplete_profile": (INDETERMINATE, "Both alleles are known for too little of the genome."),
    "low_purity": (INDETERMINATE, "Too few tumour cells, or a flat profile: scars could be hidden."),
    "low_score": (NEGATIVE, "The HRD score is under the cut-off."),
}


class Settings(RuleSettings):
    min_score: int = Field(default=42, gt=0)
    min_purity: Fraction = MIN_PURITY
    min_assessed: Fraction = MIN_ASSESSED


def call(settings: Settings, inputs: Inputs) -> Result:
    scars = load_scars(inputs)
    table = scars.table
    qualities = zip(table["purity"], table["purity_failed"], table["flat"], strict=True)
    applies = {
        "high_score": table["hrd_score"].fillna(0) >= settings.min_score,
        "no_segments": ~table["has_segments"],
        "incomplete_profile": table["hrd_score"].isna() | (table["assessed"] < settings.min_assessed),
        "low_purity": pd.Series([bool(copy_number_doubt(*row, settings.min_purity)) for row in qualities]),
    }
    reasons = np.select(
        [rows.to_numpy(bool) for rows in applies.values()], list(applies), "low_score"
    ).tolist()
    labels = table[["patient_id", "sample_id", "loh", "lst", "tai", "assessed", "purity"]].assign(
        label=[REASONS[reason][0] for reason in reasons],
        reason=reasons,
        score=table["hrd_score"].astype(float),
    )
    return Result(
        labels,
        warnings=scars.warnings,
        joins=scars.joins,
        facts=scars.facts,
        reasons={reason: words for reason, (_, words) in REASONS.items()},
        sections=lambda report: add_score_chart(report, table["hrd_score"]),
    )
