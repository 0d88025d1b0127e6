"""The baseline: a linear model on the mean of a bag's features."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from histo.features.bags import Bag
from histo.models.base import Fit, FitSettings, FoldData, Scorer, TileView
from histo.models.ridge import standardise

PENALTY = 10.0
RIDGE_PENALTIES = np.logspace(-2, 2, 9)


class MeanPool(Scorer):
    """Standardised means into a class-balanced L2 logistic regression, or a ridge regression."""

    rotates = True
    rereads = False
    weights: Tensor
    bias: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.config = {"width": width}
        self.register_buffer("weights", torch.zeros(width, dtype=torch.float64))
        self.register_buffer("bias", torch.zeros((), dtype=torch.float64))

    @classmethod
    def fit(cls, data: FoldData, settings: FitSettings) -> Fit:
        held_out = np.full(len(data.bags), np.nan)
        for train, tune in data.rotations():
            held_out[tune] = cls._fit(*data.take(train), settings).score(data.take(tune)[0])
        return Fit(cls._fit(data.bags, data.targets, settings), held_out, {})

    @classmethod
    def fit_on_train(cls, data: FoldData, settings: FitSettings) -> Fit:
        """Leave the tune cases out, to be a fair baseline for a model that does."""
        return Fit.on_tune(cls._fit(*data.take(data.train), settings), data, {})

    @classmethod
    def _fit(cls, bags: Sequence[Bag], targets: np.ndarray, settings: FitSettings) -> "MeanPool":
        from sklearn.linear_model import LogisticRegression, RidgeCV

        means, centre, scale = standardise(_means(bags))
        width = means.shape[1]
        if settings.continuous:
            regression = RidgeCV(alphas=RIDGE_PENALTIES * width)
        else:
            regression = LogisticRegression(alpha=PENALTY, class_weight="balanced", max_iter=1000)
        regression.fit(means.numpy(), targets)
        model = cls(width)
        model.weights = torch.from_numpy(regression.coef_.ravel()) / scale
        model.bias = float(np.ravel(regression.intercept_)[0]) - model.weights @ centre
        return model

    def score(self, bags: Sequence[Bag]) -> np.ndarray:
        return self._linear(_means(bags))

    def explain(self, bag: Bag) -> TileView:
        tiles = bag.read()
        return TileView(None, self._linear(tiles), tiles.numpy())

    def _linear(self, rows: Tensor) -> np.ndarray:
        return (rows.to(self.weights) @ self.weights + self.bias).numpy(force=True)


def _means(bags: Sequence[Bag]) -> Tensor:
    return torch.stack([bag.digest.mean for bag in bags]).double()
