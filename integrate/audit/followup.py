"""What to do next: an assay for each unexplained false positive, a check of each false negative's label."""

import pandas as pd

from integrate.audit.evidence import METHYLATION, STRUCTURAL, listed, mechanism_name

LOW_PURITY = 0.3
# The reasons of labels that rest on a signature or a scar score. A weak hit casts no doubt on those.
_NOT_FROM_A_HIT = ("active", "high_score")
ASSAYS = {
    "methylation": "Promoter methylation",
    "whole_genome": "Whole-genome sequencing",
    "pathology_review": "Pathology review",
}
CHECKS = {"holds": "Label holds", "doubtful": "Label doubtful", "not_checked": "Not checked"}


def next_assays(cases: pd.DataFrame, evidence: pd.DataFrame) -> pd.DataFrame:
    """The unexplained false positives, in the order in which to test them.

    Methylation comes first, being cheap and the commonest answer. Within an assay, cases with more signs that
    the gene is lost come first, then those with the highest probability.
    """
    rows = cases[(cases["outcome"] == "FP") & (cases["explained"] == "no")]
    signs = evidence[evidence["state"] == "found"]
    plans = [_plan(cell.split(",")) for cell in rows["not_assessed"].tolist()]
    rows = rows[["patient_id", "sample_id", "probability"]].assign(
        assay=pd.Categorical([assay for assay, _ in plans], list(ASSAYS)),
        why=[why for _, why in plans],
        signs=listed(signs, rows, "route", ", "),
        weight=rows["sample_id"].map(signs["sample_id"].value_counts()).fillna(0),
    )
    rows = rows.sort_values(
        ["assay", "weight", "probability", "sample_id"], ascending=[True, False, False, True]
    )
    rows.insert(0, "rank", range(1, len(rows) + 1))
    return rows.drop(columns="weight").astype({"assay": "str"}).reset_index(drop=True)


def _plan(not_assessed: list[str]) -> tuple[str, str]:
    if METHYLATION in not_assessed:
        return "methylation", "It was never assessed."
    if unseen := [
        mechanism_name(name) for name in (*STRUCTURAL, "germline", "fusion") if name in not_assessed
    ]:
        return "whole_genome", f"Never assessed: {', '.join(unseen)}."
    return "pathology_review", "Every mechanism was assessed. If not genome-wide, sequence the whole genome."


def recheck_labels(cases: pd.DataFrame, evidence: pd.DataFrame) -> pd.DataFrame:
    """Each false negative's best hit, with the purity, clonality and lost allele that its label rests on."""
    rows = cases.loc[cases["outcome"] == "FN", ["patient_id", "sample_id", "probability", "reason"]]
    own = evidence[evidence["sample_id"].isin(rows["sample_id"])]
    hits = own[(own["status"] == "found") & (own["role"] == "inactivating")]
    independent = hits["sample_id"].isin(rows["sample_id"][rows["reason"].isin(_NOT_FROM_A_HIT)])
    hits = hits[~independent | (hits["state"] == "explains")]
    hits = hits.assign(other=hits["mechanism"] != "somatic_lof").sort_values(
        ["state", "other"], kind="stable"
    )
    columns = ["sample_id", "route", "biallelic", "ccf", "clonality", "allele_lost", "detail"]
    rows = rows.merge(hits.drop_duplicates("sample_id")[columns], how="left").rename(columns={"route": "hit"})
    rows["purity"] = rows["sample_id"].map(own.groupby("sample_id")["purity"].min()).astype(float)
    rows = rows.fillna(dict.fromkeys(["hit", "biallelic", "clonality", "allele_lost", "detail"], ""))
    checks = [_check(row) for row in rows.to_dict("records")]
    rows = rows.assign(check=[check for check, _ in checks], why=[why for _, why in checks])
    return rows.sort_values(["probability", "sample_id"], ignore_index=True)


def _check(hit: dict) -> tuple[str, str]:
    doubts = {
        f"purity is only {hit['purity']:.2f}": hit["purity"] < LOW_PURITY,
        "the variant is subclonal": hit["clonality"] == "subclonal",
        "LOH removed the mutant allele": hit["allele_lost"] == "mutant",
        "the evidence shows one allele hit": hit["biallelic"] == "no" and "methylation" not in hit["hit"],
    }
    if raised := [doubt for doubt, applies in doubts.items() if applies]:
        text = "; ".join(raised)
        return "doubtful", f"{text[0].upper()}{text[1:]}."
    if "methylation" in hit["hit"]:
        return "holds", "The promoter is methylated."
    if hit["biallelic"] != "yes":
        return "not_checked", "The evidence holds no bi-allelic hit to check."
    unknown = [
        name
        for name, missing in [("purity", pd.isna(hit["purity"])), ("clonality", hit["clonality"] != "clonal")]
        if missing
    ]
    return "holds", "Both alleles are hit" + (
        f"; {' and '.join(unknown)} unknown." if unknown else ", clonally."
    )
