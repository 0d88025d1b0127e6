"""What metrics.json says about a set of predictions, for training and evaluation alike."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from histo.training.calibration import calibration_error
from histo.training.splits import FOLDS, deal
from labels.core import stats

SENSITIVITIES = (0.9, 0.95)
#: A site's prevalence is pulled towards the cohort's by this many patients.
PRIOR_PATIENTS = 2
UNKNOWN = "(not given)"


def classification(cases: pd.DataFrame) -> dict[str, Any]:
    """Give the six estimates and calibration, from columns `truth`, `probability` and `called`."""
    truth, probabilities = cases["truth"].to_numpy(float), cases["probability"].to_numpy()
    return {
        **stats.classification_metrics(truth, probabilities, cases["called"]),
        "calibration_error": calibration_error(truth, probabilities),
        "brier_score": float(np.mean((probabilities - truth) ** 2)),
        "cases": len(cases),
        "positives": int(truth.sum()),
    }


def comparison(truth: pd.Series, first: pd.Series, second: pd.Series) -> dict[str, float]:
    """Give the first AUC minus the second, with DeLong's interval and p-value."""
    difference, p_value = stats.auc_difference(truth, first, second)
    return {**difference, "p_value": p_value}  # type: ignore[dict-item]


def by_group(cases: pd.DataFrame, groups: pd.Series) -> list[dict[str, Any]]:
    """Give AUC, sensitivity and specificity within each group, largest first."""
    rows: list[dict[str, Any]] = []
    for name, members in cases.groupby(groups.replace("", UNKNOWN)):
        truth, called = members["truth"].to_numpy(bool), members["called"].to_numpy(bool)
        rows.append(
            {
                "name": name,
                "cases": len(truth),
                "positives": int(truth.sum()),
                "auc": stats.auc(truth, members["probability"]),
                "sensitivity": stats.wilson(int(called[truth].sum()), int(truth.sum())),
                "specificity": stats.wilson(int((~called[~truth]).sum()), int((~truth).sum())),
            }
        )
    return sorted(rows, key=lambda row: -row["cases"])


def site_effects(cases: pd.DataFrame) -> dict[str, Any] | None:
    """Say how much of the label the site gives away. None unless there are two sites or more."""
    known = cases[cases["site"] != ""]
    if known["site"].nunique() < 2:
        return None
    by_site = by_group(known, known["site"])
    pairs = np.array([site["positives"] * (site["cases"] - site["positives"]) for site in by_site])
    within = np.nansum(pairs * [site["auc"]["value"] for site in by_site])
    return {
        "site_alone_auc": stats.auc(known["truth"], excess_at_site(known)),
        "within_site_auc": within / pairs.sum() if pairs.any() else np.nan,
        "by_site": by_site,
    }


def site_effects_on_target(cases: pd.DataFrame) -> dict[str, Any] | None:
    """As `site_effects`, where `truth` is continuous and `prediction` estimates it."""
    known = cases[cases["site"] != ""]
    if known["site"].nunique() < 2:
        return None
    by_site: list[dict[str, Any]] = [
        {"name": name, "cases": len(site), "pearson": _pearson(site["truth"], site["prediction"])}
        for name, site in known.groupby("site")
    ]
    return {
        "site_alone_pearson": _pearson(known["truth"], excess_at_site(known)),
        "by_site": sorted(by_site, key=lambda site: -site["cases"]),
    }


def _pearson(first: pd.Series, second: pd.Series) -> float:
    defined = len(first) > 2 and first.nunique() > 1 and second.nunique() > 1
    return first.corr(second) if defined else np.nan


def excess_at_site(cases: pd.DataFrame) -> pd.Series:
    """Score each case by how far its site's mean truth, in the other folds, exceeds the cohort's."""
    patients = cases.groupby("patient_id")["truth"].max()
    folds = cases["patient_id"].map(deal(patients, FOLDS, np.random.default_rng(0)))
    excess = pd.Series(0.0, cases.index)
    for fold in folds.unique():
        others = cases[folds != fold]
        above = (others["truth"] - others["truth"].mean()).groupby(others["site"])
        by_site = above.sum() / (above.size() + PRIOR_PATIENTS)
        excess[folds == fold] = cases["site"][folds == fold].map(by_site).fillna(0.0)
    return excess


def wanted_sensitivities(chosen: float | None) -> list[float]:
    return sorted({*SENSITIVITIES, *([chosen] if chosen else [])})


def triage(truth: pd.Series, called: pd.Series, wanted: float, threshold: float) -> dict[str, Any]:
    """Say what sequencing only the cases called positive would find, and would save."""
    positive = truth.astype(bool)
    return {
        "wanted_sensitivity": wanted,
        "threshold": threshold,
        "sensitivity": stats.wilson(int(called[positive].sum()), int(positive.sum())),
        "sequencing_saved": stats.wilson(int((~called).sum()), len(called)),
    }


def regression(targets: np.ndarray, predictions: np.ndarray) -> dict[str, stats.Estimate]:
    """Give each measure of fit with a percentile interval from a seeded bootstrap of the cases."""
    from scipy.stats import rankdata

    measures: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
        "pearson": _correlation,
        "spearman": lambda true, found: _correlation(rankdata(true, axis=1), rankdata(found, axis=1)),
        "r2": lambda true, found: 1 - ((true - found) ** 2).mean(1) / true.var(1),
        "mean_absolute_error": lambda true, found: np.abs(true - found).mean(1),
    }
    draws = np.random.default_rng(0).integers(len(targets), size=(stats.BOOTSTRAPS + 1, len(targets)))
    draws[0] = np.arange(len(targets))
    with np.errstate(divide="ignore", invalid="ignore"):
        found = {name: measure(targets[draws], predictions[draws]) for name, measure in measures.items()}
    return {name: _with_interval(values[0], values[1:]) for name, values in found.items()}


def _with_interval(value: float, resampled: np.ndarray) -> stats.Estimate:
    finite = resampled[np.isfinite(resampled)]
    return stats.estimate(value, *np.percentile(finite, [2.5, 97.5])) if len(finite) else stats.estimate()


def _correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    covariance = (first * second).mean(1) - first.mean(1) * second.mean(1)
    return covariance / (first.std(1) * second.std(1))
