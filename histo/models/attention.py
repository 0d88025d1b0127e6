"""The first paper's attention aggregator, with its recipe and a quicker one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from histo.features.bags import Bag, Memory, in_blocks
from histo.models.base import Fit, FitSettings, FoldData, Scorer, TileView
from histo.models.losses import bag_loss, seeded
from histo.models.ridge import standardise
from histo.tiles.epochs import run_epochs
from histo.tiles.recipes import Schedule
from labels.core.progress import progress

HIDDEN = 512
HEADS = 4
#: The published network has four outputs, and 529,413 parameters with them. The first is the call.
OUTPUTS = 4
DROPOUT = 0.2
HALVE_EVERY = 40
PAREJA = Schedule(128, 1e-3, 0.0, 16, "adam")
QUICK = Schedule(40, 2e-4, 1e-2, 16, patience=5)
MOST_DRAWN = 128
TILES_AT_ONCE = 16_384


class Attention(Scorer):
    """Two per-tile layers with one PReLU; four heads, keyed on the first, pool the second."""

    centre: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.config = {"width": width}
        self.first, self.second = nn.Linear(width, HIDDEN), nn.Linear(HIDDEN, HIDDEN)
        self.activation, self.dropout = nn.PReLU(), nn.Dropout(DROPOUT)
        self.heads = nn.Linear(HIDDEN, HEADS, bias=False)
        self.output = nn.Linear(HIDDEN, OUTPUTS)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def forward(self, bags: Sequence[Tensor]) -> Tensor:
        """Give a logit for each bag. Bags go through the layers end to end, with no padding."""
        logits, values = self._tile_layers(torch.cat(list(bags)))
        # The output is linear, so tiles' scores can be pooled in place of their 512 values.
        by_bag = torch.column_stack([logits, self._tile_scores(values)]).split(list(map(len, bags)))
        pooled = [(bag[:, :HEADS].softmax(0) * bag[:, HEADS:]).sum() for bag in by_bag]
        return torch.stack(pooled) + self.output.bias[0]

    def _forward_bags(self, bags: Sequence[Bag]) -> Tensor:
        return self([bag.read(self.centre.device) for bag in bags])

    def _tile_layers(self, tiles: Tensor) -> tuple[Tensor, Tensor]:
        tiles = (tiles.to(self.centre) - self.centre).div_(self.scale)
        keys = self.dropout(self.activation(self.first(tiles)))
        return self.heads(keys), self.dropout(self.activation(self.second(keys)))

    def _tile_scores(self, values: Tensor) -> Tensor:
        return values @ self.output.weight[0]

    @torch.no_grad()
    def score(self, bags: Sequence[Bag]) -> np.ndarray:
        self.eval()
        blocks = in_blocks(bags, TILES_AT_ONCE)
        scores = [self._forward_bags(bags[block]) for block in blocks]
        return torch.cat(scores).double().numpy(force=True)

    @torch.no_grad()
    def explain(self, bag: Bag) -> TileView:
        logits, values = self.eval()._tile_layers(bag.read())
        alone = HEADS * self._tile_scores(values) + self.output.bias[0]
        views = logits.softmax(0).mean(1), alone, values
        return TileView(*(view.numpy(force=True) for view in views))

    @classmethod
    def fit(cls, data: FoldData, settings: FitSettings) -> Fit:
        exact = settings.protocol == "pareja"
        schedule = PAREJA if exact else QUICK
        schedule = replace(schedule, epochs=settings.epochs or schedule.epochs)
        (bags, targets), (tune, truth) = data.take(data.train), data.take(data.tune)
        with seeded(settings.seed, settings.device):
            model = cls(len(bags[0].digest.mean))
        if not exact:
            _, model.centre, model.scale = standardise(torch.cat([b.digest.sample for b in bags]))
            tune = [Bag.of(bag.digest.sample.numpy()) for bag in tune]
        elif settings.device != "cpu":
            # Sending every tile in every epoch would take far longer than learning from it.
            torch.cuda.empty_cache()
            room = Memory(torch.cuda.mem_get_info(settings.device)[0] // 2)
            bags, tune = ([bag.kept_on(settings.device, room) for bag in part] for part in (bags, tune))
        model.to(settings.device)

        def train_epoch(epoch: int, optimiser: torch.optim.Optimizer) -> None:
            for group in optimiser.param_groups:
                group["lr"] = schedule.learning_rate * 0.5 ** ((epoch - 1) // HALVE_EVERY)
            # Each epoch has its own seed, so that a resumed fit repeats an unbroken one.
            with seeded(settings.seed * 10_000 + epoch, settings.device):
                batches = torch.randperm(len(bags)).split(schedule.batch_size)
                for batch in progress(batches, what=f"Epoch {epoch}", unit="batch"):
                    chosen = [bags[row] if exact else _draw(bags[row]) for row in batch.tolist()]
                    optimiser.zero_grad()
                    model._add_gradients(chosen, targets[batch.numpy()], settings.continuous)
                    optimiser.step()

        def tune_score() -> float:
            return -tune_merit(model.score(tune), truth, settings.continuous)

        saved = settings.checkpoints / "attention.safetensors" if settings.checkpoints else None
        history = run_epochs(model, schedule, train_epoch, tune_score, checkpoint=saved)
        return Fit.on_tune(model, data, {"epoch": history.best_epoch})

    def _add_gradients(self, bags: Sequence[Bag], targets: np.ndarray, continuous: bool) -> None:
        """Add up a batch's gradient block by block: 16 whole slides do not fit in memory at once."""
        self.train()
        for block in in_blocks(bags, TILES_AT_ONCE):
            scores = self._forward_bags(bags[block])
            wanted = torch.from_numpy(targets[block]).to(scores)
            loss = bag_loss(scores, wanted, None if continuous else 0.5)
            (loss * len(scores) / len(bags)).backward()


def _draw(bag: Bag) -> Bag:
    sample = bag.digest.sample
    count = min(MOST_DRAWN, (len(sample) + 1) // 2)
    return Bag.of(sample[torch.randperm(len(sample))[:count]].numpy())


def tune_merit(scores: np.ndarray, truth: np.ndarray, continuous: bool) -> float:
    """Give what picks the checkpoint: average precision + AUC, or minus the squared error."""
    from sklearn.metrics import average_precision_score, roc_auc_score

    if continuous:
        return -float(np.mean((scores - truth) ** 2))
    return float(average_precision_score(truth, scores) + roc_auc_score(truth, scores))
