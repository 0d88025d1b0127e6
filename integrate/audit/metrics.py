"""The model's metrics as labelled and as revised by the evidence, with what biases the revision."""

from typing import Any

import pandas as pd

from integrate.audit.contrasts import FP_TN_COLUMNS, fisher, mann_whitney, rates_of
from labels.core import stats
from labels.core.outputs import FORMAT_VERSION

OUTCOMES = ("TP", "FP", "TN", "FN")
# Assays are lopsided when true negatives had them less than this share as often as false positives.
_EVEN_ENOUGH = 0.8


def counts_of(outcomes: pd.Series) -> dict[str, int]:
    return {outcome: int((outcomes == outcome).sum()) for outcome in OUTCOMES}


def metrics_for(cases: pd.DataFrame, truth: pd.Series) -> dict[str, stats.Estimate]:
    found = stats.classification_metrics(truth, cases["probability"].fillna(0), cases["call"] == "positive")
    if cases["probability"].isna().any():
        found.update(auc=stats.estimate(), average_precision=stats.estimate())
    return found


def audit_metrics(cases: pd.DataFrame, evidence: pd.DataFrame, rates: pd.DataFrame) -> dict[str, Any]:
    """The contents of metrics.json.

    `revised` makes every tumour with a mechanism positive, so a true negative can become a false negative.
    `revised_false_positives_only` is the paper's reckoning, which can only flatter the model.
    """
    labelled, explained = cases["label"] == "positive", cases["explained"] == "yes"
    counts = counts_of(cases["outcome"])
    usable = rates[(rates["role"] == "inactivating") & (rates["verdict"] != "defines_label")]
    lopsided = usable["tn_assessed"] * counts["FP"] < _EVEN_ENOUGH * usable["fp_assessed"] * counts["TN"]
    return {
        "format_version": FORMAT_VERSION,
        "as_labelled": metrics_for(cases, labelled),
        "revised": metrics_for(cases, cases["revised_outcome"].isin(["TP", "FN"])),
        "revised_false_positives_only": metrics_for(cases, labelled | explained),
        "counts": {"as_labelled": counts, "revised": counts_of(cases["revised_outcome"])},
        "explained": int(explained.sum()),
        "bias": _bias(usable[lopsided & (usable["fp_found"] > 0)], counts["TN"]),
        "any_mechanism": _any_mechanism(cases, evidence[evidence["route"].isin(usable["route"][~lopsided])]),
        "probabilities": _probabilities(
            cases["probability"][explained], cases["probability"][cases["outcome"] == "TP"]
        ),
    }


def _any_mechanism(cases: pd.DataFrame, evidence: pd.DataFrame) -> dict[str, float]:
    """Mechanisms pooled, as each may be too rare to test. `evidence` has those assayed on both sides."""
    assessed = evidence[evidence["state"] != "not_assessed"]
    found = (assessed["state"] == "explains").groupby(assessed["sample_id"]).any()
    counts = rates_of(found, cases[cases["label"] == "negative"].set_index("sample_id")["outcome"] == "FP")
    return dict(zip([*FP_TN_COLUMNS, "odds_ratio", "p_value"], [*counts, *fisher(*counts)], strict=True))


def _bias(lopsided: pd.DataFrame, true_negatives: int) -> str | None:
    if lopsided.empty:
        return None
    most = lopsided["tn_assessed"].max()
    who, few = ("mostly", f"at most {most:,}") if most else ("only", "none")
    return (
        f"The revised metrics are biased upwards: {who} false positives were assayed for "
        f"{', '.join(lopsided['route'])}, and {few} of the {true_negatives:,} true negatives. A true "
        "negative with the same mechanism is a miss that goes unseen, so sensitivity and accuracy are "
        "optimistic; precision is not. Assay a random sample of true negatives to measure the bias."
    )


def _probabilities(explained: pd.Series, true_positives: pd.Series) -> dict[str, float]:
    return {
        "explained_median": explained.median(),
        "true_positive_median": true_positives.median(),
        "p_value": mann_whitney(explained, true_positives),
    }
