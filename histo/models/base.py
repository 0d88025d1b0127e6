"""What every architecture offers, and the registry that finds one by name."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from histo.features.bags import Bag
from histo.models.names import ARCHITECTURES, TUNE


@dataclass(frozen=True)
class FoldData:
    """The cases outside one test fold, divided by patient into three parts. Part 0 tunes."""

    bags: Sequence[Bag]
    #: 0 or 1; a continuous target has mean 0 and standard deviation 1.
    targets: np.ndarray
    parts: np.ndarray

    @property
    def train(self) -> np.ndarray:
        return np.flatnonzero(self.parts != TUNE)

    @property
    def tune(self) -> np.ndarray:
        return np.flatnonzero(self.parts == TUNE)

    def rotations(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Give the rows that train and the rows that tune, with each part tuning in turn."""
        for part in range(self.parts.max() + 1):
            yield np.flatnonzero(self.parts != part), np.flatnonzero(self.parts == part)

    def take(self, rows: np.ndarray) -> tuple[list[Bag], np.ndarray]:
        return [self.bags[row] for row in rows], self.targets[rows]


@dataclass(frozen=True)
class FitSettings:
    """How to fit one fold. An architecture reads what concerns it."""

    protocol: str = "default"
    seed: int = 0
    device: str = "cpu"
    epochs: int | None = None
    continuous: bool = False
    top_k: int = 10
    #: The network to fine-tune when the bags hold pixels; None when they hold features.
    encoder: str | None = None
    #: The encoder's starting weights, in place of a download.
    weights: str | None = None
    #: A folder of this fold and these settings alone, which survives an interruption.
    checkpoints: Path | None = None


@dataclass(frozen=True)
class TileView:
    """What a model sees in each tile of a bag."""

    #: Sums to 1 over the bag; None for a model without attention.
    attention: np.ndarray | None
    #: Each tile's own score, on the scale of a bag's.
    scores: np.ndarray
    #: The penultimate layer, tiles x width.
    vectors: np.ndarray


class Scorer(nn.Module, ABC):
    """One fold's fitted model. It is stored as `config` (JSON) and its `state_dict`."""

    #: Whether `fit` tunes on each part in turn, and so trains on every case that it is given.
    rotates: ClassVar[bool] = False
    #: Whether `fit` reads whole bags again and again, so that keeping them in memory pays.
    rereads: ClassVar[bool] = True
    takes_continuous: ClassVar[bool] = True
    #: The constructor's keyword arguments.
    config: dict[str, Any]

    @classmethod
    @abstractmethod
    def fit(cls, data: FoldData, settings: FitSettings) -> "Fit":
        """Learn from `data`, which never holds a test case."""

    @abstractmethod
    def score(self, bags: Sequence[Bag]) -> np.ndarray:
        """Give one uncalibrated score a bag, higher for positives."""

    @abstractmethod
    def explain(self, bag: Bag) -> TileView:
        """Score the bag's tiles one by one."""

    @classmethod
    def restore(cls, config: dict[str, Any], tensors: dict[str, Tensor]) -> Self:
        """Rebuild a stored model; the sizes that `config` claims allocate nothing."""
        with torch.device("meta"):
            model = cls(**config)
        model.load_state_dict(tensors, assign=True)
        return model.eval()


@dataclass(frozen=True)
class Fit:
    """A fitted model, and scores to calibrate it on."""

    model: Scorer
    #: For each row of the `FoldData`, a score from a model that did not train on it, else NaN.
    held_out: np.ndarray
    #: Figures for the report, such as the epoch chosen.
    chosen: dict[str, float]

    @classmethod
    def on_tune(cls, model: Scorer, data: FoldData, chosen: dict[str, float]) -> "Fit":
        """Finish a fit that trained on `data.train` alone."""
        held_out = np.full(len(data.bags), np.nan)
        held_out[data.tune] = model.score(data.take(data.tune)[0])
        return cls(model, held_out, chosen)


def load_architecture(name: str) -> type[Scorer]:
    """Import the class that `ARCHITECTURES` names."""
    module, _, scorer = ARCHITECTURES[name].partition(":")
    return getattr(importlib.import_module(module), scorer)
