"""The blend's attention networks: small, trained on sampled tiles, and stopped together."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from histo.models.base import FitSettings, FoldData
from histo.models.losses import bag_loss
from histo.tiles.epochs import run_epochs
from histo.tiles.recipes import Schedule

HIDDEN = 32
DROPOUT = 0.25
MOST_DRAWN = 64
STEPS_PER_EPOCH = 20
TILES_PER_STEP = 4096
EPOCHS = 15
PATIENCE = 2
LEARNING_RATE = 0.01
WEIGHT_DECAY = 0.3
#: Adam moves each weight alike, so wider inputs are scaled down to move a unit no faster.
REFERENCE_WIDTH = 192


class LeanAttention(nn.Module):
    """One hidden layer gives each tile a score, and a weight that also rises with that score."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(width, HIDDEN)
        self.heads = nn.Linear(HIDDEN, 2)
        self.gain = min(1.0, (REFERENCE_WIDTH / width) ** 0.5)
        # A stored model is built without values, and drawing them there takes seconds of imports.
        if not self.hidden.weight.is_meta:
            nn.init.normal_(self.hidden.weight, std=0.5 / width**0.5 / self.gain)
        for zero in (self.hidden.bias, self.heads.weight, self.heads.bias):
            nn.init.zeros_(zero)

    def embed(self, tiles: Tensor) -> Tensor:
        return torch.relu(self.hidden(tiles) * self.gain)

    def read_out(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """Give each tile's attention logit and score."""
        focus, scores = self.heads(vectors).unbind(-1)
        return focus + scores, scores

    def forward(self, tiles: Tensor) -> Tensor:
        """Score bags of equal size (... x tiles x width)."""
        vectors = self.embed(tiles)
        if self.training:
            kept = torch.rand_like(vectors[..., :1, :]) >= DROPOUT
            vectors = vectors * (kept / (1 - DROPOUT))
        logits, scores = self.read_out(vectors)
        return (logits.softmax(-1) * scores).sum(-1)


@dataclass(frozen=True)
class Samples:
    """The standardised sample of each bag, end to end."""

    tiles: Tensor
    sizes: Tensor

    def draw(self, bags: Tensor, count: int) -> Tensor:
        """Draw `count` tiles, with replacement, from each of `bags`."""
        starts = self.sizes.cumsum(0) - self.sizes
        offsets = torch.randint(2**31, (len(bags), count)) % self.sizes[bags, None]
        rows = (starts[bags, None] + offsets).flatten().to(self.tiles.device)
        return self.tiles.index_select(0, rows).view(len(bags), count, -1)

    def by_bag(self) -> tuple[Tensor, ...]:
        return self.tiles.split(self.sizes.tolist())


def fit_networks(
    networks: nn.ModuleList, samples: Samples, data: FoldData, settings: FitSettings
) -> tuple[np.ndarray, int]:
    """Train a network for each rotation; give the held-out scores and the epoch chosen.

    One epoch is chosen for all, on their pooled held-out cases: a third of a small cohort is too
    few to choose on.
    """
    rotations = list(zip(networks, data.rotations(), strict=True))
    bags = samples.by_bag()
    targets = torch.from_numpy(data.targets).to(samples.tiles)
    drawn = min(MOST_DRAWN, max(4, int(samples.sizes.median()) // 2))
    batch = min(256, TILES_PER_STEP // drawn)
    schedule = Schedule(settings.epochs or EPOCHS, LEARNING_RATE, WEIGHT_DECAY, batch, patience=PATIENCE)
    prevalence = None if settings.continuous else float(data.targets.mean())
    by_epoch = [np.zeros(len(bags))]

    def train_epoch(_epoch: int, optimiser: torch.optim.Optimizer) -> None:
        networks.train()
        for _ in range(STEPS_PER_EPOCH):
            optimiser.zero_grad()
            for network, (train, _) in rotations:
                rows = torch.from_numpy(train)[torch.randperm(len(train))[:batch]]
                bag_loss(network(samples.draw(rows, drawn)), targets[rows], prevalence).backward()
            optimiser.step()

    @torch.no_grad()
    def tune_score() -> float:
        networks.eval()
        held_out = np.full(len(bags), np.nan)
        for network, (_, tune) in rotations:
            held_out[tune] = torch.stack([network(bags[row]) for row in tune]).numpy(force=True)
        by_epoch.append(held_out)
        return -_correlation(held_out, data.targets)

    best = run_epochs(networks, schedule, train_epoch, tune_score).best_epoch
    return by_epoch[best], best


def _correlation(scores: np.ndarray, targets: np.ndarray) -> float:
    known = ~np.isnan(scores)
    if np.ptp(scores[known]) == 0 or np.ptp(targets[known]) == 0:
        return 0.0
    return float(np.corrcoef(scores[known], targets[known])[0, 1])
