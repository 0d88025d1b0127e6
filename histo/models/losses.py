"""The loss and the seeding that the attention models share."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn


def bag_loss(scores: Tensor, targets: Tensor, prevalence: float | None) -> Tensor:
    """Give the cross-entropy with classes balanced for `prevalence`; with None, Huber's loss."""
    if prevalence is None:
        return nn.functional.huber_loss(scores, targets)
    weights = torch.where(targets > 0, 0.5 / prevalence, 0.5 / (1 - prevalence))
    return nn.functional.binary_cross_entropy_with_logits(scores, targets, weights)


@contextmanager
def seeded(seed: int, device: str) -> Iterator[None]:
    """Seed torch inside the block, and give the caller's random state back afterwards."""
    with torch.random.fork_rng(devices=[] if device == "cpu" else [torch.device(device)]):
        torch.manual_seed(seed)
        yield
