"""Calibrate each fold on its own tune cases, and put the folds' test cases together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from histo.models.names import Protocol
from histo.training.calibration import choose_threshold, fit_line, fit_platt, sigmoid
from histo.training.folds import Scores
from histo.training.model import Calibration
from labels.core.errors import UsageError


@dataclass(frozen=True)
class Outcome:
    """One model's out-of-fold results. Arrays have a row for each case, NaN where it was not tested."""

    protocol: Protocol
    #: 1, 0, or NaN for a case without a label.
    truth: np.ndarray
    scores: Sequence[Scores]
    calibrations: Sequence[Calibration]

    @classmethod
    def calibrate(
        cls, scores: Sequence[Scores], truth: np.ndarray, targets: np.ndarray | None, protocol: Protocol
    ) -> "Outcome":
        """`targets` are a continuous target's values, if that is what was learnt."""
        return cls(protocol, truth, scores, [_fit(fold.tune, truth, targets, protocol) for fold in scores])

    @property
    def probabilities(self) -> np.ndarray:
        return self._by_case([fitted.probabilities(fold.test) for fold, fitted in self._folds()])

    @property
    def values(self) -> np.ndarray:
        return self._by_case([fitted.values(fold.test) for fold, fitted in self._folds()])

    def thresholds(self, sensitivity: float | None) -> tuple[list[float], float]:
        """Give each fold's threshold, and the one for new cases, which all the folds score."""
        if self.protocol.threshold == "half" and sensitivity is None:
            return [0.5] * len(self.scores), 0.5
        if self.protocol.threshold == "test":
            pooled = self._choose([self.probabilities], sensitivity)
            return [pooled] * len(self.scores), pooled
        tuned = [fitted.probabilities(fold.tune) for fold, fitted in self._folds()]
        return [self._choose([fold], sensitivity) for fold in tuned], self._choose(tuned, sensitivity)

    def case_thresholds(self, sensitivity: float | None) -> np.ndarray:
        """Give each case the threshold of the fold that tested it."""
        return self._by_case(self.thresholds(sensitivity)[0])

    def _choose(self, folds: list[np.ndarray], sensitivity: float | None) -> float:
        truth, probabilities = np.tile(self.truth, len(folds)), np.concatenate(folds)
        known = ~np.isnan(truth + probabilities)
        return choose_threshold(truth[known], probabilities[known], sensitivity)

    def _by_case(self, by_fold: Sequence[np.ndarray | float]) -> np.ndarray:
        merged = np.full(len(self.truth), np.nan)
        for fold, values in zip(self.scores, by_fold, strict=True):
            merged = np.where(np.isnan(fold.test), merged, values)
        return merged

    def _folds(self) -> list[tuple[Scores, Calibration]]:
        return list(zip(self.scores, self.calibrations, strict=True))


def _fit(
    scores: np.ndarray, truth: np.ndarray, targets: np.ndarray | None, protocol: Protocol
) -> Calibration:
    if protocol.single_split:
        return Calibration(platt=(1.0, 0.0))
    tuned = np.isfinite(scores)
    if not tuned.any():
        raise UsageError("Training diverged: a fold gave no finite score.\nTry the default architecture.")
    labelled = tuned & ~np.isnan(truth)
    inputs = sigmoid(scores) if protocol.platt_on_probabilities else scores
    return Calibration(
        platt_on_probabilities=protocol.platt_on_probabilities,
        platt=fit_platt(inputs[labelled], truth[labelled]) if labelled.any() else None,
        line=None if targets is None else fit_line(scores[tuned], targets[tuned]),
    )
