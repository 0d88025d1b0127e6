"""Run a network over chosen tiles of many bags, in full batches and bounded memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from histo.tiles.scorers import TileScorer
from labels.core.progress import progress

BATCHES_PER_READ = 8


class Tiles(Protocol):
    """A bag whose rows, features or pixels, can be read by ascending index. An array is one."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: np.ndarray, /) -> np.ndarray: ...


def sample_rows(bag: Tiles, most: int | None, rng: np.random.Generator) -> np.ndarray:
    """Draw up to `most` row numbers, ascending; None takes all."""
    if most is None or len(bag) <= most:
        return np.arange(len(bag))
    return np.sort(rng.choice(len(bag), most, replace=False))


def score_rows(scorer: TileScorer, bags: Sequence[Tiles], rows: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Give the logits (tiles x classes) of `rows[i]` in `bags[i]`, for each bag."""
    return _apply(scorer, scorer, bags, rows)


def embed_rows(scorer: TileScorer, bags: Sequence[Tiles], rows: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Give the features (tiles x width) of `rows[i]` in `bags[i]`, for each bag."""
    return _apply(scorer, scorer.embed, bags, rows)


def _apply(
    scorer: TileScorer,
    function: Callable[[Tensor], Tensor],
    bags: Sequence[Tiles],
    rows: Sequence[np.ndarray],
) -> list[np.ndarray]:
    scorer.eval()
    counts = [len(chosen) for chosen in rows]
    outputs = []
    with torch.inference_mode(), progress(what="Scoring", total=sum(counts), unit="tile") as bar:
        for block in _read_ahead(_blocks(bags, rows, scorer.batch_size * BATCHES_PER_READ)):
            batches = torch.from_numpy(block).to(scorer.device).split(scorer.batch_size)
            outputs += [function(batch).cpu().numpy() for batch in batches]
            bar.update(len(block))
    return np.split(np.concatenate(outputs), np.cumsum(counts)[:-1])


def _blocks(bags: Sequence[Tiles], rows: Sequence[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """Read the rows in blocks of `size`, which may span several bags."""
    pieces, room = [], size
    for bag, unread in zip(bags, rows, strict=True):
        while len(unread):
            pieces.append(bag[unread[:room]])
            unread, room = unread[room:], room - len(pieces[-1])
            if not room:
                yield np.concatenate(pieces)
                pieces, room = [], size
    if pieces:
        yield np.concatenate(pieces)


def _read_ahead(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Read the next block while the network works on this one."""
    remaining = iter(blocks)
    with ThreadPoolExecutor(1) as reader:
        upcoming = reader.submit(next, remaining, None)
        while (block := upcoming.result()) is not None:
            upcoming = reader.submit(next, remaining, None)
            yield block
