"""The default model: two pooled linear models and small attention networks, blended."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from histo.features.bags import Bag
from histo.features.digest import MOMENTS, typical_maximum
from histo.models.base import Fit, FitSettings, FoldData, Scorer, TileView
from histo.models.lean import LeanAttention, Samples, fit_networks
from histo.models.losses import seeded
from histo.models.ridge import fit_ridge, standardise

MEMBERS = ("moments", "prototypes", "attention")
PROTOTYPES = 1024
#: The prior variance given to a bag's mean, spread, highs and lows.
MOMENT_EMPHASIS = (1.0, 0.5, 0.25, 0.25)
#: How many cases' worth of evidence it takes to move the blend far from its first guess.
PULL = 1000.0


class Blend(Scorer):
    """The sum of three scores, weighted by how each did on held-out cases.

    `moments` is a ridge regression on each feature's mean, spread, highs and lows. `prototypes`
    is one on how closely the bag's nearest tiles resemble each of a random set of training tiles.
    `attention` is the mean of one small network for each rotation of the tune part.
    """

    rotates = True
    rereads = False
    centre: Tensor
    scale: Tensor
    prototypes: Tensor
    on_moments: Tensor
    on_prototypes: Tensor
    on_attention: Tensor
    bias: Tensor
    tile_weights: Tensor
    tile_bias: Tensor

    def __init__(self, width: int, prototypes: int, networks: int) -> None:
        super().__init__()
        self.config = {"width": width, "prototypes": prototypes, "networks": networks}
        self.networks = nn.ModuleList(LeanAttention(width) for _ in range(min(networks, 16)))
        shapes = {
            "centre": (width,),
            "scale": (width,),
            "prototypes": (prototypes, width),
            "on_moments": (len(MOMENTS), width),
            "on_prototypes": (prototypes,),
            "on_attention": (),
            "bias": (),
            "tile_weights": (len(MEMBERS),),
            "tile_bias": (),
        }
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape))

    @classmethod
    def fit(cls, data: FoldData, settings: FitSettings) -> Fit:
        sampled = [bag.digest.sample for bag in data.bags]
        tiles, centre, scale = standardise(torch.cat(sampled).to(settings.device))
        samples = Samples(tiles, torch.tensor([len(sample) for sample in sampled]))
        with seeded(settings.seed, settings.device):
            chosen = torch.randperm(len(tiles))[:PROTOTYPES]
            model = cls(tiles.shape[1], len(chosen), int(data.parts.max()) + 1).to(settings.device)
            of_networks, epoch = fit_networks(model.networks, samples, data, settings)
        model.centre, model.scale = centre, scale
        model.prototypes = nn.functional.normalize(tiles[chosen])
        held_out, shares = model._fit_linear_parts(samples, data, of_networks)
        model._fit_tile_scores(tiles[chosen], shares)
        return Fit(model, held_out, {"epoch": epoch} | dict(zip(MEMBERS, shares, strict=True)))

    def _fit_linear_parts(
        self, samples: Samples, data: FoldData, of_networks: np.ndarray
    ) -> tuple[np.ndarray, list[float]]:
        moments = torch.stack([self._moments(bag) for bag in data.bags]).flatten(1)
        emphasis = torch.tensor(MOMENT_EMPHASIS).repeat_interleave(len(self.centre))
        first = fit_ridge(moments, emphasis, data)
        nearness = torch.stack([self._nearness(tiles) for tiles in samples.by_bag()])
        second = fit_ridge(nearness, torch.ones(len(self.prototypes)), data)
        offset = float(np.nanmean(of_networks))
        members = np.column_stack([first.held_out, second.held_out, of_networks - offset])
        shares, weights = blend_weights(members, data.targets)
        self.on_moments = (first.weights * weights[0]).view_as(self.on_moments).float()
        self.on_prototypes = (second.weights * weights[1]).float()
        self.on_attention.fill_(weights[2])
        self.bias.fill_(first.bias * weights[0] + second.bias * weights[1] - offset * weights[2])
        return members @ weights, shares.tolist()

    @torch.no_grad()
    def score(self, bags: Sequence[Bag]) -> np.ndarray:
        return torch.stack([self._score(bag) for bag in bags]).double().numpy(force=True)

    def _score(self, bag: Bag) -> Tensor:
        by_block = [self._attend(self._standardised(block))[1:] for block in bag.blocks(self.centre.device)]
        logits, scores = (torch.cat(blocks, dim=1) for blocks in zip(*by_block, strict=True))
        attention = (logits.softmax(1) * scores).sum(1).mean()
        nearness = self._nearness(self._standardised(bag.digest.sample))
        pooled = (self._moments(bag) * self.on_moments).sum() + nearness @ self.on_prototypes
        return pooled + attention * self.on_attention + self.bias

    @torch.no_grad()
    def explain(self, bag: Bag) -> TileView:
        tiles = self._standardised(bag.read())
        vectors, logits, _ = self._attend(tiles)
        views = (
            logits.softmax(-1).mean(0),
            self._tile_members(tiles) @ self.tile_weights + self.tile_bias,
            vectors,
        )
        return TileView(*(view.numpy(force=True) for view in views))

    def _fit_tile_scores(self, tiles: Tensor, shares: list[float]) -> None:
        """Centre the tiles' own scores, and let no member vary more, for its share, than the median one.

        Weights fitted to a statistic that barely varies between bags are huge for a single tile.
        """
        members = self._tile_members(tiles)
        spread = (members.std(0) / members.new_tensor(shares)).clamp(min=1e-12)
        self.tile_weights = (spread.median() / spread).clamp(max=1)
        self.tile_bias = -(members @ self.tile_weights).mean()

    @torch.no_grad()
    def _tile_members(self, tiles: Tensor) -> Tensor:
        """Score each tile as a bag of its own, whose mean, high and low are the tile itself."""
        mean, _, high, low = self.on_moments
        nearness = nn.functional.normalize(tiles) @ (self.on_prototypes @ self.prototypes)
        attention = self._attend(tiles)[2].mean(0)
        return torch.column_stack([tiles @ (mean + high + low), nearness, attention * self.on_attention])

    def _attend(self, tiles: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        networks: list[LeanAttention] = list(self.networks)
        vectors = [network.embed(tiles) for network in networks]
        logits, scores = zip(*map(LeanAttention.read_out, networks, vectors), strict=True)
        return torch.cat(vectors, dim=1), torch.stack(logits), torch.stack(scores)

    def _standardised(self, tiles: Tensor) -> Tensor:
        return (tiles.to(self.centre) - self.centre).div_(self.scale)

    def _moments(self, bag: Bag) -> Tensor:
        moments = self._standardised(bag.digest.moments)
        moments[1] = bag.digest.moments[1].to(self.scale) / self.scale
        return moments

    def _nearness(self, tiles: Tensor) -> Tensor:
        return typical_maximum(nn.functional.normalize(tiles) @ self.prototypes.T)


def blend_weights(members: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each member's share of the blend, and the factor that its scores take.

    The first guess shares by the variance that each member explains alone. Non-negative least
    squares refines it, slowly, because the members are much alike and their differences noisy.
    """
    from scipy.optimize import nnls

    known = ~np.isnan(members).any(axis=1)
    spread = members[known].std(axis=0)
    spread[spread < 1e-9] = np.inf
    scores = (members[known] - members[known].mean(axis=0)) / spread
    wanted = (targets[known] - targets[known].mean()) / (targets[known].std() or 1.0)
    # The second term is what noise explains, so members that show nothing share equally.
    guess = np.maximum(wanted @ scores / len(wanted), 0) ** 2 + 1 / len(wanted)
    total = scores @ guess
    guess *= max(total @ wanted / (total @ total or 1.0), 0.01)
    pull = np.sqrt(PULL * np.mean((wanted - scores @ guess) ** 2) + 1e-9)
    system = np.vstack([scores, pull * np.eye(len(guess))])
    shares = nnls(system, np.r_[wanted, pull * guess])[0] + 1e-3 * guess
    shares /= shares.sum()
    return shares, shares / spread
