"""The second paper's model: a top-K tile scorer, then an RNN over each slide's top K tiles."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from histo.models.base import Fit, FitSettings, FoldData, Scorer, TileView
from histo.tiles import recipes
from histo.tiles.bags import Tiles, embed_rows, score_rows
from histo.tiles.epochs import History, positive_weights, run_epochs, tune_score, weighted_loss
from histo.tiles.scorers import PixelScorer, TileScorer
from histo.tiles.topk import Labelled, best_rows, train_top_k

STATE = 128


class Aggregator(nn.Module):
    """A ReLU recurrence over a slide's tiles, best first, read out after the last of them."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.recurrence = nn.RNN(width, STATE, nonlinearity="relu", batch_first=True)
        self.output = nn.Linear(STATE, 1)

    def initialise(self, seed: int) -> None:
        generator = torch.Generator().manual_seed(seed)
        for weights in self.parameters():
            bound = weights.shape[-1] ** -0.5 if weights.ndim > 1 else 0.0
            nn.init.uniform_(weights, -bound, bound, generator=generator)

    @torch.no_grad()
    def start_as_mean(self, head: nn.Linear, k: int) -> None:
        """Start by averaging the tiles' logits, which a small cohort could not teach a random RNN.

        The first two units hold the positive and the negative part of the running sum.
        """
        rnn, signs = self.recurrence, head.weight.new_tensor([1, -1])
        rnn.weight_ih_l0[:2] = signs[:, None] * head.weight
        rnn.bias_ih_l0[:2] = signs * head.bias
        rnn.weight_hh_l0[:2] = 0
        rnn.weight_hh_l0[:2, :2] = signs[:, None] * signs
        self.output.weight.zero_()
        self.output.weight[0, :2] = signs / k

    def last_states(self, features: Tensor, lengths: Tensor) -> Tensor:
        """Give each slide's state after its last tile; what pads it beyond that has no effect."""
        states, _ = self.recurrence(features)
        return states[torch.arange(len(states)), lengths - 1]

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        return self.output(self.last_states(features, lengths))


class TopKRNN(Scorer):
    """A tile scorer and the aggregator of its top `k` tiles. With an `encoder`, it reads pixels."""

    takes_continuous = False

    def __init__(self, width: int, k: int, encoder: str | None = None, body: nn.Module | None = None) -> None:
        """`body` is the encoder with its starting weights; a stored model brings its own."""
        super().__init__()
        if not 1 <= k <= recipes.MOST_K:
            raise ValueError(f"k must be from 1 to {recipes.MOST_K:,}")
        self.config, self.k = {"width": width, "k": k, "encoder": encoder}, k
        if encoder is not None and body is None:
            body = _network(encoder, pretrained=False)
        self.tiles = TileScorer(width, 1) if body is None else PixelScorer(body, width, 1)
        self.aggregator = Aggregator(width)

    @classmethod
    def fit(cls, data: FoldData, settings: FitSettings) -> Fit:
        """Train the tile scorer, fix it, then train the aggregator on the same slides."""
        train, tune = (Labelled(bags, y[:, None]) for bags, y in map(data.take, (data.train, data.tune)))
        body = _network(settings.encoder, settings.weights) if settings.encoder else None
        width = train.bags[0][np.arange(1)].shape[1] if body is None else body.width
        model = cls(width, settings.top_k, settings.encoder, body)
        model.aggregator.initialise(settings.seed)
        model.to(settings.device)
        of_tiles, of_rnn = _recipes(settings)
        checkpoint = settings.checkpoints and settings.checkpoints / "top-k.safetensors"
        tiles = train_top_k(model.tiles, train, tune, of_tiles, seed=settings.seed, checkpoint=checkpoint)
        held_out = np.full(len(data.bags), np.nan)
        rnn, held_out[data.tune] = model._fit_aggregator(
            train, tune, of_rnn, of_tiles.warm_start, settings.seed
        )
        return Fit(model, held_out, {"epoch": tiles.best_epoch, "rnn_epoch": rnn.best_epoch})

    @classmethod
    def restore(cls, config: dict[str, Any], tensors: dict[str, Tensor]) -> Self:
        if (config["width"],) != tensors["tiles.standardise.mean"].shape:
            raise ValueError("its width is not that of its weights")
        model = cls(config["width"], config["k"], config["encoder"])
        model.load_state_dict(tensors)
        return model.eval()

    def on_features(self) -> "TopKRNN":
        """The same model, for tiles that its network has already embedded."""
        twin = TopKRNN(self.config["width"], self.k)
        twin.tiles, twin.aggregator = self.tiles.on_features(), self.aggregator
        return twin

    @torch.no_grad()
    def score(self, bags: Sequence[Tiles]) -> np.ndarray:
        return self.aggregator(*self._top_features(bags))[:, 0].cpu().numpy()

    @torch.no_grad()
    def explain(self, bag: Tiles) -> TileView:
        """The top K share the attention; a tile's score is that of a slide of K such tiles."""
        embedded = torch.from_numpy(embed_rows(self.tiles, [bag], [np.arange(len(bag))])[0])
        features = self.tiles.standardise(embedded.to(self.tiles.device))
        top = best_rows(self.tiles.head(features)[:, 0].cpu().numpy(), self.k)
        attention = np.bincount(top, minlength=len(bag)) / len(top)
        states = torch.cat(
            [
                self.aggregator.recurrence(part[:, None].repeat(1, len(top), 1))[1][0]
                for part in features.split(max(1, 8192 // len(top)))
            ]
        )
        return TileView(attention, self.aggregator.output(states)[:, 0].cpu().numpy(), states.cpu().numpy())

    @torch.no_grad()
    def _top_features(self, bags: Sequence[Tiles]) -> tuple[Tensor, Tensor]:
        """Give the features of each bag's top K, best first and padded, and how many there are."""
        scores = score_rows(self.tiles, bags, [np.arange(len(bag)) for bag in bags])
        rows = [np.sort(best_rows(logits[:, 0], self.k)) for logits in scores]
        ranked = [
            torch.from_numpy(features[best_rows(logits[top, 0], self.k)])
            for features, logits, top in zip(embed_rows(self.tiles, bags, rows), scores, rows, strict=True)
        ]
        padded = nn.utils.rnn.pad_sequence(ranked, batch_first=True).to(self.tiles.device)
        return self.tiles.standardise(padded), torch.tensor([len(top) for top in rows])

    def _fit_aggregator(
        self, train: Labelled, tune: Labelled, schedule: recipes.Schedule, warm_start: bool, seed: int
    ) -> tuple[History, np.ndarray]:
        """Give the history, and the tune bags' logits at the best epoch."""
        features, lengths = self._top_features(train.bags)
        of_tune = self._top_features(tune.bags)
        targets = torch.as_tensor(train.targets).to(features)
        positive = torch.as_tensor(positive_weights(train.targets, schedule.positive_weight)).to(features)

        def train_epoch(epoch: int, optimiser: torch.optim.Optimizer) -> None:
            order = np.random.default_rng([seed, epoch]).permutation(len(features))
            for batch in torch.from_numpy(order).split(schedule.batch_size):
                optimiser.zero_grad()
                logits = self.aggregator(features[batch], lengths[batch])
                weighted_loss(logits, targets[batch], positive).backward()
                optimiser.step()

        @torch.no_grad()
        def tune_logits() -> np.ndarray:
            return self.aggregator(*of_tune).cpu().numpy()

        def score() -> float:
            return tune_score(tune_logits(), tune.targets, schedule.criterion)

        start = partial(self.aggregator.start_as_mean, self.tiles.head, self.k) if warm_start else None
        return run_epochs(self.aggregator, schedule, train_epoch, score, start=start), tune_logits()[:, 0]


def _network(encoder: str, weights: str | None = None, *, pretrained: bool = True) -> Any:
    # timm takes seconds to import, and frozen features do without it.
    from histo.encoders.networks import build_network

    return build_network(encoder, weights, pretrained=pretrained)


def _recipes(settings: FitSettings) -> tuple[recipes.TopK, recipes.Schedule]:
    if settings.protocol == "valieris":
        of_tiles, of_rnn = recipes.VALIERIS_TILES, recipes.VALIERIS_RNN
    else:
        of_tiles, of_rnn = recipes.ON_PIXELS if settings.encoder else recipes.ON_FEATURES, recipes.RNN
    return replace(of_tiles, k=settings.top_k).lasting(settings.epochs), of_rnn
