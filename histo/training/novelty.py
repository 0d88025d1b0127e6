"""How far a bag's mean features lie from those of the training cohort."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from histo.models.ridge import standardise

MOST_COMPONENTS = 32
CASES_PER_COMPONENT = 10
CHECKS = 5
USUAL_SHARE = 0.99


@dataclass(frozen=True)
class Novelty:
    """A Mahalanobis distance: leading components by their own variance, the rest by their mean."""

    centre: Tensor
    scale: Tensor
    components: Tensor
    #: Of each component, then of a direction outside them.
    variances: Tensor
    #: The distance that 99% of the training cases stayed within, each while held out.
    limit: Tensor

    def of(self, means: Tensor) -> np.ndarray:
        """Give distances in units of the limit: above 1 is unlike the training data."""
        rows = (means.float() - self.centre) / self.scale
        inside = rows @ self.components
        outside = (rows - inside @ self.components.T).square().sum(1) / self.variances[-1]
        return (((inside.square() / self.variances[:-1]).sum(1) + outside).sqrt() / self.limit).numpy()


def fit_novelty(means: Tensor) -> Novelty:
    """Learn the training cohort from its bags' means (cases x width)."""
    turn = torch.arange(len(means)) % CHECKS
    held_out = [_fit(means[turn != check]).of(means[turn == check]) for check in range(CHECKS)]
    return _fit(means, max(float(np.quantile(np.concatenate(held_out), USUAL_SHARE)), 1e-6))


def _fit(means: Tensor, limit: float = 1.0) -> Novelty:
    rows, centre, scale = standardise(means.float().clone())
    cases, width = rows.shape
    count = max(1, min(MOST_COMPONENTS, cases // CASES_PER_COMPONENT, width - 1))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        _, lengths, components = torch.svd_lowrank(rows, q=count, niter=4)
    inside = lengths.square() / cases
    outside = (rows.square().sum() / cases - inside.sum()) / max(1, width - count)
    variances = torch.cat([inside, outside[None]]).clamp(min=1e-3)
    return Novelty(centre, scale, components.contiguous(), variances, torch.tensor(limit))
