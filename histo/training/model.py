"""A trained model: its folds, their calibration and its folder of JSON and safetensors."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict, Field
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from histo.features.bags import Bag
from histo.features.space import FeatureSpace
from histo.models.base import Scorer, TileView, load_architecture
from histo.models.names import TRAIN_ONLY
from histo.tiles.selection import SelectionRule
from histo.training.calibration import Line, sigmoid
from histo.training.novelty import Novelty
from labels.core.errors import InputError
from labels.core.files import PathLike, atomic_path, read_json
from labels.core.outputs import FORMAT_VERSION, RUN_FILE, check_format

MODEL_FILE = "model.json"
NOVELTY_FILE = "weights/novelty.safetensors"


def weights_name(fold: int) -> str:
    return f"weights/fold-{fold}.safetensors"


class Calibration(BaseModel):
    """What turns one fold's scores into results. A model of a continuous target may lack `platt`."""

    model_config = ConfigDict(allow_inf_nan=False)
    platt: Line | None = None
    platt_on_probabilities: bool = False
    line: Line | None = None
    threshold: float | None = None

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        scores = sigmoid(np.asarray(scores, float)) if self.platt_on_probabilities else scores
        return sigmoid(_along(self.platt, scores)) if self.platt else np.full(len(scores), np.nan)

    def values(self, scores: np.ndarray) -> np.ndarray:
        return _along(self.line, scores) if self.line else np.full(len(scores), np.nan)


def _along(line: Line, scores: np.ndarray) -> np.ndarray:
    return line[0] * np.asarray(scores, float) + line[1]


class FoldInfo(BaseModel):
    config: dict[str, Any]
    calibration: Calibration
    chosen: dict[str, float]


class Pixels(BaseModel):
    """How a model that reads pixels cuts its tiles, and the network that it started from."""

    encoder: str
    weights: str | None = None
    mpp: float = Field(default=0.5, ge=0.05, le=64)
    tissue: Literal["stain", "otsu"] = "stain"


class ModelInfo(BaseModel):
    """The contents of model.json."""

    format_version: int = FORMAT_VERSION
    architecture: str
    protocol: str
    biomarker: str = ""
    #: The column of a continuous target, if it learnt one.
    target: str | None = None
    #: None for a model that reads pixels.
    space: FeatureSpace | None
    #: The `settings` attribute of the training features, if `histo embed` made them.
    embedding: str | None = None
    pixels: Pixels | None = None
    selection: SelectionRule
    sample_size: int = Field(ge=1)
    #: For the mean probability of all the folds.
    threshold: float | None
    folds: list[FoldInfo] = Field(min_length=1, max_length=100)
    #: The one fold that never learnt from each patient, and from each slide; -1 if there is none.
    patients: dict[str, int]
    slides: dict[str, int]
    #: The same for samples, which stand for their patients where a sheet names none.
    samples: dict[str, int] = {}


@dataclass(frozen=True)
class Model:
    """An ensemble of folds, ready to score bags."""

    folder: Path
    info: ModelInfo
    scorers: Sequence[Scorer]
    novelty: Novelty | None

    def fold_of(self, patient_id: str, slide_ids: Iterable[str] = ()) -> int | None:
        """Give the fold that held a case out; `TRAIN_ONLY` if none did, None for a new case."""
        found = {
            self.info.patients.get(patient_id, self.info.samples.get(patient_id)),
            *map(self.info.slides.get, slide_ids),
        } - {None}
        return TRAIN_ONLY if len(found) > 1 else next(iter(found), None)

    def folds_for(self, fold: int | None) -> list[int]:
        """Give the folds that score a case, from what `fold_of` says of it."""
        return list(range(len(self.scorers))) if fold in (None, TRAIN_ONLY) else [fold]

    def threshold_for(self, fold: int | None) -> float | None:
        if fold is None or fold == TRAIN_ONLY:
            return self.info.threshold
        return self.info.folds[fold].calibration.threshold

    def bag_of(self, features: np.ndarray) -> Bag:
        return Bag.of(features, self.info.sample_size)

    def probability(self, bag: Bag, fold: int | None = None) -> float:
        """Give one bag's calibrated probability, from its held-out fold or else from all."""
        return float(self.by_fold(bag, fold)[0].mean())

    def by_fold(self, bag: Bag, fold: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Give the probability, and the continuous target's value, from each fold that scores a bag."""
        scores = {number: self.scorers[number].score([bag]) for number in self.folds_for(fold)}
        fitted = [(self.info.folds[number].calibration, score) for number, score in scores.items()]
        return (
            np.concatenate([calibration.probabilities(score) for calibration, score in fitted]),
            np.concatenate([calibration.values(score) for calibration, score in fitted]),
        )

    def explain(self, bag: Bag, fold: int) -> TileView:
        """Give attention, penultimate vectors and, as `scores`, each tile's own probability.

        A model without labels gives each tile's value of the continuous target instead.
        """
        view, calibration = self.scorers[fold].explain(bag), self.info.folds[fold].calibration
        calibrate = calibration.probabilities if calibration.platt else calibration.values
        return replace(view, scores=calibrate(view.scores))


def save_tensors(path: Path, tensors: dict[str, Tensor]) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(save({name: value.cpu().contiguous().clone() for name, value in tensors.items()}))


def load_model(folder: PathLike, device: str = "cpu") -> Model:
    """Read a folder that `histo train` wrote. Nothing in it is run as code."""
    folder = Path(folder)
    if not ((folder / MODEL_FILE).is_file() and (folder / RUN_FILE).is_file()):
        problem = f"this is not a finished model: it lacks {MODEL_FILE} or {RUN_FILE}"
        raise InputError(folder, problem=problem, fix="Give the --out folder of `histo train`, whole.")
    with _as_damage(folder / MODEL_FILE):
        stored = read_json(folder / MODEL_FILE)
        check_format(folder / MODEL_FILE, stored["format_version"])
        info = ModelInfo.model_validate(stored)
        architecture = load_architecture(info.architecture)
        if not {*info.patients.values(), *info.slides.values()} <= {TRAIN_ONLY, *range(len(info.folds))}:
            raise ValueError("it names a fold that it does not have")
    scorers = []
    for number, fold in enumerate(info.folds):
        with _as_damage(folder / weights_name(number)):
            tensors = _load_finite(folder / weights_name(number))
            scorers.append(architecture.restore(fold.config, tensors).to(device))
    with _as_damage(folder / NOVELTY_FILE):
        novelty = Novelty(**_load_finite(folder / NOVELTY_FILE)) if info.space else None
    return Model(folder, info, scorers, novelty)


def _load_finite(path: Path) -> dict[str, Tensor]:
    tensors = load_file(path)
    if not all(torch.isfinite(tensor).all() for tensor in tensors.values()):
        raise ValueError("it holds values that are not finite")
    return tensors


@contextmanager
def _as_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        cause = " ".join(str(error).split())[:160]
        raise InputError(
            path,
            problem=f"this part of the model is missing or damaged ({cause})",
            fix="Copy the model's folder again, or train it again.",
        ) from error
