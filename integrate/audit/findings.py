"""The audit in words: its answer, its main findings and its methods."""

from importlib.metadata import version

from integrate.audit.contrasts import ALPHA
from integrate.audit.followup import ASSAYS, LOW_PURITY
from integrate.audit.mechanisms import AS_COMMON
from integrate.audit.result import Audit
from integrate.audit.wording import counted, finding, share, small

_MOST_FINDINGS = 5


def answer(audit: Audit) -> str:
    metrics = audit.metrics
    total, explained = len(audit.having("FP")), metrics["explained"]
    if not total:
        return f"The model made no false positive call in {counted(len(audit.cases), 'tumour')}."
    target = audit.genes[0] if len(audit.genes) == 1 else "a screened gene"
    if not explained:
        text = f"Of {counted(total, 'false positive')}, none is explained by the evidence at hand."
    else:
        before, after = (metrics[key]["precision"]["value"] for key in ("as_labelled", "revised"))
        text = (
            f"{explained:,} of {counted(total, 'false positive')} ({explained / total:.0%}) lost {target} by a "
            f"route that the label misses, which raises precision from {before:.2f} to {after:.2f}."
        )
    rates = audit.mechanisms
    if idle := rates["route"][(rates["verdict"] == AS_COMMON) & (rates["role"] == "inactivating")].tolist():
        text += f" But {' and '.join(idle)}, being as common in true negatives, explains nothing."
    if candidates := audit.candidates["sample_id"].nunique():
        text += f" Of the unexplained, {candidates:,} {'has' if candidates == 1 else 'have'} a candidate hit."
    return text


def main_findings(audit: Audit) -> list[tuple[str, str]]:
    """A headline and its figures, for each thing that the reader should take away."""
    lines = [*_revision_lines(audit), *_mechanism_lines(audit)]
    lines += [
        (f"False positives are enriched for {finding(row['column'], row['value'])}.", _rates(row, "q"))
        for row in _varied(audit)
    ]
    if not (assays := audit.next_assays["assay"].value_counts()).empty:
        plan = [f"{name.lower()} for {assays[key]:,}" for key, name in ASSAYS.items() if key in assays]
        lines.append(("To order next:", f"{'; '.join(plan)}."))
    if not (checks := audit.false_negatives["check"]).empty:
        words = {"holds": "holds in", "doubtful": "is doubtful in", "not_checked": "could not be checked in"}
        parts = [f"{words[key]} {n:,}" for key, n in checks.value_counts().items()]  # type: ignore[index]
        lines.append((f"{counted(len(checks), 'false negative')}:", f"the label {', and '.join(parts)}."))
    return lines


def _revision_lines(audit: Audit) -> list[tuple[str, str]]:
    metrics, lines = audit.metrics, []
    if metrics["counts"]["revised"] != metrics["counts"]["as_labelled"]:
        changes = [
            f"{name} {metrics['as_labelled'][name]['value']:.2f} to {metrics['revised'][name]['value']:.2f}"
            for name in ("sensitivity", "specificity", "accuracy")
        ]
        lines.append(("With the labels revised:", f"{', '.join(changes)}.".replace("nan", "undefined")))
    return lines


def _mechanism_lines(audit: Audit) -> list[tuple[str, str]]:
    lines = []
    rates = audit.mechanisms.sort_values("fp_found", ascending=False, kind="stable")
    for row in rates.to_dict("records"):
        if row["verdict"] == "enriched":
            kind = {"candidate": ", a candidate", "support": ", which is support only"}.get(row["role"], "")
            lines.append((f"False positives are enriched for {row['route']}{kind}.", _rates(row, "p")))
        elif row["verdict"] == AS_COMMON and row["role"] == "inactivating":
            lines.append(
                (f"As common in true negatives, so it explains nothing: {row['route']}.", _rates(row, "p"))
            )
    return lines[:_MOST_FINDINGS]


def _varied(audit: Audit) -> list[dict]:
    """The strongest annotations, taken from each table in turn so that one table cannot crowd out the rest."""
    rows = audit.enriched
    turn = rows.groupby("table", sort=False).cumcount()
    return (
        rows.assign(turn=turn)
        .sort_values(["turn", "p_value"])
        .head(_MOST_FINDINGS)
        .sort_index()
        .to_dict("records")
    )


def _rates(row: dict, statistic: str) -> str:
    return (
        f"{share(row['fp_found'], row['fp_assessed'])}, against {share(row['tn_found'], row['tn_assessed'])} "
        f"true negatives; {statistic} = {small(row[f'{statistic}_value'])}."
    )


def methods(audit: Audit, external: bool, include: list[str]) -> str:
    biomarker = ", ".join(name for name in audit.cases["biomarker"].unique() if name)
    assessed = audit.mechanisms[audit.mechanisms[["fp_assessed", "tn_assessed"]].any(axis=1)]
    defining = audit.cases["defined_by"].iloc[0].replace(",", ", ").replace("_", " ")
    positive = audit.cases["probability"][audit.cases["call"] == "positive"]
    sentences = [
        f"{'Predictions on a cohort given as external' if external else 'Out-of-fold predictions'} for "
        f"{counted(len(audit.cases), 'tumour')} of {counted(audit.cases['patient_id'].nunique(), 'patient')}"
        f"{' with ' + ', '.join(include) if include else ''} were compared with {biomarker or 'the given'} "
        f"labels using genoslide {version('genoslide')}.",
        len(audit.set_aside) and f"Another {len(audit.set_aside):,}, in-sample or without a definite label or call, were left out.",
        len(positive) and f"The lowest probability called positive was {positive.min():.3f}.",
        len(assessed) and f"Evidence{' on ' + ', '.join(audit.genes) if audit.genes else ''} covered "
        f"{', '.join(dict.fromkeys(assessed['route']))}.",
        "A false positive counted as explained if it had a bi-allelic inactivating event or promoter "
        "methylation; low expression, LOH alone and missense or in-frame changes with LOH did not suffice.",
        defining and f"Mechanisms that defined the label ({defining}) were not counted.",
        "Each mechanism's rate in false positives was compared with that in true negatives, among the tumours "
        f"assessed for it, by Fisher's exact test, and probabilities by the Mann-Whitney U test (two-sided, "
        f"significant below {ALPHA}).",
        len(audit.enrichment) and f"Annotations were compared by Fisher's exact test, each category against "
        f"the rest and each measurement by its lowest and highest fifth, with the Benjamini-Hochberg "
        f"adjustment over {counted(len(audit.enrichment), 'test')}.",
        f"A false negative's label was called doubtful if purity was below {LOW_PURITY}, the variant was "
        "subclonal or on one allele, or LOH had removed the mutant allele.",
        "Revised metrics count every tumour with such a mechanism as positive, true negatives included. "
        "Intervals are 95%: Wilson's for proportions, DeLong's for AUC, and a bootstrap for average precision.",
    ]  # fmt: skip
    return " ".join(text for text in sentences if isinstance(text, str) and text)
