"""A tumour's slides as one bag of tiles, read from disk on demand under a memory budget."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from histo.features.dialects import FeatureFile, read_slide
from histo.features.digest import MOST_SAMPLED, TILES_IN_CACHE, Digest, digest_tiles

TILES_PER_UPLOAD = 32_768


@dataclass
class Memory:
    """The bytes that whole bags may take. Those that do not fit are read again each time."""

    budget: int
    used: int = 0

    def reserve(self, size: int) -> bool:
        fits = self.used + size <= self.budget
        self.used += size * fits
        return fits

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process starts with no bag in memory."""
        return Memory, (self.budget,)


@dataclass(frozen=True)
class Part:
    """The tiles of one slide that belong to a bag; `rows` is None when all of them do."""

    file: FeatureFile
    rows: np.ndarray | None


class Bag:
    """The features of all of a case's tiles, slide after slide."""

    def __init__(self, parts: Sequence[Part], slides: Sequence[np.ndarray], sample_size: int) -> None:
        """`slides` are the tiles of `parts`, just read. They stay in memory until `settle`."""
        self.parts, self.sample_size = tuple(parts), sample_size
        self._tiles = sum(map(len, slides))
        self._memory = Memory(0)
        self._held: Tensor | None = _joined(slides)
        self._digest: Digest | None = None

    @classmethod
    def of(cls, features: np.ndarray, sample_size: int = MOST_SAMPLED) -> "Bag":
        """Wrap features (tiles x width) that come from no file."""
        return cls((), [np.ascontiguousarray(features)], sample_size)

    def __len__(self) -> int:
        return self._tiles

    def __getitem__(self, rows: np.ndarray, /) -> np.ndarray:
        return self._stored()[torch.as_tensor(rows)].float().numpy()

    def read(self, device: torch.device | str = "cpu") -> Tensor:
        """Give every tile as float32. The caller must not write to it."""
        return self._stored().to(device).float()

    def kept_on(self, device: str, memory: Memory) -> "Bag":
        """Give a twin whose tiles stay on a GPU, or this bag if `memory` has no room there."""
        tiles = self._stored()
        if not memory.reserve(tiles.nbytes):
            return self
        twin = copy.copy(self)
        twin._held = tiles.to(device)
        return twin

    @property
    def digest(self) -> Digest:
        if self._digest is None:
            self._digest = digest_tiles(self._stored(), self.sample_size)
        return self._digest

    def blocks(self, device: torch.device) -> Iterator[Tensor]:
        """Give every tile as float32, as many at a time as suit the device."""
        size = TILES_IN_CACHE if device.type == "cpu" else TILES_PER_UPLOAD
        return (block.to(device).float() for block in self._stored().split(size))

    def settle(self, memory: Memory) -> None:
        """Keep the digest, and the other tiles only if `memory` has room for them."""
        self._memory = memory
        if len(self.digest.sample) == len(self) or not memory.reserve(self._stored().nbytes):
            self._held = None

    def _stored(self) -> Tensor:
        if self._held is not None:
            return self._held
        if self._digest is not None and len(self._digest.sample) == len(self):
            return self._digest.sample
        tiles = _joined([read_slide(part.file).take(part.rows).features for part in self.parts])
        if len(self) > self.sample_size and self._memory.reserve(tiles.nbytes):
            self._held = tiles
        return tiles

    def __getstate__(self) -> dict[str, Any]:
        """Send another process the whereabouts of the tiles, not the tiles."""
        return self.__dict__ | {"_held": None, "_digest": None} if self.parts else self.__dict__


def _joined(slides: Sequence[np.ndarray]) -> Tensor:
    return torch.from_numpy(slides[0] if len(slides) == 1 else np.concatenate(slides))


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
