"""Fit and score each fold, here or elsewhere, and keep finished folds across an interruption."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from histo.features.bags import Bag
from histo.hardware import find_devices
from histo.jobs import Slurm, run_jobs
from histo.models.base import Fit, FitSettings, FoldData, load_architecture
from histo.models.linear import MeanPool
from histo.training.model import save_tensors
from histo.training.splits import UNUSED
from labels.core.files import read_json, write_json
from labels.core.progress import note, progress


@dataclass(frozen=True)
class Plan:
    """All that fitting needs. Arrays have a row for each bag."""

    architecture: str
    settings: FitSettings
    bags: Sequence[Bag]
    #: NaN for a case that is only scored.
    targets: np.ndarray
    tested_in: np.ndarray
    #: A column for each fold.
    parts: np.ndarray
    work: Path

    def bags_at(self, rows: np.ndarray) -> list[Bag]:
        return [self.bags[row] for row in rows]

    def weights(self, fold: int) -> Path:
        return self.work / f"fold-{fold}.safetensors"

    def record(self, fold: int) -> Path:
        return self.work / f"fold-{fold}.json"


@dataclass(frozen=True)
class Scores:
    """A model's scores in one fold, for each case: NaN unless it tuned, or was tested, there."""

    tune: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class FoldResult:
    config: dict[str, Any]
    chosen: dict[str, float]
    model: Scores
    #: None when the bags hold pixels.
    baseline: Scores | None


def run_folds(plan: Plan, device: str, slurm: Slurm | None, logs: Path) -> list[FoldResult]:
    """Fit the folds that an earlier run did not finish, then give the results of all."""
    folds = range(plan.parts.shape[1])
    left = [fold for fold in folds if not plan.record(fold).exists()]
    if len(left) < len(folds):
        note(f"Resuming: {len(folds) - len(left)} of {len(folds)} folds are already fitted.")
    if left:
        # Each job reads the cohort once, so a device takes all its folds as one job.
        jobs = len(left) if slurm else min(len(left), len(find_devices(device)))
        run_jobs(_work, [(plan, left[n::jobs]) for n in range(jobs)], device=device, slurm=slurm, logs=logs)
    return [_read_result(plan.record(fold)) for fold in folds]


def _work(job: tuple[Plan, list[int]], device: str) -> None:
    plan, folds = job
    for fold in progress(folds, what="Training", unit="fold"):
        fit_fold(plan, fold, device)


def fit_fold(plan: Plan, fold: int, device: str) -> None:
    """Fit one fold and its baseline. The record is written last, and marks the fold as finished."""
    used = np.flatnonzero((plan.parts[:, fold] != UNUSED) & ~np.isnan(plan.targets))
    targets = plan.targets[used]
    if plan.settings.continuous:
        targets = (targets - targets.mean()) / (targets.std() or 1.0)
    data = FoldData(plan.bags_at(used), targets, plan.parts[used, fold])
    seed = int(np.random.SeedSequence([plan.settings.seed, fold]).generate_state(1)[0])
    settings = replace(plan.settings, seed=seed, device=device, checkpoints=plan.work / f"fold-{fold}")
    architecture = load_architecture(plan.architecture)
    fit = architecture.fit(data, settings)
    baseline = None
    if settings.encoder is None:
        fit_baseline = MeanPool.fit if architecture.rotates else MeanPool.fit_on_train
        baseline = _scores(plan, fold, used, fit_baseline(data, settings))
    save_tensors(plan.weights(fold), fit.model.state_dict())
    record = {"config": fit.model.config, "chosen": fit.chosen, "baseline": baseline}
    write_json(plan.record(fold), record | {"model": _scores(plan, fold, used, fit)})


def _scores(plan: Plan, fold: int, used: np.ndarray, fit: Fit) -> dict[str, np.ndarray]:
    tune, test = np.full((2, len(plan.bags)), np.nan)
    tested = np.flatnonzero(plan.tested_in == fold)
    tune[used], test[tested] = fit.held_out, fit.model.score(plan.bags_at(tested))
    return {"tune": tune, "test": test}


def _read_result(path: Path) -> FoldResult:
    record = read_json(path)
    for name in ("model", "baseline"):
        if record[name]:
            record[name] = Scores(**{role: np.array(scores, float) for role, scores in record[name].items()})
    return FoldResult(**record)
