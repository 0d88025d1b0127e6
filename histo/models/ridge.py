"""Ridge regression whose penalty is chosen by rotating the tune part."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from histo.models.base import FoldData

#: In units of a case's squared length, which is 1 on average.
PENALTIES = (0.03, 0.1, 0.3, 1.0, 3.0)


@dataclass(frozen=True)
class Ridge:
    """A score of `features @ weights + bias`, and each case's score while it was held out."""

    weights: Tensor
    bias: Tensor
    held_out: np.ndarray


def standardise(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Centre and scale each column in place; give the rows, the centres and the scales."""
    centre = rows.mean(0)
    rows -= centre
    scale = torch.sqrt(sum(block.square().sum(0) for block in rows.split(1024)) / len(rows))
    # Scaling up a column that barely varies would turn its rounding errors into a feature.
    scale = torch.maximum(scale, torch.maximum(scale.mean() * 1e-2, centre.abs() * 1e-5))
    scale[scale == 0] = 1
    return rows.div_(scale), centre, scale


def fit_ridge(features: Tensor, emphasis: Tensor, data: FoldData) -> Ridge:
    """Regress the targets on `features`; a column's `emphasis` is its share of the prior variance."""
    rows, centre, scale = standardise(features.double())
    share = (emphasis / emphasis.sum()).sqrt().to(rows)
    rows *= share
    targets = torch.from_numpy(data.targets).to(rows)
    held_out = rows.new_full((len(rows), len(PENALTIES)), torch.nan)
    for train, tune in data.rotations():
        held_out[tune] = rows[tune] @ _solve(rows[train], targets[train], PENALTIES)
    errors = (held_out - (targets - targets.mean())[:, None]).square().nanmean(0)
    best = int(errors.argmin())
    weights = _solve(rows, targets, PENALTIES[best : best + 1])[:, 0] * share / scale
    return Ridge(weights, -weights @ centre, held_out[:, best].numpy(force=True))


def _solve(rows: Tensor, targets: Tensor, penalties: tuple[float, ...]) -> Tensor:
    """Give a column of weights for each penalty, from the smaller of the two Gram matrices."""
    rows, targets = rows - rows.mean(0), (targets - targets.mean())[:, None]
    wide = rows.shape[1] > len(rows)
    gram, right = (rows @ rows.T, targets) if wide else (rows.T @ rows, rows.T @ targets)
    diagonal, columns = gram.diagonal().clone(), []
    for penalty in penalties:
        gram.diagonal().copy_(diagonal + penalty)
        columns.append(torch.cholesky_solve(right, torch.linalg.cholesky(gram)))
    solutions = torch.cat(columns, dim=1)
    return rows.T @ solutions if wide else solutions
