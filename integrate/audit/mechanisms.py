"""Which false positives are explained, and whether each mechanism really sets them apart."""

import pandas as pd

from integrate.audit.contrasts import ALPHA, fisher
from integrate.audit.evidence import listed
from labels.core import stats

ENRICHED = "enriched"
AS_COMMON = "as_common"
INCONCLUSIVE = "inconclusive"
NO_COMPARISON = "no_comparison"
_DOUBT_FIRST = ["explains", "defines", "found", "not_assessed", "absent"]
VERDICTS = {
    ENRICHED: "Enriched in false positives",
    INCONCLUSIVE: "More common, but within chance",
    AS_COMMON: "As common in true negatives: explains nothing",
    NO_COMPARISON: "No true negative was assessed",
    "not_found": "Counts in no false positive",
    "not_assessed": "No false positive was assessed",
    "defines_label": "Defines the label: not counted",
}


def explain_cases(cases: pd.DataFrame, evidence: pd.DataFrame) -> pd.DataFrame:
    """Add what explains each case, what supports it, what was ruled out and what was never assessed."""
    state = evidence["state"]
    mechanisms = listed(evidence[state == "explains"], cases)
    short_of_proof = evidence[state == "found"]
    lost = (cases["label"] == "positive") | (mechanisms != "")
    # With several genes, a mechanism is ruled out only if absent from each that anyone had it assessed in.
    ever_assessed = (state != "not_assessed").groupby(evidence["route"], sort=False).transform("any")
    open_anywhere = ever_assessed.groupby(evidence["mechanism"], sort=False).transform("any")
    relevant = evidence[ever_assessed | ~open_anywhere]
    overall = relevant.assign(state=relevant["state"].cat.reorder_categories(_DOUBT_FIRST))
    overall = overall.sort_values("state", kind="stable").drop_duplicates(["sample_id", "mechanism"])
    return cases.assign(
        explained=((cases["outcome"] == "FP") & (mechanisms != "")).map({True: "yes", False: "no"}),
        mechanisms=mechanisms,
        revised_outcome=stats.outcomes(lost, cases["call"] == "positive"),
        candidates=listed(short_of_proof[short_of_proof["role"] != "support"], cases),
        support=listed(short_of_proof[short_of_proof["role"] == "support"], cases),
        ruled_out=listed(overall[overall["state"] == "absent"], cases),
        not_assessed=listed(overall[overall["state"] == "not_assessed"], cases),
    )


def mechanism_rates(cases: pd.DataFrame, evidence: pd.DataFrame, defining: set[str]) -> pd.DataFrame:
    """A row a route: its rate in false positives and in true negatives, among the cases assessed for it."""
    outcome = evidence["sample_id"].map(cases.set_index("sample_id")["outcome"])
    counts = (evidence["state"] <= "defines") | (
        (evidence["state"] == "found") & (evidence["role"] != "inactivating")
    )
    flags = {"found": counts, "assessed": evidence["state"] != "not_assessed"}
    one_allele = (evidence["state"] == "found") & ~counts
    columns = {
        f"{o.lower()}_{name}": flag & (outcome == o) for o in ("FP", "TN") for name, flag in flags.items()
    }
    keys = [evidence[name] for name in ("gene", "mechanism", "role", "route")]
    short = {f"{o.lower()}_one_allele": one_allele & (outcome == o) for o in ("FP", "TN")}
    rates = pd.DataFrame(columns | short).groupby(keys, sort=False).sum().reset_index()
    rates[["odds_ratio", "p_value"]] = [fisher(*row) for row in rates[list(columns)].to_numpy().tolist()]
    rates["verdict"] = _verdicts(rates, defining)
    return rates


def _verdicts(rates: pd.DataFrame, defining: set[str]) -> pd.Series:
    commoner = rates["fp_found"] * rates["tn_assessed"] > rates["tn_found"] * rates["fp_assessed"]
    return pd.Series(INCONCLUSIVE, rates.index).case_when([
        (rates["mechanism"].isin(defining), "defines_label"),
        (rates["fp_assessed"] == 0, "not_assessed"),
        (rates["fp_found"] == 0, "not_found"),
        (rates["tn_assessed"] == 0, NO_COMPARISON),
        (~commoner, AS_COMMON),
        (rates["p_value"] < ALPHA, ENRICHED),
    ])  # fmt: skip
