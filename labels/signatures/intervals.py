"""95% profile-likelihood intervals for every signature of every tumour.

A bound is the fraction at which the best fit of the *other* signatures falls short of the maximum
by half the chi-squared quantile. All bounds are searched together, one column each, so that a step
is two matrix products. Fractions are held as square roots: on that scale the root of the deviance
is nearly linear in the distance from the estimate, and momentum cannot make a fraction negative.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from labels.signatures.likelihood import Floats, fit_fractions

_ONE_SIDED_Z, _TWO_SIDED_Z = 1.645, 1.960
_DOMINANCE_ALLOWANCE = 0.35
_QUARTER_TURN = np.pi / 2
_ROUNDS = 12
_COLUMNS = 6000  # in smaller batches, threads spend their time waiting for the interpreter
_SINGLE_PRECISION_EFFORT = 5  # about 30,000 mutations; beyond, rounding would swamp the deviance


def profile_intervals(counts: Floats, signatures: Floats) -> tuple[Floats, Floats]:
    """Return the low and high fractions (tumours x signatures); 0 and 1 without mutations."""
    fractions = fit_fractions(counts, signatures, prior=1e-6)
    low, high = np.zeros_like(fractions), np.ones_like(fractions)
    totals = counts.sum(axis=1)
    if fractions.shape[1] == 1:
        return fractions, high
    searched = np.stack([fractions * totals[:, None] > 0.05, fractions > 0], axis=-1)
    tumour, signature, upward = np.nonzero(searched)
    bounds = np.empty(len(tumour))
    # Effort follows the tumour's own burden, so its interval never depends on the cohort.
    effort = np.ceil(np.log(np.maximum(totals, 30) / 30) / np.log(4))[tumour]
    for level in np.unique(effort):
        columns = np.flatnonzero(effort == level)
        for batch in np.array_split(columns, -(-len(columns) // _COLUMNS)):
            rows = tumour[batch]
            search = _Search(counts[rows], signatures, fractions[rows], signature[batch], level)
            bounds[batch] = search.bounds(2 * upward[batch] - 1)
    for side, result in enumerate((low, high)):
        chosen = upward == side
        result[tumour[chosen], signature[chosen]] = bounds[chosen]
    return low, high


class _Search:
    """One batch of bounds. Arrays are channels or signatures x bounds."""

    def __init__(
        self, counts: Floats, signatures: Floats, fractions: Floats, held: NDArray[np.intp], effort: float
    ) -> None:
        self.totals = counts.sum(axis=1)
        self.dtype: Any = np.float32 if effort <= _SINGLE_PRECISION_EFFORT else np.float64
        self.steps = round(3 * 1.41 ** (effort + 1))
        self.signatures: Floats = signatures.astype(self.dtype)
        self.shares: Floats = np.ascontiguousarray(counts.T / self.totals, self.dtype)
        self.best: Floats = (signatures @ fractions.T).astype(self.dtype)
        self.held = held * len(held) + np.arange(len(held))
        self.estimate = np.arcsin(np.sqrt(fractions[np.arange(len(held)), held]))
        # Absent signatures start with a little mass, or they could never take over.
        seed = 0.3 / (np.sqrt(self.totals) * fractions.shape[1])
        self.roots = np.sqrt(fractions.T + seed).astype(self.dtype, order="C")
        self.velocity = np.zeros_like(self.roots)
        self.floor = (1e-2 / np.sqrt(self.totals)).astype(self.dtype)

    def bounds(self, direction: NDArray[np.intp]) -> Floats:
        """Move each held fraction up (+1) or down (-1) until its deviance is the critical one."""
        room = np.where(direction > 0, _QUARTER_TURN - self.estimate, self.estimate)
        distance = np.minimum(2 / np.sqrt(self.totals), room)
        for _ in range(_ROUNDS):
            angle: Any = np.clip(self.estimate + direction * distance, 0, _QUARTER_TURN - 1e-4)
            self._refit_others(angle)
            deviance, slope = self._deviance(angle)
            # Newton's step on log(deviance) against log(distance), which is almost a line.
            power = np.clip(direction * distance * slope / deviance, 1.8, 4)
            factor = (self._critical_deviance(angle, direction) / deviance) ** (1 / power)
            distance = np.minimum(distance * np.clip(factor, 0.4, 2.5), room)
        return np.sin(self.estimate + direction * distance) ** 2

    def _critical_deviance(self, angle: Floats, direction: NDArray[np.intp]) -> Floats:
        """The chi-squared quantile, corrected for the two effects of the boundary at zero.

        A truth near zero can be missed from one side only, so that side takes the whole 5%. And
        absent signatures can take mutations from a dominant one but never give any, so its upper
        bound needs more room; that allowance was set on simulated mixtures.
        """
        estimate = np.sin(self.estimate) ** 2
        from_zero = np.sin(angle) ** 2 / np.maximum(estimate, 1e-12)
        below = _ONE_SIDED_Z + (_TWO_SIDED_Z - _ONE_SIDED_Z) * from_zero
        above = _TWO_SIDED_Z + _DOMINANCE_ALLOWANCE * estimate * np.log(len(self.roots))
        return np.where(direction > 0, above, below) ** 2

    def _refit_others(self, angle: Floats) -> None:
        """Expectation-maximisation with Nesterov momentum, the held signature fixed."""
        fixed, rest = np.sin(angle).astype(self.dtype), np.cos(angle).astype(self.dtype)
        momentum = 1 - 1 / self.steps
        roots = self._place(self.roots, fixed, rest)
        velocity = self.velocity
        for _ in range(self.steps):
            ahead = roots + velocity
            np.maximum(ahead, self.floor, out=ahead)
            ahead.ravel()[self.held] = fixed
            ahead *= ahead
            expected = self.signatures @ ahead
            ahead *= self.signatures.T @ np.divide(self.shares, expected, out=expected)
            moved = self._place(np.sqrt(ahead, out=ahead), fixed, rest)
            np.subtract(moved, roots, out=velocity)
            velocity *= momentum
            roots = moved
        self.roots = roots

    def _place(self, roots: Floats, fixed: Floats, rest: Floats) -> Floats:
        """Scale the other signatures to fill what the held one leaves."""
        roots.ravel()[self.held] = 0
        roots *= rest / np.sqrt(np.einsum("ij,ij->j", roots, roots))
        roots.ravel()[self.held] = fixed
        return roots

    def _deviance(self, angle: Floats) -> tuple[Floats, Floats]:
        """Twice the log-likelihood lost, and its derivative by the held angle."""
        expected = self.signatures @ self.roots**2
        lost = np.einsum("ij,ij->j", self.shares, np.log(self.best / expected))
        pull = (self.signatures.T @ (self.shares / expected)).ravel()[self.held]
        slope = 4 * self.totals * (1 - pull) * np.tan(angle)
        return np.maximum(2 * self.totals * lost, 1e-6), slope
