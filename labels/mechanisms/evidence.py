"""From each mechanism's findings to the rows of evidence.tsv and findings.tsv."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import nan
from typing import Any, NamedTuple

import pandas as pd

from labels.mechanisms.findings import ROLES, Assessment, Finding, Verdict, absent, not_assessed

EVIDENCE_COLUMNS = [
    *("patient_id", "sample_id", "gene", "mechanism", "status", "biallelic", "detail"),
    *("role", "purity", "ccf", "clonality", "allele_lost"),
]
FINDING_COLUMNS = [
    *("patient_id", "sample_id", "gene", "mechanism", "alteration", "verdict", "biallelic", "start", "end"),
    *(
        "total_cn",
        "minor_cn",
        "ccf",
        "ccf_low",
        "ccf_high",
        "clonality",
        "mutant_copies",
        "allele_lost",
        "detail",
    ),
]
_BIALLELIC_ORDER = ("yes", "unknown", "no")
_MOST_DESCRIBED = 5


class Located(NamedTuple):
    gene: str
    mechanism: str
    finding: Finding


def measured(calls: pd.DataFrame, name: str, missing: str) -> Assessment:
    """From rows of sample_id, status and detail: found if any measurement is, absent only if all are."""
    by_sample: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for sample, status, detail in zip(
        *(calls[column].tolist() for column in ("sample_id", "status", "detail")), strict=True
    ):
        by_sample[sample].append((status, detail))
    findings = [
        Finding(sample, name, [detail for _, detail in own], event=name)
        for sample, own in by_sample.items()
        if any(status == "found" for status, _ in own)
    ]

    def otherwise(sample: str) -> Verdict:
        own = by_sample.get(sample, [("not_assessed", missing)])
        detail = "; ".join(detail for _, detail in own)
        return absent(detail) if all(status == "absent" for status, _ in own) else not_assessed(detail)

    return Assessment(findings, otherwise)


def evidence_table(samples: pd.DataFrame, assessments: Mapping[tuple[str, str], Assessment]) -> pd.DataFrame:
    """A row for each tumour and each (gene, mechanism)."""
    grouped = {key: _by_sample(assessment.findings) for key, assessment in assessments.items()}
    rows = []
    for patient, sample, purity in zip(
        *(samples[name].tolist() for name in ("patient_id", "sample_id", "purity")), strict=True
    ):
        for key, assessment in assessments.items():
            status, biallelic, detail, best = _summary(grouped[key].get(sample, ()), assessment, sample)
            clonality = (
                (best.clonality.ccf, _known(best.clonality.clonality), _known(best.clonality.lost_allele))
                if best
                else (nan, "", "")
            )
            rows.append(
                (
                    patient,
                    sample,
                    *key,
                    status,
                    biallelic,
                    detail,
                    ROLES.get(key[1], "defining"),
                    purity,
                    *clonality,
                )
            )
    return pd.DataFrame(rows, columns=EVIDENCE_COLUMNS)


def _by_sample(findings: Sequence[Finding]) -> dict[str, list[Finding]]:
    grouped = defaultdict(list)
    for finding in findings:
        grouped[finding.sample_id].append(finding)
    return grouped


def _summary(
    findings: Sequence[Finding], assessment: Assessment, sample: str
) -> tuple[str, str, str, Finding | None]:
    if found := sorted(
        (one for one in findings if one.found),
        key=lambda one: (_BIALLELIC_ORDER.index(one.biallelic), one.start, one.name),
    ):
        return "found", found[0].biallelic, _described(found), found[0]
    if undecided := [one for one in findings if one.standing == "undecided"]:
        return "not_assessed", "unknown", f"undecided: {_described(undecided)}", None
    status, detail = assessment.otherwise(sample)
    if findings:
        detail += f". Set aside: {_described(findings)}"
    return status, "no" if status == "absent" else "unknown", detail, None


def _described(findings: Sequence[Finding]) -> str:
    more = len(findings) - _MOST_DESCRIBED
    return " | ".join(
        one.detail for one in findings[:_MOST_DESCRIBED]
    ) + f" | and {more} more in findings.tsv" * (more > 0)


def _known(word: str) -> str:
    return "" if word in ("unknown", "none") else word


def findings_table(samples: pd.DataFrame, located: Sequence[Located]) -> pd.DataFrame:
    """Every alteration that was weighed, with its verdict."""
    patient_of = dict(zip(samples["sample_id"].tolist(), samples["patient_id"].tolist(), strict=True))

    def rows() -> Iterator[tuple[Any, ...]]:
        for gene, mechanism, one in located:
            share = one.clonality
            yield (
                *(
                    patient_of[one.sample_id],
                    one.sample_id,
                    gene,
                    mechanism,
                    one.name,
                    one.standing,
                    one.biallelic * one.found,
                ),
                *(
                    one.start or None,
                    one.end or None,
                    one.state.total,
                    one.state.minor,
                    share.ccf,
                    share.ccf_low,
                    share.ccf_high,
                ),
                *(
                    _known(share.clonality),
                    share.mutant_copies,
                    _known(share.lost_allele),
                    "; ".join(filter(None, one.facts)),
                ),
            )

    table = pd.DataFrame(rows(), columns=FINDING_COLUMNS).astype({"start": "Int64", "end": "Int64"})
    return table.sort_values([*FINDING_COLUMNS[:4], "start", "alteration"], ignore_index=True)
