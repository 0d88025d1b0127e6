"""What the pooled models need of a bag, taken in one pass and learnt from no other bag."""

from dataclasses import dataclass

import torch
from torch import Tensor

MOST_SAMPLED = 512
FEWEST_SAMPLED = 16
GROUP = 64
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
    """Summarise float32 `tiles` (tiles x width)."""
    mean = tiles.mean(0)
    squares = sum((block - mean).square_().sum(0) for block in tiles.split(256))
    spread = torch.sqrt(squares / len(tiles))
    groups = _interleave(tiles)
    moments = torch.stack([mean, spread, groups.amax(0).mean(0), groups.amin(0).mean(0)])
    return Digest(moments, evenly_spaced(tiles, sample_size))


def evenly_spaced(tiles: Tensor, most: int) -> Tensor:
    """Take up to `most` rows; tiles are stored in scan order, so these cover the slide."""
    if len(tiles) <= most:
        return tiles
    return tiles[(torch.arange(most) * 2 + 1) * len(tiles) // (2 * most)]


def typical_maximum(values: Tensor) -> Tensor:
    """Give each column's maximum within groups of about 64 rows, averaged over the groups.

    A plain maximum grows with the number of tiles, and would tell biopsies from resections.
    """
    return _interleave(values).amax(0).mean(0)


def _interleave(values: Tensor) -> Tensor:
    groups = max(1, round(len(values) / GROUP))
    size = len(values) // groups
    return values[: size * groups].view(size, groups, -1)


def sample_size_within(budget_bytes: int, bags: int, width: int) -> int:
    """Give the most tiles a bag may keep, when a fold holds one more copy of all the samples."""
    affordable = budget_bytes // (2 * bags * width * torch.float32.itemsize)
    return max(FEWEST_SAMPLED, min(MOST_SAMPLED, affordable))
