"""The epoch loop that the tile scorer and the RNN share: weights, best epoch, resumption."""

import copy
import json
import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from histo.tiles.recipes import Schedule
from labels.core.files import atomic_path
from labels.core.progress import progress

SECONDS_BETWEEN_CHECKPOINTS = 20.0
OPTIMISERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adamw": partial(torch.optim.AdamW, fused=True),
    "adam": partial(torch.optim.Adam, fused=True),
    "nesterov": partial(torch.optim.SGD, momentum=0.9, nesterov=True),
}


@dataclass
class History:
    """The tune score after each epoch, lower being better; entry 0 is before any training."""

    tune_scores: list[float] = field(default_factory=list)
    best_epoch: int = 0

    def is_finished(self, schedule: Schedule) -> bool:
        epochs = len(self.tune_scores) - 1
        return epochs >= schedule.epochs or epochs - self.best_epoch >= (schedule.patience or math.inf)


def positive_weights(targets: np.ndarray, share: float | None = None) -> np.ndarray:
    """Give the weight of a positive in each class; a negative weighs 1 minus that."""
    if share is not None:
        return np.full(targets.shape[1], share)
    return np.clip(1 - np.nanmean(targets, axis=0), 0.01, 0.99)


def weighted_loss(logits: Tensor, targets: Tensor, positive: Tensor) -> Tensor:
    """Average the cross-entropy over the targets that are not NaN."""
    known = targets.nan_to_num()
    weights = torch.where(known > 0, positive, 1 - positive) * ~targets.isnan()
    losses = nn.functional.binary_cross_entropy_with_logits(logits, known, reduction="none")
    return (losses * weights).sum() / weights.sum()


def tune_score(logits: np.ndarray, targets: np.ndarray, criterion: str) -> float:
    """Average the loss, or the error at 0.5, with equal weight on positives and negatives."""
    margins = np.where(targets == 1, logits, -logits)
    costs = np.logaddexp(0, -margins) if criterion == "loss" else margins <= 0
    classes = list(zip(costs.T, targets.T, strict=True))
    groups = [cost[target == side] for cost, target in classes for side in (0, 1)]
    return float(np.mean([group.mean() for group in groups if len(group)]))


def run_epochs(
    network: nn.Module,
    schedule: Schedule,
    train: Callable[[int, torch.optim.Optimizer], None],
    score: Callable[[], float],
    *,
    start: Callable[[], None] | None = None,
    checkpoint: Path | None = None,
    carried: dict[str, Tensor] | None = None,
) -> History:
    """Call `train` for each epoch, and leave `network` as it was when `score` was lowest.

    `start` prepares the network, which then competes as epoch 0. `carried` is what `train` keeps
    between epochs. A `checkpoint` that exists is resumed, so its name must identify the job.
    """
    optimiser = OPTIMISERS[schedule.optimiser](
        network.parameters(), lr=schedule.learning_rate, weight_decay=schedule.weight_decay
    )
    state = _State(network, optimiser, carried or {})
    if checkpoint is not None and checkpoint.exists():
        state.load(checkpoint)
    saved_at = time.monotonic()
    for epoch in progress(range(len(state.history.tune_scores), schedule.epochs + 1), what="Epochs"):
        if state.history.is_finished(schedule):
            break
        if epoch:
            # cuDNN's quickest gradients add up in no fixed order, so a seed would not repeat its result.
            with torch.backends.cudnn.flags(enabled=True, deterministic=True):
                train(epoch, optimiser)
        elif start is not None:
            start()
        state.record(score() if epoch or start is not None else math.inf)
        due = time.monotonic() - saved_at >= SECONDS_BETWEEN_CHECKPOINTS
        if checkpoint is not None and (due or state.history.is_finished(schedule)):
            state.save(checkpoint)
            saved_at = time.monotonic()
    network.load_state_dict(state.best)
    network.eval()
    return state.history


@dataclass
class _State:
    network: nn.Module
    optimiser: torch.optim.Optimizer
    carried: dict[str, Tensor]
    history: History = field(default_factory=History)
    best: dict[str, Tensor] = field(default_factory=dict)

    def record(self, score: float) -> None:
        scores = self.history.tune_scores
        if not scores or score <= scores[self.history.best_epoch]:
            self.history.best_epoch = len(scores)
            self.best = copy.deepcopy(self.network.state_dict())
        scores.append(score)

    def save(self, path: Path) -> None:
        parts = {"network": self.network.state_dict(), "best": self.best, "carried": self.carried}
        parts |= {str(index): part for index, part in self.optimiser.state_dict()["state"].items()}
        tensors = {
            f"{group}/{name}": tensor.contiguous()
            for group, part in parts.items()
            for name, tensor in part.items()
        }
        with atomic_path(path) as staged:
            save_file(tensors, staged, {"history": json.dumps(asdict(self.history))})

    def load(self, path: Path) -> None:
        parts: dict[str, dict[str, Tensor]] = {}
        with safe_open(path, "pt") as stored:
            self.history = History(**json.loads(stored.metadata()["history"]))
            for key, tensor in stored.get_tensors().items():
                group, name = key.split("/")
                parts.setdefault(group, {})[name] = tensor
        self.network.load_state_dict(parts.pop("network"))
        self.best = parts.pop("best")
        for name, tensor in parts.pop("carried", {}).items():
            self.carried[name].copy_(tensor)
        # The fused optimisers need each moment laid out like its parameter (channels last).
        parameters = list(self.network.parameters())
        moments = {
            int(index): {
                name: torch.empty_like(parameters[int(index)]).copy_(moment) if moment.ndim else moment
                for name, moment in part.items()
            }
            for index, part in parts.items()
        }
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
