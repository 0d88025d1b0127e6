"""Networks that give each tile a score per class, from its features or from its pixels."""

import torch
from torch import Tensor, nn


class TileScorer(nn.Module):
    """Tiles to features by `embed`, then features to one logit a class by a linear head."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.standardise = Standardise(width)
        self.head = nn.Linear(width, classes)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    @property
    def device(self) -> torch.device:
        return self.head.weight.device

    @property
    def batch_size(self) -> int:
        """How many tiles are scored at once."""
        return 2048

    def embed(self, tiles: Tensor) -> Tensor:
        return tiles.float()

    def augment(self, tiles: Tensor, generator: torch.Generator) -> Tensor:
        return tiles

    def forward(self, tiles: Tensor) -> Tensor:
        return self.head(self.standardise(self.embed(tiles)))

    def on_features(self) -> "TileScorer":
        """A scorer of what `embed` gives, which shares this one's head."""
        twin = TileScorer(self.head.in_features, self.head.out_features)
        twin.standardise, twin.head = self.standardise, self.head
        return twin

    @torch.no_grad()
    def plain_head(self) -> dict[str, Tensor]:
        """Give the state of one linear layer that does the work of `standardise` and `head`."""
        weight = self.head.weight / self.standardise.scale
        return {"weight": weight, "bias": self.head.bias - weight @ self.standardise.mean}


class PixelScorer(TileScorer):
    """A scorer of RGB tiles (n x side x side x 3, from 0 to 255), which `body` turns into features."""

    def __init__(self, body: nn.Module, width: int, classes: int) -> None:
        super().__init__(width, classes)
        self.body = body.to(memory_format=torch.channels_last)

    @property
    def batch_size(self) -> int:
        # On a CPU, small batches keep the activations in cache.
        return 256 if self.device.type == "cuda" else 8

    def embed(self, tiles: Tensor) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=has_bf16(self.device)):
            return self.body(tiles).float()

    def augment(self, tiles: Tensor, generator: torch.Generator) -> Tensor:
        """Turn and mirror the batch, and vary each tile's stain strength in each channel."""
        turns, mirror = torch.randint(4, (2,), generator=generator).tolist()
        tiles = tiles.rot90(turns, (1, 2))
        tiles = tiles.flip(1) if mirror % 2 else tiles
        strength = 1 + 0.3 * (torch.rand(len(tiles), 1, 1, 1, generator=generator) - 0.5)
        tint = 1 + 0.2 * (torch.rand(len(tiles), 1, 1, 3, generator=generator) - 0.5)
        # Optical density is the logarithm of the light, so scaling it is a power.
        return 255 * (tiles.contiguous() / 255) ** (strength * tint).to(tiles.device)


class Standardise(nn.Module):
    """Subtract a mean and divide by a scale along the last axis; it starts as the identity."""

    mean: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def fit(self, rows: Tensor) -> None:
        """Learn from `rows`; a floor keeps a nearly constant feature from being blown up."""
        spread = rows.std(0, correction=0)
        self.mean.copy_(rows.mean(0))
        self.scale.copy_(spread.clamp(min=0.1 * float(spread.mean()) + 1e-12))

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) / self.scale


def has_bf16(device: torch.device) -> bool:
    """Tell whether the device computes bfloat16 natively; emulation is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
