"""Cross-validate on opened bags, and write the model with its tables."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import torch

from histo.features.bags import Bag
from histo.jobs import Slurm
from histo.models.base import FitSettings
from histo.models.names import PROTOCOLS, TRAIN_ONLY
from histo.training.cohort import Intake
from histo.training.folds import FoldResult, Plan, run_folds
from histo.training.labelled import CLASSES, learning_targets
from histo.training.model import NOVELTY_FILE, FoldInfo, ModelInfo, save_tensors, weights_name
from histo.training.novelty import fit_novelty
from histo.training.options import TrainOptions
from histo.training.outcome import Outcome
from histo.training.splits import Splits, make_single_split, make_splits
from histo.training.summary import predictions_table, training_metrics
from histo.training.twins import fold_groups, twin_warnings
from labels.core.errors import UsageError, listing
from labels.core.files import digest, fingerprint
from labels.core.outputs import OutputFolder
from labels.core.samples import SampleSheet


@dataclass(frozen=True)
class Trained:
    """What cross-validation gave."""

    info: ModelInfo
    predictions: pd.DataFrame
    metrics: dict[str, Any]
    splits: Splits


def split_cases(cases: pd.DataFrame, options: TrainOptions, seen: set[str]) -> Splits:
    """Divide the patients. Those `seen` by a tile filter or an encoder may only train."""
    learnt, truth = learning_targets(cases, bool(options.target)), cases["label"].map(CLASSES)
    if options.target and learnt.nunique() < 2:
        raise UsageError(f"--target {options.target} has fewer than two different values.")
    if truth.isna().all() and options.target:
        # Ranks halve the cohort however many of its values are tied.
        truth = (learnt.rank(method="first", pct=True) > 0.5).astype(float)
    elif options.target and (unlabelled := learnt.notna() & truth.isna()).any():
        truth = truth.mask(unlabelled, 0.0)
    by_patient = cases.assign(stratum=truth.where(learnt.notna()).astype(float)).groupby("patient_id")
    sites = (
        by_patient["site"]
        .max()
        .mask(cases["site"].replace("", None).groupby(cases["patient_id"]).nunique() > 1, "")
    )
    patients = pd.DataFrame({"stratum": by_patient["stratum"].max(), "site": sites})
    patients["train_only"] = patients.index.isin(seen)
    by_site = options.group_by == "site"
    if PROTOCOLS[options.protocol].single_split:
        return make_single_split(patients, by_site=by_site, seed=options.seed)
    return make_splits(patients, folds=options.folds, by_site=by_site, seed=options.seed)


def cross_validate(
    folder: OutputFolder,
    cases: pd.DataFrame,
    bags: Sequence[Bag | None],
    intake: Intake,
    options: TrainOptions,
    *,
    sheet: SampleSheet,
    device: str,
    slurm: Slurm | None,
) -> Trained:
    """Fit every fold, and put the weights in `folder`. `bags` has a bag, or None, for each case."""
    cases = cases.assign(
        learnt=learning_targets(cases, bool(options.target)),
        tiles=[0 if bag is None else len(bag) for bag in bags],
        no_call_reason=cases["slides"].map(intake.why_no_call),
    )
    usable, opened = cases[cases["tiles"] > 0], [bag for bag in bags if bag is not None]
    if not opened:
        causes = listing((f"{name}: {cause}" for name, cause in intake.failures.items()), 2)
        raise UsageError(f"No slide has a tile to train on.\n{causes or 'The tile filter kept none.'}")
    splits = _split_usable(usable, intake, options, sheet)
    usable = usable.assign(fold=usable["patient_id"].map(splits.fold))
    plan = _plan(folder, usable, opened, splits, options, intake)
    results = run_folds(plan, device, slurm, folder.root / "slurm")
    model, baseline = _outcomes(results, usable, options)
    _write_weights(folder, plan, intake)

    # A case that no fold tested is left out: every row of the table is out of fold.
    tested = predictions_table(usable, model, baseline, options.sensitivity)[usable["fold"] != TRAIN_ONLY]
    predictions = pd.concat([tested, cases[cases["tiles"] == 0].filter(tested.columns)]).sort_index()
    predictions = predictions.fillna({"call": "", "out_of_fold": "yes"}).astype({"fold": "Int64"})
    return Trained(
        _model_info(usable, results, model, options, intake),
        predictions.reset_index(drop=True),
        training_metrics(usable, model, baseline, options.sensitivity),
        splits,
    )


def _split_usable(cases: pd.DataFrame, intake: Intake, options: TrainOptions, sheet: SampleSheet) -> Splits:
    groups = fold_groups(cases, intake.contents)
    seen = set(groups[list(intake.patients_seen(cases, sheet))])
    try:
        splits = split_cases(cases.assign(patient_id=cases["patient_id"].map(groups)), options, seen)
    except UsageError as error:
        # The labels were enough, so the cause lies in what was read.
        raise UsageError(
            "\n".join([str(error), *intake.warnings(), *twin_warnings(cases, intake.contents)])
        ) from None
    return Splits(*(part.loc[groups].set_axis(groups.index) for part in (splits.fold, splits.parts)))


def _plan(
    folder: OutputFolder,
    cases: pd.DataFrame,
    bags: list[Bag],
    splits: Splits,
    options: TrainOptions,
    intake: Intake,
) -> Plan:
    settings = FitSettings(
        options.protocol,
        options.seed,
        epochs=options.epochs,
        continuous=bool(options.target),
        top_k=options.top_k,
        **(intake.pixels.model_dump(include={"encoder", "weights"}) if intake.pixels else {}),
    )
    targets, tested_in = cases["learnt"].to_numpy(float), cases["fold"].to_numpy()
    parts = splits.parts.loc[cases["patient_id"]].to_numpy()
    folder.inputs["tiles"] = cases[["sample_id"]].assign(content=[intake.fingerprint(bag) for bag in bags])
    depends_on: list[Any] = [version("genoslide"), options.architecture, asdict(settings), intake.sample_size]
    depends_on += [folder.inputs["tiles"].to_csv(), targets.tolist(), tested_in.tolist(), parts.tolist()]
    depends_on.append(settings.weights and fingerprint(settings.weights))
    work = folder.checkpoints(digest(depends_on)).absolute()
    return Plan(options.architecture, settings, bags, targets, tested_in, parts, work)


def _outcomes(
    results: list[FoldResult], cases: pd.DataFrame, options: TrainOptions
) -> tuple[Outcome, Outcome | None]:
    truth = cases["label"].map(CLASSES).to_numpy(float)
    known = truth, cases["learnt"].to_numpy(float) if options.target else None, PROTOCOLS[options.protocol]
    baselines = [result.baseline for result in results if result.baseline]
    model = Outcome.calibrate([result.model for result in results], *known)
    return model, Outcome.calibrate(baselines, *known) if baselines else None


def _write_weights(folder: OutputFolder, plan: Plan, intake: Intake) -> None:
    for fold in range(plan.parts.shape[1]):
        shutil.copyfile(plan.weights(fold), folder.path(weights_name(fold)))
    if intake.space:
        learnt_from = plan.bags_at(np.flatnonzero(~np.isnan(plan.targets)))
        novelty = fit_novelty(torch.stack([bag.digest.mean for bag in learnt_from]))
        save_tensors(folder.path(NOVELTY_FILE), asdict(novelty))


def _model_info(
    cases: pd.DataFrame, results: list[FoldResult], model: Outcome, options: TrainOptions, intake: Intake
) -> ModelInfo:
    thresholds: Sequence[float | None] = [None] * len(results)
    overall = None
    if model.calibrations[0].platt:
        thresholds, overall = model.thresholds(options.sensitivity)
    folds = [
        FoldInfo(
            config=result.config,
            chosen=result.chosen,
            calibration=fitted.model_copy(update={"threshold": threshold}),
        )
        for result, fitted, threshold in zip(results, model.calibrations, thresholds, strict=True)
    ]
    return ModelInfo(
        architecture=options.architecture,
        protocol=options.protocol,
        biomarker=max(cases.get("biomarker", [""])),
        target=options.target,
        space=intake.space,
        embedding=intake.embedding,
        pixels=intake.pixels,
        selection=intake.selection.rule,
        sample_size=intake.sample_size,
        threshold=overall,
        folds=folds,
        patients=dict(zip(cases["patient_id"], cases["fold"].tolist(), strict=True)),
        samples=dict(zip(cases["sample_id"], cases["fold"].tolist(), strict=True)),
        slides={slide: case.fold for case in cases.itertuples() for slide in case.slides},
    )
