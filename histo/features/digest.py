"""What the pooled models need of a bag, taken in one pass and learnt from no other bag."""

from dataclasses import dataclass

import torch
from torch import Tensor

MOST_SAMPLED = 512
FEWEST_SAMPLED = 16
GROUP = 64
#: Working through a slide in blocks of this many tiles keeps them in the processor's cache.
TILES_IN_CACHE = 512
#: The rows of `Digest.moments`.
MOMENTS = ("mean", "spread", "high", "low")


@dataclass(frozen=True)
class Digest:
    """A bag's moments over all its tiles (4 x width), and an evenly spaced sample of the tiles."""

    moments: Tensor
    sample: Tensor

    @property
    def mean(self) -> Tensor:
        return self.moments[0]


def digest_tiles(tiles: Tensor, sample_size: int) -> Digest:
    """Summarise `tiles` (tiles x width) of any floating type; the digest is float32."""
    sample = evenly_spaced(tiles, sample_size).float()
    # Sums are taken about the sample's mean, so that a large mean costs the spread no precision.
    near, total, squares = sample.mean(0), 0.0, 0.0
    for block in tiles.split(TILES_IN_CACHE):
        offsets = block.float() - near
        total += offsets.sum(0)
        squares += offsets.square_().sum(0)
    shift = total / len(tiles)
    spread = torch.sqrt(torch.relu(squares / len(tiles) - shift**2))
    lows = _interleave(tiles).amin(0).float().mean(0)
    return Digest(torch.stack([near + shift, spread, typical_maximum(tiles), lows]), sample)


def evenly_spaced(tiles: Tensor, most: int) -> Tensor:
    """Take up to `most` rows; tiles are stored in scan order, so these cover the slide."""
    if len(tiles) <= most:
        return tiles
    return tiles[(torch.arange(most) * 2 + 1) * len(tiles) // (2 * most)]


def typical_maximum(values: Tensor) -> Tensor:
    """Give each column's maximum within groups of about 64 rows, averaged over the groups.

    A plain maximum grows with the number of tiles, and would tell biopsies from resections.
    """
    return _interleave(values).amax(0).float().mean(0)


def _interleave(values: Tensor) -> Tensor:
    groups = max(1, round(len(values) / GROUP))
    size = len(values) // groups
    return values[: size * groups].view(size, groups, -1)


def sample_size_within(budget_bytes: int, bags: int, width: int) -> int:
    """Give the most tiles a bag may keep, when a fold holds one more copy of all the samples."""
    affordable = budget_bytes // (2 * bags * width * torch.float32.itemsize)
    return max(FEWEST_SAMPLED, min(MOST_SAMPLED, affordable))
