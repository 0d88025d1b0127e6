"""A tumour's slides as one bag of tiles, read from disk on demand under a memory budget."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from histo.features.dialects import FeatureFile, read_slide
from histo.features.digest import MOST_SAMPLED, Digest, digest_tiles


@dataclass
class Memory:
    """The bytes left for keeping whole bags. Those that do not fit are read again each time."""

    free: int

    def reserve(self, size: int) -> bool:
        fits = size <= self.free
        self.free -= size * fits
        return fits


@dataclass(frozen=True)
class Part:
    """The tiles of one slide that belong to a bag; `rows` is None when all of them do."""

    file: FeatureFile
    rows: np.ndarray | None
    tiles: int


class Bag:
    """The features of all of a case's tiles, slide after slide."""

    def __init__(self, parts: Sequence[Part], sample_size: int = MOST_SAMPLED) -> None:
        self.parts, self.sample_size = tuple(parts), sample_size
        self.memory = Memory(0)
        self._held: Tensor | None = None
        self._digest: Digest | None = None

    @classmethod
    def of(cls, features: np.ndarray, sample_size: int = MOST_SAMPLED) -> "Bag":
        """Wrap features (tiles x width) that are already in memory."""
        bag = cls((), sample_size)
        bag._held = torch.from_numpy(np.ascontiguousarray(features))
        return bag

    def __len__(self) -> int:
        return sum(part.tiles for part in self.parts) if self._held is None else len(self._held)

    def __getitem__(self, rows: np.ndarray, /) -> np.ndarray:
        return self._stored()[torch.as_tensor(rows)].float().numpy()

    def read(self) -> Tensor:
        """Give every tile as float32. The caller must not write to it."""
        if self._digest is not None and len(self._digest.sample) == len(self):
            return self._digest.sample
        return self._stored().float()

    @property
    def digest(self) -> Digest:
        if self._digest is None:
            self._digest = digest_tiles(self.read(), self.sample_size)
        return self._digest

    def take_in(self, slides: Sequence[np.ndarray], memory: Memory) -> None:
        """Digest the slides that were just read, and hold on to them if `memory` allows."""
        self.memory = memory
        self._digest = digest_tiles(self._keep(slides).float(), self.sample_size)

    def _stored(self) -> Tensor:
        if self._held is not None:
            return self._held
        return self._keep([read_slide(part.file).take(part.rows).features for part in self.parts])

    def _keep(self, slides: Sequence[np.ndarray]) -> Tensor:
        tiles = torch.from_numpy(slides[0] if len(slides) == 1 else np.concatenate(slides))
        if self.memory.reserve(tiles.nbytes):
            self._held = tiles
        return tiles

    def __getstate__(self) -> dict[str, Any]:
        """Send another process the whereabouts of the tiles, not the tiles."""
        return self.__dict__ | {"_held": None, "_digest": None} if self.parts else self.__dict__


def in_blocks(bags: Sequence[Bag], most_tiles: int) -> Iterator[slice]:
    """Cut `bags` into runs of up to `most_tiles` tiles; a larger bag is a run of its own."""
    start, tiles = 0, 0
    for index, bag in enumerate(bags):
        if tiles and tiles + len(bag) > most_tiles:
            yield slice(start, index)
            start, tiles = index, 0
        tiles += len(bag)
    if tiles:
        yield slice(start, len(bags))
