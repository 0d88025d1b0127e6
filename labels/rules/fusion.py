"""Positive when a structural variant joins the 5' part of one gene to the 3' part of another."""

from typing import Any

from pydantic import Field, model_validator

from labels.core.files import as_list
from labels.inputs import Inputs
from labels.mechanisms.evidence import findings_table
from labels.mechanisms.fusions import screen_fusions
from labels.rules.base import INDETERMINATE, NEGATIVE, POSITIVE, GeneSettings, Result
from labels.rules.gene_loss import saved_evidence

_CALLS = {
    "found": (POSITIVE, "fusion", 1.0, "A junction joins the partners in the right direction."),
    "absent": (NEGATIVE, "no_fusion", 0.0, "Structural variants were called, and none makes the fusion."),
    "not_assessed": (
        INDETERMINATE,
        "not_assessed",
        float("nan"),
        "No structural variant calls, or only the reciprocal junction.",
    ),
}


class Settings(GeneSettings):
    """Leave one side out to accept any partner there."""

    five_prime: list[str] = Field(default_factory=list)
    three_prime: list[str] = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _genes_are_the_partners(cls, values: dict[str, Any]) -> dict[str, Any]:
        sides = [*as_list(values.get("five_prime")), *as_list(values.get("three_prime"))]
        if not sides:
            raise ValueError("a fusion needs five_prime = [...], three_prime = [...] or both")
        return {**values, "genes": sides}

    @property
    def partners(self) -> str:
        return "::".join("/".join(side) or "any" for side in (self.five_prime, self.three_prime))


def call(settings: Settings, inputs: Inputs) -> Result:
    if as_list(inputs.evidence) and not as_list(inputs.sv):
        evidence, screening = saved_evidence(inputs, settings, [settings.partners], ["fusion"]), None
    else:
        screening = screen_fusions(settings, inputs)
        evidence = screening.evidence
    order = evidence["status"].map(list(_CALLS).index).sort_values(kind="stable").index
    evidence = evidence.loc[order].drop_duplicates("sample_id")
    calls = {
        name: [_CALLS[status][n] for status in evidence["status"]]
        for n, name in enumerate(("label", "reason", "score"))
    }
    return Result(
        evidence[["patient_id", "sample_id"]].assign(**calls, detail=evidence["detail"], defined_by="fusion"),
        findings_table(screening.samples, screening.findings) if screening else None,
        joins=screening.joins if screening else {},
        facts=screening.facts if screening else {},
        reasons={reason: words for _, reason, _, words in _CALLS.values()},
    )
