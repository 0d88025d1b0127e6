"""Top-K multiple-instance training: score tiles, train on each slide's best K, repeat.

It serves both papers, from pixels or from frozen features, with one class or several.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from histo.tiles.bags import Tiles, embed_rows, sample_rows, score_rows
from histo.tiles.epochs import History, positive_weights, run_epochs, tune_score, weighted_loss
from histo.tiles.recipes import ON_FEATURES, TopK
from histo.tiles.scorers import PixelScorer, TileScorer

WARM_START_TILES = 100_000
WARM_START_TILES_PER_BAG = 256
SHUFFLE_BYTES = 2**28


@dataclass(frozen=True)
class Labelled:
    """Bags, none empty, and their targets (bags x classes): 1, 0, or NaN where unknown."""

    bags: Sequence[Tiles]
    targets: np.ndarray


def train_top_k(
    scorer: TileScorer,
    train: Labelled,
    tune: Labelled,
    recipe: TopK,
    *,
    seed: int = 0,
    checkpoint: Path | None = None,
) -> History:
    """Train `scorer` in place, and leave it at the epoch that did best on the `tune` bags."""
    trainer = _Trainer(scorer, train, tune, recipe, seed)
    return run_epochs(
        scorer,
        recipe.schedule,
        trainer.train_epoch,
        trainer.score_tune_bags,
        start=trainer.warm_start if recipe.warm_start else None,
        checkpoint=checkpoint,
        carried={"winners": trainer.winners},
    )


def best_rows(logits: np.ndarray, k: int) -> np.ndarray:
    """Give the positions of the `k` highest logits along the first axis, highest first."""
    return np.argsort(-logits, axis=0, kind="stable")[:k]


class _Trainer:
    def __init__(self, scorer: TileScorer, train: Labelled, tune: Labelled, recipe: TopK, seed: int) -> None:
        self.scorer, self.train, self.tune, self.recipe = scorer, train, tune, recipe
        self.seed = seed
        weights = positive_weights(train.targets, recipe.schedule.positive_weight)
        self.positive = torch.tensor(weights, dtype=torch.float32, device=scorer.device)
        rng = np.random.default_rng(seed)
        self.tune_rows = [sample_rows(bag, recipe.candidates, rng) for bag in tune.bags]
        # Each bag's top rows for each class, with -1 where it has fewer than K.
        self.winners = torch.full((len(train.bags), recipe.k, train.targets.shape[1]), -1)

    def warm_start(self) -> None:
        """Give the head a useful first ranking, so that epoch 1 does not train on noise."""
        train = self._frozen_sample(self.train)
        _point_at_positive_bags(self.scorer, train)
        _centre_between_classes(self.scorer, train, self.recipe.k)
        if isinstance(self.scorer, PixelScorer):
            linear = self.scorer.on_features()
            recipe = replace(ON_FEATURES, k=self.recipe.k)
            train_top_k(linear, train, self._frozen_sample(self.tune), recipe, seed=self.seed)

    def train_epoch(self, epoch: int, optimiser: torch.optim.Optimizer) -> None:
        rng = np.random.default_rng([self.seed, epoch])
        generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
        self._choose_winners(rng)
        self.scorer.train()
        if self.recipe.warm_start:
            _freeze_batch_norm(self.scorer)
        for tiles, targets in self._batches(rng):
            seen = self.scorer.augment(tiles, generator) if self.recipe.augment else tiles
            optimiser.zero_grad()
            weighted_loss(self.scorer(seen), targets, self.positive).backward()
            optimiser.step()

    def score_tune_bags(self) -> float:
        criterion = self.recipe.schedule.criterion
        # The paper judges a slide by its top tile; the loss, by the tiles it would train on.
        k = 1 if criterion == "error" else self.recipe.k
        scores = score_rows(self.scorer, self.tune.bags, self.tune_rows)
        return tune_score(_top_means(scores, k), self.tune.targets, criterion)

    def _frozen_sample(self, cohort: Labelled) -> Labelled:
        rng = np.random.default_rng(self.seed)
        most = np.clip(WARM_START_TILES // len(cohort.bags), 4, WARM_START_TILES_PER_BAG)
        rows = [sample_rows(bag, int(most), rng) for bag in cohort.bags]
        return Labelled(embed_rows(self.scorer, cohort.bags, rows), cohort.targets)

    def _choose_winners(self, rng: np.random.Generator) -> None:
        winners = self.winners.numpy()
        rows = [
            np.union1d(sample_rows(bag, self.recipe.candidates, rng), last[last >= 0])
            for bag, last in zip(self.train.bags, winners, strict=True)
        ]
        for index, logits in enumerate(score_rows(self.scorer, self.train.bags, rows)):
            # Ties are broken by lot: an untrained head scores every tile alike.
            lot = rng.permutation(len(logits))
            best = rows[index][lot[best_rows(logits[lot], self.recipe.k)]]
            winners[index, : len(best)] = best

    def _batches(self, rng: np.random.Generator) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        """Mix the winners of as many bags as fit the shuffle buffer, and deal them out evenly."""
        held, size = [], 0
        order = rng.permutation(len(self.train.bags))
        for index in order:
            held.append(self._examples(index))
            size += held[-1][0].nbytes
            if size < SHUFFLE_BYTES and index != order[-1]:
                continue
            tiles, targets = (np.concatenate(part) for part in zip(*held, strict=True))
            held, size = [], 0
            count = -(-len(tiles) // self.recipe.schedule.batch_size)
            for batch in np.array_split(rng.permutation(len(tiles)), count):
                yield (
                    torch.from_numpy(tiles[batch]).to(self.scorer.device),
                    torch.from_numpy(targets[batch]).to(self.scorer.device),
                )

    def _examples(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """Label a bag's winners: a tile is positive only for a class in whose top K it stands."""
        winners, target = self.winners.numpy()[index], self.train.targets[index]
        rows = np.setdiff1d(winners[:, ~np.isnan(target)], [-1])
        chosen = (rows[:, None, None] == winners).any(axis=1)
        targets = np.where(chosen | (target == 0), target, np.nan)
        return self.train.bags[index][rows], targets.astype(np.float32)


@torch.no_grad()
def _point_at_positive_bags(scorer: TileScorer, features: Labelled) -> None:
    """Set the head to the discriminant between the tiles of positive and of negative bags.

    The two differ, on average, only by the tiles that carry the label, however few those are.
    """
    bags = [torch.as_tensor(bag, device=scorer.device) for bag in features.bags]
    tiles = torch.cat(bags)
    scorer.standardise.fit(tiles)
    tiles = scorer.standardise(tiles)
    means = scorer.standardise(torch.stack([bag.mean(0) for bag in bags]))
    shrunk = tiles.T @ tiles / len(tiles) + torch.eye(tiles.shape[1], device=scorer.device)
    for index, target in enumerate(torch.tensor(features.targets.T, device=scorer.device)):
        direction = torch.linalg.solve(shrunk, means[target == 1].mean(0) - means[target == 0].mean(0))
        scorer.head.weight[index] = direction / (tiles @ direction).std().clamp(min=1e-6)


@torch.no_grad()
def _centre_between_classes(scorer: TileScorer, features: Labelled, k: int) -> None:
    """Put the head's zero halfway between the top K of positive and of negative bags."""
    bags = (torch.as_tensor(bag, device=scorer.device) for bag in features.bags)
    scores = [scorer.head(scorer.standardise(bag)).cpu().numpy() for bag in bags]
    tops = _top_means(scores, k)
    middle = sum(np.mean(tops, axis=0, where=features.targets == side) for side in (0, 1)) / 2
    scorer.head.bias -= torch.as_tensor(middle, device=scorer.device)


def _top_means(scores: Sequence[np.ndarray], k: int) -> np.ndarray:
    return np.array([np.sort(logits, axis=0)[-k:].mean(0) for logits in scores])


def _freeze_batch_norm(network: nn.Module) -> None:
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.eval()
