"""Predictions and evidence with only the documented columns, as another tool would write them."""

import numpy as np
import pandas as pd

MECHANISMS = (
    *("homozygous_deletion", "intragenic_deletion", "rearrangement", "splice", "noncoding"),
    *("promoter_methylation", "germline", "low_expression"),
)
PAPER_MECHANISMS = {
    "promoter_methylation": 18,
    "homozygous_deletion": 3,
    "intragenic_deletion": 1,
    "splice": 2,
    "rearrangement": 1,
}


def predictions(tp=0, fn=0, fp=0, tn=0, seed=0):
    """Samples are named by their outcome: FP-0, FP-1 and so on."""
    random = np.random.default_rng(seed)
    rows = []
    for outcome, count in {"TP": tp, "FN": fn, "FP": fp, "TN": tn}.items():
        label = "positive" if outcome in ("TP", "FN") else "negative"
        call = "positive" if outcome in ("TP", "FP") else "negative"
        for n in range(count):
            probability = round(random.uniform(0, 0.49) + 0.5 * (call == "positive"), 4)
            rows.append((f"pt-{outcome}-{n}", f"{outcome}-{n}", label, probability, call, n % 10))
    return pd.DataFrame(rows, columns=["patient_id", "sample_id", "label", "probability", "call", "fold"])


def evidence(*rows, gene="CDH1"):
    """Each row is (sample, mechanism, status) or (sample, mechanism, status, biallelic)."""
    full = [
        (f"pt-{sample}", sample, gene, mechanism, status, (*biallelic, "unknown")[0], f"{mechanism} {status}")
        for sample, mechanism, status, *biallelic in rows
    ]
    return pd.DataFrame(
        full, columns=["patient_id", "sample_id", "gene", "mechanism", "status", "biallelic", "detail"]
    )


def paper_study():
    """The development cohort of Pareja et al., in which only the false positives were assayed."""
    planted = [name for name, count in PAPER_MECHANISMS.items() for _ in range(count)] + [None] * 9
    rows = [
        (f"FP-{n}", name, "found", "unknown" if name == "promoter_methylation" else "yes")
        if name == own
        else (f"FP-{n}", name, "not_assessed" if name in ("rearrangement", "germline") else "absent", "no")
        for n, own in enumerate(planted)
        for name in MECHANISMS
    ]
    return predictions(tp=116, fn=23, fp=34, tn=884), evidence(*rows)


def cases(fp=0, tn=0, tp=0, fn=0):
    """cases.tsv with every false positive unexplained."""
    rows = predictions(tp, fn, fp, tn)
    return rows[["patient_id", "sample_id"]].assign(
        outcome=rows["sample_id"].str[:2], explained="no", mechanisms=""
    )


def write(folder, **frames):
    """Each frame as `<name>.tsv`; returns their paths in order."""
    for name, frame in frames.items():
        frame.to_csv(folder / f"{name}.tsv", sep="\t", index=False)
    return [folder / f"{name}.tsv" for name in frames]
