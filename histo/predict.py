"""Score new tumours with a trained model: `histo predict`."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from histo.features.bags import Bag
from histo.hardware import find_devices
from histo.models.names import TRAIN_ONLY
from histo.tiles.selection import restore_selection
from histo.training.calibration import calls_at
from histo.training.cases import cases_of_slides
from histo.training.cohort import Intake
from histo.training.model import MODEL_FILE, Model, load_model
from histo.training.sources import find_slide_ids, open_source
from histo.training.summary import CONTRACT
from labels.core.errors import UsageError, listing
from labels.core.files import PathLike, Sources, as_list
from labels.core.outputs import OutputFolder
from labels.core.progress import note, progress, warn
from labels.core.samples import read_samples

ENSEMBLE = "ensemble"


@dataclass(frozen=True)
class Prediction:
    """The result of `predict_cases`."""

    #: A row for each tumour, as in predictions.tsv.
    predictions: pd.DataFrame
    #: The cause for each slide that could not be used.
    failures: dict[str, str]


def predict_cases(
    model: PathLike,
    *,
    features: Sources = None,
    slides: Sources = None,
    out: PathLike | None = None,
    samples: Sources = None,
    include: str | Sequence[str] | None = None,
    threshold: float | None = None,
    tile_scores: Sources = None,
    encoder: PathLike | None = None,
    weights: PathLike | None = None,
    slide_mpp: float | None = None,
    early_stop: bool = False,
    device: str = "auto",
) -> Prediction:
    """Score each tumour's slides as one bag, with the mean of the model's folds.

    A patient from the training cohort is scored by the one fold that never learnt from them.
    `slides` are embedded as the training slides were; `encoder` and `weights` say where that
    encoder is, if it has moved. With `early_stop`, only as many of their tiles are embedded as
    settle each call.
    """
    if threshold is not None and not 0 <= threshold <= 1:
        raise UsageError(f"--threshold is {threshold:g}, but must be a probability from 0 to 1.")
    if early_stop and (as_list(features) or as_list(tile_scores)):
        raise UsageError(
            "--early-stop samples the tiles of --slides; it takes no --features or --tile-scores."
        )
    loaded = load_model(model, find_devices(device)[0])
    if loaded.info.pixels and as_list(features):
        raise UsageError("This model was trained on pixels, with an encoder of its own.\nGive it --slides.")
    selection, sheet = restore_selection(loaded.info.selection, tile_scores), read_samples(samples)
    cases = cases_of_slides(find_slide_ids(features, slides), sheet, include)
    moved = {name: path for name, path in {"encoder": encoder, "weights": weights}.items() if path}
    settings: dict[str, Any] = {
        "features": as_list(features),
        "slides": as_list(slides),
        "threshold": threshold,
    }
    settings |= {"slide_mpp": slide_mpp, "early_stop": early_stop, "include": as_list(include), **moved}
    inputs = {"model": loaded.folder / MODEL_FILE, "samples": samples, "tile_scores": tile_scores}
    with ExitStack() as stack:
        root = Path(out or stack.enter_context(TemporaryDirectory()))
        folder = stack.enter_context(OutputFolder(root, "histo predict", settings=settings, inputs=inputs))
        how = loaded.info.pixels or (
            {} if as_list(features) else _embedding_of(loaded) | moved | {"device": device}
        )
        if early_stop:
            from histo.early_stop import open_sampled

            intake = open_sampled(loaded, slides, cases, folder, how, slide_mpp, threshold)
        else:
            intake = open_source(features, slides, cases, folder, how, slide_mpp)
        intake.selection = selection
        intake.space, intake.sample_size = loaded.info.space, loaded.info.sample_size
        predictions = score_cases(loaded, cases, intake, threshold)
        seen = predictions["patient_id"].isin(intake.patients_seen(cases, sheet))
        predictions.loc[seen, "out_of_fold"] = "no"
        _tell(loaded, predictions, intake)
        folder.table("predictions.tsv", predictions)
        folder.table("slides.tsv", intake.table(cases))
        folder.summary["failed_slides"] = sorted(intake.failures)
    return Prediction(predictions, intake.failures)


def _embedding_of(model: Model) -> dict[str, Any]:
    from histo.embedding.settings import options_from_attrs

    return options_from_attrs({"settings": model.info.embedding} if model.info.embedding else {})


def score_cases(
    model: Model, cases: pd.DataFrame, intake: Intake, threshold: float | None = None
) -> pd.DataFrame:
    """Give the predictions table. One bag is in memory at a time."""
    folds = [model.fold_of(case.patient_id, case.slides) for case in cases.itertuples()]
    scored = [
        _score(model, intake.open(slide_ids), fold)
        for slide_ids, fold in zip(
            progress(cases["slides"], what="Predicting", unit="case"), folds, strict=True
        )
    ]
    rows = cases.join(
        pd.DataFrame(scored, columns=["probability", "spread", "prediction", "novelty"], dtype=float)
    )
    rows["threshold"] = np.array(
        [model.threshold_for(f) if threshold is None else threshold for f in folds], float
    )
    rows = rows.assign(
        label="",
        call=calls_at(rows["probability"], rows["threshold"]),
        fold=[ENSEMBLE if fold in (None, TRAIN_ONLY) else str(fold) for fold in folds],
        out_of_fold=["no" if fold == TRAIN_ONLY else "yes" for fold in folds],
        unlike_training=np.select([rows["novelty"] > 1, rows["novelty"] <= 1], ["yes", "no"], ""),
        tiles=[sum(intake.tiles.get(name, 0) for name in slide_ids) for slide_ids in rows["slides"]],
        no_call_reason=rows["slides"].map(intake.why_no_call),
        biomarker=model.info.biomarker,
    )
    added = ["site", "out_of_fold", "threshold", *(["prediction"] if model.info.target else []), "spread"]
    return rows[[*CONTRACT, *added, "novelty", "unlike_training", "tiles", "no_call_reason", "biomarker"]]


def _score(model: Model, bag: Bag | None, fold: int | None) -> dict[str, float]:
    if bag is None:
        return {}
    probabilities, values = model.by_fold(bag, fold)
    reported = values if np.isnan(probabilities).all() else probabilities
    return {
        "probability": probabilities.mean(),
        "prediction": values.mean(),
        "spread": reported.std(ddof=1) if len(reported) > 1 else np.nan,
        "novelty": model.novelty.of(bag.digest.mean[None])[0] if model.novelty else np.nan,
    }


def _tell(model: Model, rows: pd.DataFrame, intake: Intake) -> None:
    space = model.info.space
    if space and (intake.unstated or not (space.encoder and space.mpp)):
        note(
            "These features, or the model's, do not state their encoder and resolution: see that they match."
        )
    trained, given = (
        json.loads(how or "{}").get("in_regions") for how in (model.info.embedding, intake.embedding)
    )
    if trained and not given:
        warn(
            "The model learnt from outlined regions, and these are whole slides. See `histo embed --regions`."
        )
    elif given and trained is False:
        warn("The model learnt from whole slides, and these features are of outlined regions only.")
    if known := int((rows["fold"] != ENSEMBLE).sum()):
        note(f"{known:,} tumours are from the training cohort; each is scored by the fold that held it out.")
    for message, flagged in (
        ("were learnt from, so their rows are not out of fold", rows["out_of_fold"] == "no"),
        ("are unlike the training data", rows["unlike_training"] == "yes"),
    ):
        if flagged.any():
            names = rows["sample_id"][flagged]
            warn(f"{len(names):,} of {len(rows):,} tumours {message}: {listing(names)}.")
    for line in intake.warnings():
        warn(line)
