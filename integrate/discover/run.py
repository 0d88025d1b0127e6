"""`integrate discover`: what else is enriched in the false positives that nothing explains."""

from collections.abc import Iterable
from contextlib import nullcontext
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from integrate.audit.annotations import read_annotations
from integrate.audit.contrasts import MIN_CARRIERS
from integrate.audit.saved import has_mechanism, read_cases
from integrate.discover.association import associate, design, q_values
from integrate.discover.families import Family, lesion_families, table_families
from labels import find_lesions
from labels.core.errors import UsageError
from labels.core.files import PathLike, Sources, as_list
from labels.core.outputs import OutputFolder
from labels.core.progress import note
from labels.core.samples import read_samples

COLUMNS = [
    *(
        "rank",
        "feature",
        "kind",
        "source",
        "direction",
        "effect",
        "low",
        "high",
        "p_value",
        "q_value",
        "significant",
    ),
    *("fp_found", "fp_assessed", "tn_found", "tn_assessed", "fp_mean", "tn_mean"),
]


_MOST_LEADS = 200


def discover_features(
    cases: Sources,
    *,
    mutations: Sources = None,
    segments: Sources = None,
    sv: Sources = None,
    annotations: Sources = None,
    gtf: PathLike | None = None,
    samples: Sources = None,
    genome: Any = None,
    fdr: float = 0.05,
    min_carriers: int = MIN_CARRIERS,
    figure_format: str = "svg",
    simulated: bool = False,
    out: PathLike | None = None,
) -> pd.DataFrame:
    """Rank genes and features by their difference between unexplained false positives and true negatives.

    `cases` is an audit's cases.tsv or its folder. Every test is adjusted for mutation burden, if `mutations`
    are given. Returns findings.tsv, the strongest first.
    """
    data: dict[str, Any] = {"mutations": mutations, "segments": segments, "sv": sv}
    if not any(map(as_list, [*data.values(), annotations])):
        raise UsageError("There is nothing to search.\nGive --mutations, --segments, --sv or --annotations.")
    settings = {"genome": genome, "fdr": fdr, "min_carriers": min_carriers}
    settings |= {"figure_format": figure_format, "simulated": simulated}
    inputs = {"cases": cases, **data, "annotations": annotations, "gtf": gtf, "samples": samples}
    with (
        OutputFolder(out, "integrate discover", settings=settings, inputs=inputs)
        if out
        else nullcontext() as folder
    ):
        sheet = read_samples(samples)
        audited = read_cases(cases, sheet)
        is_fp, notes = _groups(audited)
        lesions = find_lesions(audited, sheet, **data, gtf=gtf, genome=genome)
        notes += lesions.notes
        families = [lesion_families(lesions, is_fp.index, min_carriers)]
        for table in read_annotations(annotations, audited, sheet, notes):
            families.append(table_families(table, lesions, is_fp.index, min_carriers))
        findings = rank_features(chain(*families), is_fp, fdr)
        if folder:
            from integrate.discover.report import write_report

            folder.table("findings.tsv", findings)
            folder.summary = {
                "tests": len(findings),
                "significant": int((findings["significant"] == "yes").sum()),
            }
            write_report(findings, is_fp, lesions, notes, folder)
    for line in notes:
        note(line)
    return findings


def _groups(cases: pd.DataFrame) -> tuple[pd.Series, list[str]]:
    """For each tumour compared, whether it is an unexplained false positive rather than a true negative."""
    compared = cases[(cases["label"] == "negative") & ~has_mechanism(cases)]
    # A patient's tumours share mutations, which would pass for recurrence.
    independent = compared.drop_duplicates("patient_id")
    is_fp = independent.set_index("sample_id")["outcome"] == "FP"
    repeats = len(compared) - len(independent)
    return is_fp, [
        f"Left out, so that each patient counts once: {repeats:,} further tumours."
    ] if repeats else []


def rank_features(families: Iterable[Family], is_fp: pd.Series, fdr: float) -> pd.DataFrame:
    tested = [rows for family in families if len(rows := _test(family, is_fp))]
    if not tested:
        return pd.DataFrame(columns=COLUMNS)
    # Each family gets an equal share of the rate, so that 20,000 transcripts cannot drown 50 deletions.
    rows = pd.concat(
        [
            part.assign(
                q_value=q_values(part["p_value"].to_numpy(), part["least_p"].to_numpy()) * len(tested)
            )
            for part in tested
        ]
    )
    rows["q_value"] = rows["q_value"].clip(upper=1)
    rows["significant"] = np.where(rows["q_value"] <= fdr, "yes", "no")
    rows = rows.sort_values(["q_value", "p_value", "feature", "kind"], ignore_index=True)
    return rows.assign(rank=rows.index + 1)[COLUMNS]


def _test(family: Family, is_fp: pd.Series) -> pd.DataFrame:
    outcome = is_fp[family.burdens.index].to_numpy(bool)
    if not len(family.features) or outcome.all() or not outcome.any():
        return pd.DataFrame()
    rows = associate(family.values, outcome, design(family.burdens), family.binary)
    if family.counted:
        _retest_leads(family, outcome, rows)
    more, less = ("enriched", "depleted") if family.binary else ("higher", "lower")
    rows = rows.assign(feature=family.features, kind=family.kind, source=family.source)
    carriers, rate = rows["fp_total"] + rows["tn_total"], min(outcome.mean(), 1 - outcome.mean())
    # No gene can do better than to have all its carriers on the rarer side.
    rows["least_p"] = rate**carriers if family.counted else 0.0
    rows["direction"] = np.where(rows["score"] > 0, more, less)
    rows = rows[(rows["fp_assessed"] > 0) & (rows["tn_assessed"] > 0)]
    for side in ("fp", "tn"):
        rows[f"{side}_mean"] = rows[f"{side}_total"] / rows[f"{side}_assessed"]
        rows[f"{side}_found"] = rows[f"{side}_total"].where(np.full(len(rows), family.binary)).astype("Int64")
    return rows.astype({"fp_assessed": int, "tn_assessed": int})


def _retest_leads(family: Family, outcome: np.ndarray, rows: pd.DataFrame) -> None:
    """Test the likeliest genes again, each against a burden that leaves it out.

    Where lesions are few, as on a panel, a gene is much of the burden and would hide behind it.
    """
    carriers = rows[["fp_total", "tn_total"]].to_numpy(int)
    crude = bdtrc(carriers[:, 0] - 1, carriers.sum(axis=1), outcome.mean())
    likeliest = np.argsort(crude, kind="stable")[:_MOST_LEADS]
    for lead in likeliest[crude[likeliest] < 2 / len(rows)]:
        covariates = design(family.burdens_without(family.features[lead]))
        rows.iloc[lead] = associate(family.values[[lead]], outcome, covariates, binary=True).iloc[0]
