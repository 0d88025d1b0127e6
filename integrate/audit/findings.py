"""The audit in words: its answer, its main findings and its methods."""

from collections.abc import Iterator
from importlib.metadata import version

import pandas as pd

from integrate.audit.contrasts import ALPHA
from integrate.audit.evidence import mechanism_name
from integrate.audit.followup import ASSAYS, LOW_PURITY
from integrate.audit.mechanisms import AS_COMMON, ENRICHED
from integrate.audit.result import Audit
from integrate.audit.wording import counted, finding, joined, sentence, small

_MOST_MARKS, _MOST_IN_ANSWER = 4, 2
_ROLES = {"inactivating": "explanation", "candidate": "candidate", "support": "support only"}


def answer(audit: Audit) -> str:
    if audit.having("FP").empty:
        return f"The model made no false positive call in {counted(len(audit.cases), 'tumour')}."
    return " ".join(_answer(audit))


def _answer(audit: Audit) -> Iterator[str]:
    metrics, rates = audit.metrics, audit.mechanisms
    total, explained = len(audit.having("FP")), metrics["explained"]
    if explained:
        target = audit.genes[0] if len(audit.genes) == 1 else "a screened gene"
        before, after = (f"{metrics[key]['precision']['value']:.2f}" for key in ("as_labelled", "revised"))
        yield f"{explained:,} of {counted(total, 'false positive')} ({explained / total:.0%}) lost {target}"
        gain = f", which raises precision from {before} to {after}" if before != after else ""
        yield f"by a route that the label misses{gain}."
    else:
        yield f"The evidence at hand explains none of {counted(total, 'false positive')}."
    if spent := rates["route"][(rates["verdict"] == "defines_label") & (rates["fp_found"] > 0)].tolist():
        yield f"A mechanism that defines the label is not counted: {joined(spent)}."
    if idle := rates["route"][(rates["verdict"] == AS_COMMON) & (rates["role"] == "inactivating")].tolist():
        yield f"But a mechanism as common in true negatives explains nothing: {joined(idle)}."
    if candidates := audit.candidates["sample_id"].nunique():
        yield f"There is a candidate hit in {candidates:,}{' more' if explained else ''}."
    if len(best := _varied(audit.enriched, _MOST_IN_ANSWER)):
        yield f"False positives are enriched for {joined(list(map(finding, best['column'], best['value'])))}."


def _varied(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    """The strongest annotations, from each table in turn, so that one table cannot crowd out the rest."""
    # A code such as 8520/3 tells the reader less than the name that usually stands beside it.
    rows = rows.sort_values(
        "value", key=lambda text: ~text.astype("str").str.contains("[A-Za-z]"), kind="stable"
    )
    turn = rows.groupby("table", sort=False).cumcount()
    return rows.assign(turn=turn).sort_values(["turn", "p_value"]).head(most).sort_index()


def marks(audit: Audit) -> list[dict]:
    """What best tells false positives from true negatives: `name`, `kind`, `test` and the counts."""
    rates = audit.mechanisms[audit.mechanisms["verdict"] == ENRICHED].nsmallest(_MOST_MARKS, "p_value")
    found = [
        {
            **row,
            "name": sentence(row["route"]),
            "kind": _ROLES[row["role"]],
            "test": f"p = {small(row['p_value'])}",
        }
        for row in rates.to_dict("records")
    ]
    found += [
        {
            **row,
            "name": sentence(finding(row["column"], row["value"])),
            "kind": row["table"],
            "test": f"q = {small(row['q_value'])}",
        }
        for row in _varied(audit.enriched, _MOST_MARKS).to_dict("records")
    ]
    pooled = audit.metrics["any_mechanism"]
    if (
        pooled["p_value"] < ALPHA
        and pooled["odds_ratio"] > 1
        and all(pooled["fp_found"] != row["fp_found"] for row in found if row["kind"] == "explanation")
    ):
        kind = "those assayed in both groups"
        found.append(
            {
                **pooled,
                "name": "Any explaining mechanism",
                "kind": kind,
                "test": f"p = {small(pooled['p_value'])}",
            }
        )
    return sorted(found, key=lambda row: row["p_value"])


def consequences(audit: Audit) -> Iterator[tuple[str, str]]:
    """What follows from the audit, each as a headline and its figures."""
    metrics = audit.metrics
    if metrics["counts"]["revised"] != metrics["counts"]["as_labelled"]:
        pairs = {
            name: (metrics["as_labelled"][name]["value"], metrics["revised"][name]["value"])
            for name in ("sensitivity", "specificity", "accuracy", "precision")
        }
        changes = [
            f"{name} from {old:.2f} to {new:.2f}"
            for name, (old, new) in pairs.items()
            if pd.notna(old + new) and f"{old:.2f}" != f"{new:.2f}"
        ]
        yield "With the labels revised:", f"{', '.join(changes) or 'the metrics barely change'}."
    if len(assays := audit.next_assays["assay"].value_counts()):
        plan = [f"{name.lower()} for {assays[key]:,}" for key, name in ASSAYS.items() if key in assays]
        yield "To order next:", f"{joined(plan)}."
    if len(checks := audit.false_negatives["check"].value_counts()):
        words = {"holds": "holds", "doubtful": "is doubtful", "not_checked": "could not be checked"}
        parts = [f"{said} in {checks[key]:,}" for key, said in words.items() if key in checks]
        yield "False negatives:", f"the label {joined(parts)}."


def methods(audit: Audit, external: bool, include: list[str]) -> str:
    return " ".join([*_cohort_methods(audit, external, include), *_test_methods(audit)])


def _cohort_methods(audit: Audit, external: bool, include: list[str]) -> Iterator[str]:
    cases = audit.cases
    biomarker = joined([name for name in cases["biomarker"].unique() if name]) or "the given"
    yield "Predictions on a cohort given as external" if external else "Out-of-fold predictions"
    yield f"for {counted(len(cases), 'tumour')} of {counted(cases['patient_id'].nunique(), 'patient')}"
    if include:
        yield f"with {joined(include)}"
    yield f"were compared with {biomarker} labels using genoslide {version('genoslide')}."
    if len(audit.set_aside):
        yield (
            f"Another {len(audit.set_aside):,}, in-sample or without a definite label or call, were left out."
        )
    if len(positive := cases["probability"][cases["call"] == "positive"]):
        yield f"The lowest probability called positive was {positive.min():.3f}."
    if len(assessed := audit.mechanisms[audit.mechanisms[["fp_assessed", "tn_assessed"]].any(axis=1)]):
        kinds = joined([mechanism_name(name) for name in assessed["mechanism"].unique()])
        yield f"Evidence{' on ' + joined(audit.genes) if audit.genes else ''} covered {kinds}."


def _test_methods(audit: Audit) -> Iterator[str]:
    yield (
        "A false positive counted as explained if it had a bi-allelic inactivating event or promoter "
        "methylation; low expression, LOH alone and missense or in-frame changes with LOH did not suffice."
    )
    if defining := [mechanism_name(name) for name in audit.cases["defined_by"].iloc[0].split(",") if name]:
        yield f"Mechanisms that defined the label ({joined(defining)}) were not counted."
    yield (
        "Each mechanism's rate in false positives was compared with that in true negatives, among the "
        "tumours assessed for it, by Fisher's exact test, and probabilities by the Mann-Whitney U test "
        f"(two-sided, significant below {ALPHA})."
    )
    if len(audit.enrichment):
        yield (
            "Annotations were compared by Fisher's exact test, each category against the rest and each "
            "measurement by its lowest and highest fifth, with the Benjamini-Hochberg adjustment over "
            f"{counted(len(audit.enrichment), 'test')}."
        )
    yield (
        f"A false negative's label was called doubtful if purity was below {LOW_PURITY}, the variant was "
        "subclonal or on one allele, or LOH had removed the mutant allele. Revised metrics count every "
        "tumour with an explaining mechanism as positive, true negatives included. Intervals are 95%: "
        "Wilson's for proportions, DeLong's for AUC, and a bootstrap for average precision."
    )
