"""The second paper's model: a top-K tile scorer, then an RNN over each slide's top K tiles."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from histo.tiles.bags import Tiles, embed_rows, score_rows
from histo.tiles.epochs import History, positive_weights, run_epochs, tune_score, weighted_loss
from histo.tiles.recipes import Schedule, TopK
from histo.tiles.scorers import TileScorer
from histo.tiles.topk import Labelled, best_rows, train_top_k

STATE = 128


class Aggregator(nn.Module):
    """A ReLU recurrence over a slide's tiles, best first, read out after the last of them."""

    def __init__(self, width: int, seed: int = 0) -> None:
        super().__init__()
        self.recurrence = nn.RNN(width, STATE, nonlinearity="relu", batch_first=True)
        self.output = nn.Linear(STATE, 1)
        generator = torch.Generator().manual_seed(seed)
        for weights in self.parameters():
            bound = weights.shape[-1] ** -0.5 if weights.ndim > 1 else 0.0
            nn.init.uniform_(weights, -bound, bound, generator=generator)

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        """Give logits (slides x 1); what pads a slide beyond its length has no effect."""
        states, _ = self.recurrence(features)
        return self.output(states[torch.arange(len(states)), lengths - 1])


class TopKRNN(nn.Module):
    """A tile scorer and the aggregator of its top `k` tiles."""

    def __init__(self, scorer: TileScorer, k: int, seed: int = 0) -> None:
        super().__init__()
        self.scorer, self.k = scorer, k
        self.aggregator = Aggregator(scorer.head.in_features, seed)

    def fit(
        self,
        train: Labelled,
        tune: Labelled,
        recipes: tuple[TopK, Schedule],
        *,
        seed: int = 0,
        checkpoints: Path | None = None,
    ) -> tuple[History, History]:
        """Train the scorer, fix it, then train the aggregator on the same slides."""
        checkpoint = checkpoints / "top-k.safetensors" if checkpoints else None
        of_tiles = train_top_k(self.scorer, train, tune, recipes[0], seed=seed, checkpoint=checkpoint)
        return of_tiles, self._fit_aggregator(train, tune, recipes[1], seed)

    @torch.no_grad()
    def logits(self, bags: Sequence[Tiles]) -> np.ndarray:
        """Give one logit for each bag."""
        return self.aggregator(*self._top_features(bags))[:, 0].cpu().numpy()

    @torch.no_grad()
    def _top_features(self, bags: Sequence[Tiles]) -> tuple[Tensor, Tensor]:
        scores = score_rows(self.scorer, bags, [np.arange(len(bag)) for bag in bags])
        rows = [np.sort(best_rows(logits[:, 0], self.k)) for logits in scores]
        ranked = [
            torch.from_numpy(features[best_rows(logits[top, 0], self.k)])
            for features, logits, top in zip(embed_rows(self.scorer, bags, rows), scores, rows, strict=True)
        ]
        padded = nn.utils.rnn.pad_sequence(ranked, batch_first=True).to(self.scorer.device)
        return self.scorer.standardise(padded), torch.tensor([len(top) for top in rows])

    def _fit_aggregator(self, train: Labelled, tune: Labelled, schedule: Schedule, seed: int) -> History:
        features, lengths = self._top_features(train.bags)
        of_tune = self._top_features(tune.bags)
        targets = torch.as_tensor(train.targets).to(features)
        weights = positive_weights(train.targets, schedule.positive_weight)
        positive = torch.as_tensor(weights).to(features)

        def train_epoch(epoch: int, optimiser: torch.optim.Optimizer) -> None:
            order = np.random.default_rng([seed, epoch]).permutation(len(features))
            for batch in torch.from_numpy(order).split(schedule.batch_size):
                optimiser.zero_grad()
                logits = self.aggregator(features[batch], lengths[batch])
                weighted_loss(logits, targets[batch], positive).backward()
                optimiser.step()

        @torch.no_grad()
        def score() -> float:
            logits = self.aggregator(*of_tune).cpu().numpy()
            return tune_score(logits, tune.targets, schedule.criterion)

        return run_epochs(self.aggregator, schedule, train_epoch, score)
