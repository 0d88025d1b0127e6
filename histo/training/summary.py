"""The predictions table and the metrics of a training run."""

from typing import Any

import numpy as np
import pandas as pd

from histo.training import metrics
from histo.training.calibration import calls_at
from histo.training.outcome import Outcome
from labels.core.stages import LABEL_NOTES

CONTRACT = ["patient_id", "sample_id", "label", "probability", "call", "fold"]


def predictions_table(
    cases: pd.DataFrame, model: Outcome, baseline: Outcome | None, sensitivity: float | None
) -> pd.DataFrame:
    """Give a row for each of `cases`, which are those of the outcomes."""
    rows = cases.assign(probability=model.probabilities, threshold=np.nan, out_of_fold="yes")
    if model.calibrations[0].platt:
        rows["threshold"] = model.case_thresholds(sensitivity)
    rows["call"] = calls_at(rows["probability"], rows["threshold"])
    columns = [*CONTRACT, "site", "out_of_fold", "threshold"]
    added = {}
    if model.calibrations[0].line:
        added = {"target": cases["target"], "prediction": model.values}
    if baseline and baseline.calibrations[0].line:
        added["baseline_prediction"] = baseline.values
    if baseline and baseline.calibrations[0].platt:
        added["baseline_probability"] = baseline.probabilities
    carried = [name for name in LABEL_NOTES if name in cases]
    return rows.assign(**added)[[*columns, *added, "tiles", "no_call_reason", *carried]]


def training_metrics(
    cases: pd.DataFrame, model: Outcome, baseline: Outcome | None, sensitivity: float | None
) -> dict[str, Any]:
    """Give metrics.json. `cases` has patient_id, site and `learnt`, the target or NaN."""
    found = _of_model(cases, model, sensitivity)
    if baseline:
        found["baseline"] = _of_model(cases, baseline, sensitivity)
    if model.calibrations[0].platt:
        tested = _tested(cases, model, sensitivity)
        found["threshold"] = model.thresholds(sensitivity)[1]
        if baseline:
            other = _tested(cases, baseline, sensitivity)["probability"]
            found["auc_over_baseline"] = metrics.comparison(tested["truth"], tested["probability"], other)
        found["triage"] = [
            metrics.triage(
                tested["truth"], _tested(cases, model, wanted)["called"], wanted, model.thresholds(wanted)[1]
            )
            for wanted in metrics.wanted_sensitivities(sensitivity)
        ]
        found["sites"] = metrics.site_effects(tested)
    else:
        pairs = cases[["patient_id", "site"]].assign(truth=cases["learnt"], prediction=model.values)
        found["sites"] = metrics.site_effects_on_target(pairs.dropna())
    return found


def _of_model(cases: pd.DataFrame, outcome: Outcome, sensitivity: float | None) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if outcome.calibrations[0].platt:
        found = metrics.classification(_tested(cases, outcome, sensitivity))
    if outcome.calibrations[0].line:
        pairs = pd.DataFrame({"target": cases["learnt"], "prediction": outcome.values}).dropna()
        found["regression"] = {**metrics.regression(*pairs.to_numpy().T), "cases": len(pairs)}
    return found


def _tested(cases: pd.DataFrame, outcome: Outcome, sensitivity: float | None) -> pd.DataFrame:
    rows = cases[["patient_id", "site"]].assign(truth=outcome.truth, probability=outcome.probabilities)
    return rows.assign(called=rows["probability"] >= outcome.case_thresholds(sensitivity)).dropna()
